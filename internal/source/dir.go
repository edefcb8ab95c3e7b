package source

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// Dir is a directory of the wanted tree: a chain of layers, one for each
// directory of a source that lands there, in the order of the sources. A layer
// that only a rule makes (into, or a rename with a slash) has no Ref.
//
// One goroutine at a time may use a Dir and all that is below it, until Read
// has handed the subdirectories out.
type Dir struct {
	next    *Dir
	filters Filters
	scope   pathtree.Tree
	self    *identity.Dir // known once loaded
	// strip is how many leading directories the paths of this layer lose.
	strip int
	// parentDevice tells a mount point where the system does not.
	parentDevice uint64

	// explicit layers give the directory even if nothing is in it.
	explicit bool
	// ownsPerm layers give it their permissions, which are known once loaded.
	ownsPerm bool

	loaded  bool
	entries []Entry
}

type Entry struct {
	Name string
	Type fsys.Type
	// Dir is set for a directory, and File for anything else.
	Dir  *Dir
	File File
}

func (d *Dir) root() *Root { return d.filters.root }

func (d *Dir) load(w *work.Worker) {
	if !d.loaded {
		d.loaded, d.entries = true, d.root().renameAll(d.scan(w))
	}
}

// Given reports whether any source really gives the directory: it is selected
// itself, or something in it is. What has to be read to tell is kept for Read.
func (d *Dir) Given(w *work.Worker) bool { return d.firstGiving(w) != nil }

func (d *Dir) firstGiving(w *work.Worker) *Dir {
	for d != nil && !d.gives(w) {
		d = d.next
	}
	return d
}

func (d *Dir) gives(w *work.Worker) bool {
	if w.Err() != nil {
		return false
	}
	d.load(w)
	d.explicit = d.explicit ||
		slices.ContainsFunc(d.entries, func(e Entry) bool { return e.Dir == nil }) ||
		slices.ContainsFunc(d.entries, func(e Entry) bool { return e.Dir.Given(w) })
	if !d.explicit {
		d.entries = nil
	}
	return d.explicit
}

// Perm returns the permissions of the first layer that has any. If none has, an
// existing directory keeps its own.
func (d *Dir) Perm(w *work.Worker) (perm fs.FileMode, mirrored bool) {
	for d = d.firstGiving(w); d != nil; d = d.next.firstGiving(w) {
		if chosen := d.root().DirPerm; chosen != 0 {
			return chosen, true
		}
		if d.ownsPerm {
			return d.filters.perm(w, d.self.Info.Perm), true
		}
	}
	return 0o755, false
}

// TopPerm returns the permissions of the first directory source that lands at the
// destination's root, and those that the source chooses. Either may be zero.
func (t *Tree) TopPerm(w *work.Worker) (own, chosen fs.FileMode) {
	for _, root := range t.Roots {
		if root.Into == "" && root.File == "" {
			return root.Filters.perm(w, root.Filters.Ref.At.Info.Perm), root.DirPerm
		}
	}
	return 0, 0
}

func (f *Filters) perm(w *work.Worker, perm fs.FileMode) fs.FileMode {
	if f.Ref.At == nil && f.NothingSelectable() { // It must not be opened.
		return w.Source.ACL(f.Ref.Parent, f.Ref.Name, perm).Narrow(perm)
	}
	return w.Source.ACL(f.Ref, ".", perm).Narrow(perm)
}

// Reads reports whether one of the layers is a given directory of the destination.
func (d *Dir) Reads(w *work.Worker, dest *identity.Dir) bool {
	for ; d != nil; d = d.next {
		d.load(w)
		if d.self != nil && identity.Same(d.self, dest, identity.ProbeAlike) {
			return true
		}
	}
	return false
}

func (d *Dir) Label(w *work.Worker) string {
	d = d.firstGiving(w)
	if d.filters.Ref == nil {
		return d.root().Label
	}
	return d.filters.Ref.Label("")
}

// Read returns the entries, sorted, one for each name; at is where they land.
// It may be called once.
func (d *Dir) Read(w *work.Worker, at *fsys.DirRef) []Entry {
	var entries []Entry
	for layer := d; layer != nil; layer = layer.next {
		layer.load(w)
		if entries == nil {
			entries = layer.entries
		} else {
			entries = append(entries, layer.entries...)
		}
		layer.entries = nil
	}
	byName := func(a, b Entry) int { return strings.Compare(a.Name, b.Name) }
	if !slices.IsSortedFunc(entries, byName) {
		slices.SortStableFunc(entries, byName)
	}
	merged := entries[:0]
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].Name == entries[0].Name {
			n++
		}
		merged, entries = append(merged, mergeRivals(w, at, entries[:n])), entries[n:]
	}
	return merged
}

func mergeRivals(w *work.Worker, at *fsys.DirRef, rivals []Entry) Entry {
	var file, dir Entry
	tail := &dir.Dir
	for _, rival := range rivals {
		if rival.Dir != nil {
			for *tail != nil {
				tail = &(*tail).next
			}
			*tail, dir.Name, dir.Type = rival.Dir, rival.Name, rival.Type
			continue
		}
		if root := rival.File.root; !root.Selected() {
			root.selected.Store(true)
		}
		if file.Type == fsys.Missing {
			file = rival
		} else {
			file = contest(w, at, file, rival)
		}
	}
	if file.Type == fsys.Missing {
		return dir
	}
	if dir.Dir.Given(w) {
		file.File.root.tree.Log.Refuse(report.Refuse(report.ErrDuplicate, at.PathOf(file.Name),
			fmt.Sprintf("%s is given as a file by %s and as a directory by %s", report.Quote(at.PathOf(file.Name)), report.Quote(file.File.Label()), report.Quote(dir.Dir.Label(w))),
			"exclude or rename one of them"))
	}
	return file
}

// contest decides between two files by the rule of the later one's source.
func contest(w *work.Worker, at *fsys.DirRef, earlier, later Entry) Entry {
	root, target := later.File.root, at.PathOf(later.Name)
	winner, loser := earlier, later
	if root.Duplicates.LastWins() {
		winner, loser = later, earlier
	}
	if earlier.File.sameAs(w, later.File) {
		return winner
	}
	both := fmt.Sprintf("%s is given by both %s and %s", report.Quote(target), report.Quote(earlier.File.Label()), report.Quote(later.File.Label()))
	switch {
	case root.Duplicates == option.DuplicatesWarn:
		root.tree.Log.Warn(report.Duplicate, target, both+"; the last is used")
	case !root.Duplicates.FirstWins() && !root.Duplicates.LastWins():
		root.tree.Log.Refuse(report.Refuse(report.ErrDuplicate, target, both,
			"exclude one, or choose with "+root.tree.Log.Terms.Set(option.DuplicateRule, "first")+" or last"))
	}
	if root.tree.OnOmit != nil {
		root.tree.OnOmit(Omission{Target: target, Label: loser.File.Label(), Reason: "the rule for duplicates, which prefers " + winner.File.Label()})
	}
	return winner
}
