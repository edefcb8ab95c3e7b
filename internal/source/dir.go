package source

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/pathtree"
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
	// scope has the names that matter here. That of the first layer is the directory's.
	scope pathtree.Scope
	self  *identity.Dir // known once loaded
	// strip is how many leading directories the paths of this layer lose.
	strip int
	// parentDevice tells a mount point where the system does not.
	parentDevice uint64

	// explicit layers give the directory even if nothing is in it.
	explicit bool
	// ownsPerm layers give it their permissions, which are known once loaded.
	ownsPerm bool

	// isLanding marks a layer that stands for all of a source where that lands. Loading
	// it puts the source's own layers behind it.
	isLanding bool
	// isPartial says that only the names in the scope were looked up.
	isPartial bool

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

// load reads one layer, once. It may change d.next.
func (d *Dir) load(w *work.Worker) {
	if d.loaded {
		return
	}
	d.loaded = true
	if d.isLanding {
		d.next = chain(append(d.root().landingLayers(w, d.scope), d.next))
		return
	}
	d.entries = d.root().renameAll(d.scan(w))
}

// Given reports whether any source really gives the directory: it is selected itself,
// or something in it is, in the scope or outside. What has to be read to tell is kept for Read.
func (d *Dir) Given(w *work.Worker) bool {
	if d != nil && d.scope != nil && d.givesWithin(w, d.scope) {
		return true
	}
	return d.firstGiving(w) != nil
}

// givesWithin is Given as far as the scope shows, which mostly spares a look outside it.
func (d *Dir) givesWithin(w *work.Worker, scope pathtree.Scope) bool {
	isGiven := func(e Entry) bool {
		return scope.Has(e.Name) && (e.Dir == nil || e.Dir.givesWithin(w, scope[e.Name]))
	}
	for layer := d; layer != nil && w.Err() == nil; layer = layer.next {
		layer.load(w)
		if layer.explicit || slices.ContainsFunc(layer.entries, isGiven) {
			layer.explicit = true
			return true
		}
	}
	return false
}

// holdsFile reports whether there is a file or link at any depth. It keeps nothing for Read.
func (d *Dir) holdsFile(w *work.Worker) bool {
	for layer := d; layer != nil && w.Err() == nil; layer = layer.next {
		layer.load(w)
		entries := layer.entries
		layer.entries = nil
		if slices.ContainsFunc(entries, isFile) || slices.ContainsFunc(entries, func(e Entry) bool { return e.Dir.holdsFile(w) }) {
			return true
		}
	}
	return false
}

func isFile(e Entry) bool { return e.Dir == nil }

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
		slices.ContainsFunc(d.entries, isFile) ||
		slices.ContainsFunc(d.entries, func(e Entry) bool { return e.Dir.Given(w) }) ||
		(d.isPartial && d.unscoped().gives(w))
	if !d.explicit {
		d.entries = nil
	}
	return d.explicit
}

// unscoped returns an unread copy of a layer, without its scope.
func (d *Dir) unscoped() *Dir {
	return &Dir{filters: d.filters, strip: d.strip, parentDevice: d.parentDevice}
}

// Perm returns the permissions of the first layer that has any. If none has, an
// existing directory keeps its own.
func (d *Dir) Perm(w *work.Worker) (perm fs.FileMode, mirrored bool) {
	layer := d.firstWithPerm(w)
	if layer == nil {
		return 0o755, false
	}
	if chosen := layer.root().DirPerm; chosen != 0 {
		return chosen, true
	}
	return layer.filters.perm(w, layer.self.Info.Perm), true
}

// hasChosenPerm reports whether a rule gives the directory its permissions.
func (d *Dir) hasChosenPerm(w *work.Worker) bool {
	layer := d.firstWithPerm(w)
	return layer != nil && layer.root().DirPerm != 0
}

// firstWithPerm returns the layer that the permissions come from, or nil.
func (d *Dir) firstWithPerm(w *work.Worker) *Dir {
	for layer := d; layer != nil && w.Err() == nil; layer = layer.next {
		layer.load(w)
		hasPerm := layer.ownsPerm || layer.root().DirPerm != 0
		if hasPerm && layer.gives(w) {
			return layer
		}
	}
	return nil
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
		if d.self != nil && identity.ProbeSame(d.self, dest, identity.ByLooks) {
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

// Read returns the entries in the scope, sorted, one for each name; at is where they
// land. It may be called once for each Dir.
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
	if d != nil && d.scope != nil {
		entries = d.keepScope(entries)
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

// keepScope drops the entries outside the scope, and passes it on to the subdirectories.
func (d *Dir) keepScope(entries []Entry) []Entry {
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return !d.scope.Has(e.Name) })
	for _, entry := range entries {
		if entry.Dir != nil {
			entry.Dir.scope = d.scope[entry.Name]
		}
	}
	return entries
}
