package source

import (
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/work"
)

// This file keeps a source's walk out of the directories that the sync writes in.

// outputs is the destination, the backup directory and the cache directory.
type outputs struct {
	dirs []*identity.Dir
	// steps are the directories above them.
	steps []step
}

// step is a directory, and the name in it that leads to an output.
type step struct {
	dir  *identity.Dir
	name string
}

// Outputs returns the directories that are never read as part of a source. They need not exist.
func (i *Inputs) Outputs() []*fsys.Location {
	all := []*fsys.Location{i.Dest, i.Backup, i.Cache}
	return slices.DeleteFunc(all, func(at *fsys.Location) bool { return at == nil })
}

func newOutputs(locations []*fsys.Location) (o outputs) {
	for _, at := range locations {
		o.dirs = append(o.dirs, identity.At(at))
		for len(at.Ancestors) > 0 {
			parent, name := at.Parent()
			o.steps = append(o.steps, step{dir: identity.At(parent), name: name})
			at = parent
		}
	}
	return o
}

// IsOutput reports whether a directory of a source is one that the sync writes in.
func (t *Tree) IsOutput(dir *identity.Dir) bool {
	for _, output := range t.outputs.dirs {
		verdict := identity.Compare(dir, output)
		if verdict == identity.Same {
			return true
		}
		// Whether a source's root is the destination is for the planner to refuse.
		isSuspect := verdict == identity.Unknown && dir.Ref.Parent != nil && resembles(dir, output)
		if isSuspect && t.Probe.Confirm(dir, output) {
			return true
		}
	}
	return false
}

func resembles(a, b *identity.Dir) bool {
	return a.Info.ID.Inode == b.Info.ID.Inode || a.Name() == b.Name() || identity.SameTime(a, b)
}

// onlyLeadsToOutput reports whether a directory holds nothing but the way to an
// output. It would otherwise show up, empty, in its own copy.
func (t *Tree) onlyLeadsToOutput(dir *identity.Dir, listing []fsys.Entry) bool {
	var leading []string
	for _, step := range t.outputs.steps {
		if identity.Compare(dir, step.dir) == identity.Same {
			leading = append(leading, step.name)
		}
	}
	leadsElsewhere := func(e fsys.Entry) bool { return !slices.Contains(leading, e.Name) }
	return leading != nil && !slices.ContainsFunc(listing, leadsElsewhere)
}

// Identify describes the directory.
func (f *Filters) Identify(w *work.Worker) (*identity.Dir, error) {
	if f.Ref.At != nil {
		return &identity.Dir{FS: f.Ref.At.FS, Ref: f.Ref, Info: f.Ref.At.Info, IDs: f.Ref.At.Volume.IDs}, nil
	}
	info, err := w.Source.Stat(f.Ref.Parent, f.Ref.Name)
	if err != nil {
		return nil, err
	}
	volume := w.Source.Volume(f.Ref, info.ID.Device)
	return &identity.Dir{FS: f.root.Filters.Ref.At.FS, Ref: f.Ref, Info: info, IDs: volume.IDs}, nil
}
