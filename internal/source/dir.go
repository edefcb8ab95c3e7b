package source

import (
	"cmp"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/work"
)

// Dir is a directory of the wanted tree. The nil Dir is an empty one that no source gives.
//
// One goroutine at a time may use a Dir and all that is below it, until Read
// has handed the subdirectories out.
type Dir struct {
	// layers is the first of a chain, in the order of the sources.
	layers *layer

	// The fields from here on are set when the parent is read.

	// at is the directory's place in the wanted tree, for messages.
	at *fsys.DirRef
	// scope has the names that Read returns.
	scope pathtree.Scope
}

// Entry is a name in a directory of the wanted tree.
type Entry struct {
	Name string
	Type fsys.Type
	// Dir is set for a directory, and File for anything else.
	Dir  *Dir
	File File
}

func (e Entry) isFile() bool { return e.Dir == nil }

// dirEntry returns the entry of a directory with a chain of layers.
func dirEntry(name string, layers *layer) Entry {
	return Entry{Name: name, Type: fsys.Directory, Dir: &Dir{layers: layers}}
}

// loaded yields the layers, and loads each when it is reached. It stops if the context has ended.
func (d *Dir) loaded(w *work.Worker) iter.Seq[*layer] {
	return func(yield func(*layer) bool) {
		if d == nil {
			return
		}
		for l := d.layers; l != nil && w.Err() == nil; l = l.next {
			l.load(w)
			if !yield(l) {
				return
			}
		}
	}
}

// HasContent reports whether a source really gives the directory: it is selected itself,
// or something in it is, in the scope or outside. The parent's Read does not ask that. What
// has to be read to tell is kept for Read.
func (d *Dir) HasContent(w *work.Worker) bool {
	if d != nil && d.scope != nil && d.hasContentWithin(w, d.scope) {
		return true
	}
	return d.firstGiving(w) != nil
}

// hasContentWithin looks only within a scope, which mostly spares a look outside it.
func (d *Dir) hasContentWithin(w *work.Worker, scope pathtree.Scope) bool {
	isContent := func(e Entry) bool {
		return scope.Has(e.Name) && (e.isFile() || e.Dir.hasContentWithin(w, scope[e.Name]))
	}
	for l := range d.loaded(w) {
		if l.isGiven || slices.ContainsFunc(l.entries, isContent) {
			l.isGiven = true
			return true
		}
	}
	return false
}

// firstGiving returns the first layer that gives the directory, or nil.
func (d *Dir) firstGiving(w *work.Worker) *layer {
	for l := range d.loaded(w) {
		if l.gives(w) {
			return l
		}
	}
	return nil
}

// holdsFile reports whether there is a file or link at any depth. It keeps nothing for Read.
func (d *Dir) holdsFile(w *work.Worker) bool {
	holdsFile := func(e Entry) bool { return e.Dir.holdsFile(w) }
	for l := range d.loaded(w) {
		entries := l.takeEntries()
		if slices.ContainsFunc(entries, Entry.isFile) || slices.ContainsFunc(entries, holdsFile) {
			return true
		}
	}
	return false
}

// Perm returns the permissions that the first source with any gives the directory. If
// none has any, as when only a rule makes it, isMirrored is false: perm is then for a
// new directory, and an existing one keeps its own.
func (d *Dir) Perm(w *work.Worker) (perm fs.FileMode, isMirrored bool) {
	l := d.firstWithPerm(w)
	if l == nil {
		return 0o755, false
	}
	if chosen := l.root().DirPerm; chosen != 0 {
		return chosen, true
	}
	return l.filters.narrowed(w, l.self.Info.Perm), true
}

// hasChosenPerm reports whether a rule gives the directory its permissions.
func (d *Dir) hasChosenPerm(w *work.Worker) bool {
	l := d.firstWithPerm(w)
	return l != nil && l.root().DirPerm != 0
}

// firstWithPerm returns the layer that the permissions come from, or nil.
func (d *Dir) firstWithPerm(w *work.Worker) *layer {
	for l := range d.loaded(w) {
		hasPerm := l.ownsPerm || l.root().DirPerm != 0
		if hasPerm && l.gives(w) {
			return l
		}
	}
	return nil
}

// TopPerm returns the permissions of the first directory source that lands at the
// destination's root, and those that the source chooses. Either may be zero.
func (t *Tree) TopPerm(w *work.Worker) (own, chosen fs.FileMode) {
	for _, root := range t.Roots {
		if root.Into == "" && root.File == "" {
			return root.Filters.narrowed(w, root.Filters.Ref.At.Info.Perm), root.DirPerm
		}
	}
	return 0, 0
}

// narrowed takes from the directory's permissions what its ACL denies.
func (f *Filters) narrowed(w *work.Worker, perm fs.FileMode) fs.FileMode {
	if f.Ref.At == nil && f.NothingSelectable() { // It must not be opened.
		return w.Source.ACL(f.Ref.Parent, f.Ref.Name, perm).Narrow(perm)
	}
	return w.Source.ACL(f.Ref, ".", perm).Narrow(perm)
}

// IsReadFrom reports whether a directory of the destination is one that the entries are read
// from. To tell, it may make a temporary name there.
func (d *Dir) IsReadFrom(w *work.Worker, dest *identity.DirView) bool {
	for l := range d.loaded(w) {
		if l.self != nil && identity.ProbeSame(l.self, dest, identity.ByLooks) {
			return true
		}
	}
	return false
}

// Label names the first source directory that gives d, as messages do.
func (d *Dir) Label(w *work.Worker) string {
	l := cmp.Or(d.firstGiving(w), d.layers)
	if l.filters.Ref == nil {
		return l.root().Label
	}
	return l.filters.Ref.Label("")
}

// Read returns the entries in the scope, sorted, one for each name. It may be called
// once for each Dir.
func (d *Dir) Read(w *work.Worker) []Entry {
	entries := d.takeEntries(w)
	byName := func(a, b Entry) int { return strings.Compare(a.Name, b.Name) }
	if !slices.IsSortedFunc(entries, byName) {
		slices.SortStableFunc(entries, byName) // Those of one name stay in the order of the sources.
	}
	merged := entries[:0]
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].Name == entries[0].Name {
			n++
		}
		entry := d.merge(w, entries[:n])
		if entry.Dir != nil {
			entry.Dir.at = d.at.Child(entry.Name)
			entry.Dir.scope = d.scope[entry.Name]
		}
		merged = append(merged, entry)
		entries = entries[n:]
	}
	return merged
}

// takeEntries empties the layers, and returns those of their entries that are in the scope.
func (d *Dir) takeEntries(w *work.Worker) (entries []Entry) {
	for l := range d.loaded(w) {
		if entries == nil { // Most directories have one layer, which need not be copied.
			entries = l.takeEntries()
		} else {
			entries = append(entries, l.takeEntries()...)
		}
	}
	if len(entries) == 0 || d.scope == nil {
		return entries
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return !d.scope.Has(e.Name) })
}
