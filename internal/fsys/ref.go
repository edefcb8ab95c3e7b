package fsys

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const MaxDepth = 4096

// DirRef names a directory by the way to it from a root. It holds nothing open,
// so any number may exist; a Cursor turns one into a handle.
type DirRef struct {
	Parent *DirRef
	Name   string
	// Alias, unless empty, is the temporary name that the directory has for now.
	Alias string
	Depth int
	// At is set for a root, and for a link that is followed: these are opened by path.
	At    *Location
	label *string // shared by the whole tree, which it thereby identifies
}

// RootRef returns the ref of a root. Messages call it by the label.
func RootRef(at *Location, label string) *DirRef { return &DirRef{At: at, label: &label} }

func (p *DirRef) Child(name string) *DirRef {
	return &DirRef{Parent: p, Name: name, Depth: p.Depth + 1, label: p.label}
}

func (p *DirRef) liesBelow(other *DirRef) bool {
	above := p
	for above.Depth > other.Depth {
		above = above.Parent
	}
	return above == other && p != other
}

// Path returns the slash-separated path from the root; for the root, "".
func (p *DirRef) Path() string {
	names := make([]string, 0, p.Depth)
	for ; p.Parent != nil; p = p.Parent {
		names = append(names, p.Name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

func (p *DirRef) PathOf(name string) string { return path.Join(p.Path(), name) }

// Label returns the path of an entry, or for "" of the directory, as messages give it.
func (p *DirRef) Label(name string) string {
	return cmp.Or(Join(*p.label, filepath.FromSlash(p.PathOf(name))), ".")
}

func (p *DirRef) RealPath(name string) string {
	names := []string{name}
	for ; p.At == nil; p = p.Parent {
		names = append(names, p.Name)
	}
	names = append(names, p.At.Path)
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
