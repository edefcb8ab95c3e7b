package source

import (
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

// Excluder returns the one for the destination's root. It leaves out the
// sources whose paths are not the destination's.
func (t *Tree) Excluder(w *work.Worker) (e Excluder) {
	for _, root := range t.Roots {
		hasRules := !root.Exclude.Empty() || t.Gitignore || len(root.Scope.ignores) > 0
		if hasRules && root.Strip == 0 && !root.Flatten && root.File == "" {
			layer := excluderLayer{scope: root.Scope, ahead: pathtree.Split(root.Into)}
			_ = layer.scope.ReadGitignore(&w.Source) // Here and below, a hint is not worth an error.
			e = append(e, layer)
		}
	}
	return e
}

// Enter returns the excluder of a subdirectory.
func (e Excluder) Enter(w *work.Worker, name string) (below Excluder) {
	for _, layer := range e {
		switch {
		case len(layer.ahead) == 0:
			layer.inherited, layer.scope = layer.match(name, true), layer.scope.Enter(name)
			_ = layer.scope.ReadGitignore(&w.Source)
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
	why := l.scope.Exclusion(name, isDir)
	return Exclusion{Pattern: why.Pattern, Rule: why.Rule}
}
