package pathtree

// Scope limits a walk to some paths. It maps each name that matters in a directory
// to the scope below that name. The nil Scope has every name, at any depth, and an
// empty one has none.
type Scope map[string]Scope

// Entries returns the scope of just these slash-separated paths and the directories
// that lead to them. What lies in a listed directory is outside the scope.
func Entries(paths ...string) Scope {
	top := Scope{}
	for _, path := range paths {
		top.descend(Split(path))
	}
	return top
}

// Subtrees returns the scope of these slash-separated paths with all that is below
// them, and the directories that lead to them. It is nil if one is the root.
func Subtrees(paths ...string) Scope {
	top := Scope{}
	for _, path := range paths {
		names := Split(path)
		if len(names) == 0 {
			return nil
		}
		last := len(names) - 1
		if parent := top.descend(names[:last]); parent != nil {
			parent[names[last]] = nil
		}
	}
	return top
}

// descend adds the names of a path, and returns the scope below the last.
func (s Scope) descend(names []string) Scope {
	for _, name := range names {
		if !s.Has(name) {
			s[name] = Scope{}
		}
		s = s[name]
	}
	return s
}

// Has reports whether a name of the directory is in the scope. If so, s[name] is
// the scope below it.
func (s Scope) Has(name string) bool {
	_, isListed := s[name]
	return s == nil || isListed
}

// Below returns the scope under a slash-separated path. It is empty if the path is
// outside the scope.
func (s Scope) Below(path string) Scope {
	for _, name := range Split(path) {
		if !s.Has(name) {
			return Scope{}
		}
		s = s[name]
	}
	return s
}

// Reaches reports whether a slash-separated path is in the scope, or leads to one that is.
func (s Scope) Reaches(path string) bool {
	for _, name := range Split(path) {
		if !s.Has(name) {
			return false
		}
		s = s[name]
	}
	return true
}
