package fsys

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// MaxDepth bounds how many directories deep a tree may be.
const MaxDepth = 4096

// DirRef names a directory by the way to it from a root. It holds nothing open,
// so any number may exist; a Cursor turns one into a handle.
type DirRef struct {
	// Parent is nil for a root.
	Parent *DirRef
	Name   string
	// Depth counts the names from the root.
	Depth int
	// At is set for a root, and for a link that is followed: these are opened by path.
	At    *Location
	label *string // shared by the whole tree, which it thereby identifies
}

// RootRef returns the ref of a root. Messages call it by the label.
func RootRef(at *Location, label string) *DirRef { return &DirRef{At: at, label: &label} }

// Child returns the ref of a subdirectory.
func (r *DirRef) Child(name string) *DirRef {
	return &DirRef{Parent: r, Name: name, Depth: r.Depth + 1, label: r.label}
}

func (r *DirRef) liesBelow(other *DirRef) bool {
	above := r
	for above.Depth > other.Depth {
		above = above.Parent
	}
	return above == other && r != other
}

// Path returns the slash-separated path from the root; for the root, "".
func (r *DirRef) Path() string {
	names := make([]string, 0, r.Depth)
	for ; r.Parent != nil; r = r.Parent {
		names = append(names, r.Name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// PathOf returns the slash-separated path of an entry from the root.
func (r *DirRef) PathOf(name string) string { return path.Join(r.Path(), name) }

// Label returns the path of an entry, or for "" of the directory, as messages give it.
func (r *DirRef) Label(name string) string {
	return cmp.Or(Join(*r.label, filepath.FromSlash(r.PathOf(name))), ".")
}

// RealPath returns the path on its filesystem of an entry, or for "" of the directory.
func (r *DirRef) RealPath(name string) string {
	names := []string{name}
	for ; r.At == nil; r = r.Parent {
		names = append(names, r.Name)
	}
	names = append(names, r.At.Path)
	slices.Reverse(names)
	return filepath.Join(names...)
}

// FileRef returns the directory and the name by which a located file is opened.
func FileRef(file *Location) (dir *DirRef, name string) {
	if file.FS.Caps().LinksInPaths {
		// The last name may be a link, which only a root is opened through.
		return RootRef(file, file.Path), "."
	}
	parent, name := file.Parent()
	return RootRef(parent, parent.Path), name
}
