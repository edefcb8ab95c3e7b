package source

import (
	"errors"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/work"
)

// Excluder is the user's excludes and ignore rules, as they bear on a directory
// of the destination, which no source need have. An empty one covers nothing.
type Excluder []excluderLayer

// excluderLayer is one source's share of an Excluder.
type excluderLayer struct {
	filters Filters
	// ahead is the names that still lead to where the source lands.
	ahead []string
	// inherited is the reason why a directory above is excluded.
	inherited Exclusion
	purpose   Purpose
}

// Purpose is what an Excluder is for, and so how much it may read.
type Purpose uint8

const (
	// ToHint reads no more of a source than the walk has, and asks no hook.
	ToHint Purpose = iota
	// ToKeep also reads the ignore rules where no include reaches, and asks SkipDir.
	ToKeep
)

// Excluder returns the one for the destination's root.
func (t *Tree) Excluder(w *work.Worker, purpose Purpose) (e Excluder) {
	for _, root := range t.Roots {
		hasIgnoreRules := t.Gitignore || root.usesGit || root.Ignore != nil || len(root.Filters.ignores) > 0 || len(root.Filters.docker) > 0
		if root.Exclude.Empty() && !hasIgnoreRules && t.SkipDir == nil {
			continue
		}
		for _, filters := range root.landingFilters(w, purpose) {
			e = append(e, excluderLayer{filters: filters, ahead: pathtree.Split(root.Into), purpose: purpose})
		}
	}
	return e
}

// ExcluderWithRulesAbove returns one for the top of the source itself, with the ignore
// rules that its repository has above it. It is empty if there are none.
func (r *Root) ExcluderWithRulesAbove(w *work.Worker) Excluder {
	if !r.FS.Caps().Disk || r.At.Info.Type != fsys.Directory || r.Files != nil {
		return nil
	}
	above := r.gitAbove("", false, new(r.Filters.budget)).rules
	if len(above) == 0 {
		return nil
	}
	filters := r.Filters
	filters.ignores = slices.Concat(above, filters.ignores)
	filters.readGitignoreOrFail(w, ToHint)
	return Excluder{{filters: filters}}
}

// landingFilters returns the filters of the directories whose entries land in Into.
func (r *Root) landingFilters(w *work.Worker, purpose Purpose) []Filters {
	level := []Filters{r.Filters}
	if r.File != "" {
		return level
	}
	level[0].readGitignoreOrFail(w, purpose)
	for range min(r.Strip, fsys.MaxDepth) {
		var below []Filters
		for _, filters := range level {
			below = append(below, filters.subdirs(&w.Source)...)
		}
		for i := range below {
			below[i].readGitignoreOrFail(w, purpose)
		}
		level = below
	}
	return level
}

// readGitignoreOrFail stops the deletions if rules that may protect cannot be read.
func (f *Filters) readGitignoreOrFail(w *work.Worker, purpose Purpose) {
	isNeeded := !f.NothingSelectable() || (purpose == ToKeep && !f.AllExcluded())
	if f.root.File != "" || !isNeeded {
		return
	}
	// The source may lack the directory, or have a link there.
	if err := f.ReadGitignore(&w.Source); err != nil && !fsys.BadPath(err) && !errors.Is(err, fsys.ErrReplaced) {
		f.root.tree.Log.Fail("read", f.Ref.Label(GitignoreName), err)
	}
}

// Enter returns the excluder of a subdirectory.
func (e Excluder) Enter(w *work.Worker, name string) (below Excluder) {
	for _, layer := range e {
		switch {
		case len(layer.ahead) == 0:
			layer.inherited = layer.match(name, true)
			layer.filters = layer.filters.Enter(name)
			if !layer.inherited.Excludes() {
				layer.filters.readGitignoreOrFail(w, layer.purpose)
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

// Match returns the first reason for which a source would exclude an entry of the directory.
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
	why := l.filters.excludedByRule(name, isDir)
	if why.Excludes() || l.purpose != ToKeep {
		return why
	}
	return l.filters.excludedByHook(name, isDir)
}
