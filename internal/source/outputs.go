package source

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
)

// This file keeps the walk out of what the sync writes: the destination or the archive,
// the backup directory, the cache and the trash.

// outputs is what the sync writes, and so must not read.
type outputs struct {
	// dirs has the destination, if there is one, and then sideDirs.
	dirs, sideDirs []*identity.DirView
	// steps lead from the filesystem's root to each output.
	steps []pathStep
	// archive, unless nil, is the step that ends at Inputs.Archive.
	archive *pathStep
}

// pathStep is a directory, and the name in it that leads to an output.
type pathStep struct {
	dir  *identity.DirView
	name string
}

// startsIn reports whether the step is taken from a directory.
func (s *pathStep) startsIn(dir *identity.DirView) bool {
	if s.dir.Info.Type != fsys.Missing {
		return identity.Same(dir, s.dir)
	}
	// The directory may have been made since the tree was opened.
	was := s.dir.Ref.At
	return dir.FS == was.FS && dir.Ref.Name == filepath.Base(was.Path) && dir.Ref.RealPath("") == was.Path
}

// Outputs returns the directories that are never read as part of a source. They need not exist.
func (i *Inputs) Outputs() []*fsys.Location {
	all := []*fsys.Location{i.Dest, i.Backup, i.Cache, i.Trash}
	return slices.DeleteFunc(all, func(at *fsys.Location) bool { return at == nil })
}

func newOutputs(inputs *Inputs) (o outputs) {
	for _, at := range inputs.Outputs() {
		dir := identity.At(at)
		o.dirs = append(o.dirs, dir)
		if at != inputs.Dest {
			o.sideDirs = append(o.sideDirs, dir)
		}
		o.steps = append(o.steps, stepsUpFrom(at)...)
	}
	if inputs.Archive != nil && len(inputs.Archive.Ancestors) > 0 {
		steps := stepsUpFrom(inputs.Archive)
		o.steps = append(o.steps, steps...)
		o.archive = &steps[0]
	}
	return o
}

// stepsUpFrom returns the steps that lead to a location, the last one first.
func stepsUpFrom(at *fsys.Location) (steps []pathStep) {
	for len(at.Ancestors) > 0 {
		parent, name := at.Parent()
		steps = append(steps, pathStep{dir: identity.At(parent), name: name})
		at = parent
	}
	return steps
}

// withinDest is identity.Within for the destination, be that a directory, an archive or none.
func (t *Tree) withinDest(at *fsys.Location) (below string, isWithin bool) {
	dest := cmp.Or(t.Dest, t.Archive)
	if dest == nil {
		return "", false
	}
	return identity.Within(at, dest)
}

// isArchive reports whether an entry of a source's directory is Inputs.Archive.
func (t *Tree) isArchive(dir *identity.DirView, name string) bool {
	last := t.outputs.archive
	return last != nil && dir != nil && name == last.name && last.startsIn(dir)
}

// SideOutputs returns the backup directory, the cache and the trash, as far as there are any.
func (t *Tree) SideOutputs() []*identity.DirView { return t.outputs.sideDirs }

// IsOutput reports whether a directory of a source is one that the sync writes in. To tell,
// it may make a temporary name in that, except under FiltersOnly.
func (t *Tree) IsOutput(dir *identity.DirView) bool {
	return slices.ContainsFunc(t.outputs.dirs, func(output *identity.DirView) bool {
		switch {
		case dir.Ref.Parent == nil: // Whether a source's root may be the destination is for the planner to find.
			return identity.Same(dir, output)
		case t.FiltersOnly:
			return identity.MayBeSame(dir, output, identity.ByLooks)
		}
		return identity.ProbeSame(dir, output, identity.BySimilarity)
	})
}

// leadsToOutput reports whether an output lies below a directory, or would.
func (t *Tree) leadsToOutput(dir *identity.DirView) bool { return len(t.namesToOutputs(dir)) > 0 }

// onlyLeadsToOutput reports whether a directory holds nothing but the way to an
// output. It would otherwise show up, empty, in its own copy.
func (t *Tree) onlyLeadsToOutput(dir *identity.DirView, listing []fsys.Entry) bool {
	leading := t.namesToOutputs(dir)
	leadsElsewhere := func(e fsys.Entry) bool { return !slices.Contains(leading, e.Name) && !fsys.IsTempName(e.Name) }
	return len(leading) > 0 && !slices.ContainsFunc(listing, leadsElsewhere)
}

// namesToOutputs returns the names in a directory that lead to outputs.
func (t *Tree) namesToOutputs(dir *identity.DirView) (names []string) {
	for _, step := range t.outputs.steps {
		if step.startsIn(dir) {
			names = append(names, step.name)
		}
	}
	return names
}
