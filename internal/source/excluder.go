package source

import (
	"errors"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/work"
)

// Excluder is the user's excludes and ignore rules, as they bear on a directory
// of the destination, which no source need have. An empty one covers nothing.
type Excluder []excluderLayer

type excluderLayer struct {
	scope Scope
	// ahead is the names that still lead to where the source lands.
	ahead []string
	// inherited is the reason why a directory above is excluded.
	inherited Exclusion
}

// Excluder returns the one for the destination's root.
func (t *Tree) Excluder(w *work.Worker) (e Excluder) {
	for _, root := range t.Roots {
		hasIgnoreRules := t.Gitignore || root.usesGit || len(root.Scope.ignores) > 0 || len(root.docker) > 0
		if root.Exclude.Empty() && !hasIgnoreRules {
			continue
		}
		for _, scope := range root.landingScopes(w) {
			e = append(e, excluderLayer{scope: scope, ahead: pathtree.Split(root.Into)})
		}
	}
	return e
}

// landingScopes returns the scopes of the directories whose entries land in Into.
func (r *Root) landingScopes(w *work.Worker) []Scope {
	scopes := []Scope{r.Scope}
	if r.File != "" {
		return scopes
	}
	scopes[0].readGitignoreOrFail(w)
	for range min(r.Strip, fsys.MaxDepth) {
		var below []Scope
		for _, scope := range scopes {
			entries, _ := w.Source.List(scope.Ref) // The walk reports the error.
			for _, entry := range entries {
				if entry.Type == fsys.Directory && !scope.Exclusion(entry.Name, true).Excludes() {
					below = append(below, scope.Enter(entry.Name))
					below[len(below)-1].readGitignoreOrFail(w)
				}
			}
		}
		scopes = below
	}
	return scopes
}

// readGitignoreOrFail stops the deletions if rules that may protect cannot be read.
func (s *Scope) readGitignoreOrFail(w *work.Worker) {
	if s.root.File != "" || s.NothingSelectable() {
		return
	}
	// The source may lack the directory, or have a link there.
	if err := s.ReadGitignore(&w.Source); err != nil && !fsys.BadPath(err) && !errors.Is(err, fsys.ErrReplaced) {
		s.root.tree.Log.Fail("read", s.Ref.Label(GitignoreName), err)
	}
}

// Enter returns the excluder of a subdirectory.
func (e Excluder) Enter(w *work.Worker, name string) (below Excluder) {
	for _, layer := range e {
		switch {
		case len(layer.ahead) == 0:
			layer.inherited = layer.match(name, true)
			layer.scope = layer.scope.Enter(name)
			if !layer.inherited.Excludes() {
				layer.scope.readGitignoreOrFail(w)
			}
		case layer.ahead[0] == name:
			layer.ahead = layer.ahead[1:]
		default:
			continue
		}
		below = append(below, layer)
	}
	return below
}

// Match returns the pattern or rule that covers an entry of the directory.
func (e Excluder) Match(name string, isDir bool) (why Exclusion) {
	for i := 0; i < len(e) && !why.Excludes(); i++ {
		why = e[i].match(name, isDir)
	}
	return why
}

func (l *excluderLayer) match(name string, isDir bool) Exclusion {
	if len(l.ahead) > 0 || l.inherited.Excludes() {
		return l.inherited
	}
	return l.scope.excludedByRule(name, isDir)
}
