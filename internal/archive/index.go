package archive

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

const (
	usualFilePerm fs.FileMode = 0o644
	usualDirPerm  fs.FileMode = 0o755
	// ownerMayEnter is added to every directory, whose copy could otherwise not be compared.
	ownerMayEnter fs.FileMode = 0o500
)

// entry is a file, link or directory of an archive.
type entry struct {
	kind     fsys.Type
	isSparse bool
	perm     fs.FileMode
	// number tells the entry from all others in its archive.
	number   int
	size     int64
	modified time.Time
	// target is the text of a link.
	target   string
	children map[string]*entry

	// zip holds the content of a zip's file.
	zip *zip.File
	// offset is where the content of a tar's file starts or, if it is sparse, its header.
	offset int64
}

// index is the tree of an archive's entries.
type index struct {
	root *entry
	totals
}

func newIndex() index { return index{root: impliedDir()} }

func impliedDir() *entry { return &entry{kind: fsys.Directory, perm: usualDirPerm} }

// repeatRule says whether an entry replaces an earlier one of the same name.
type repeatRule func(earlier, later *entry) (replaces bool, err error)

const packAgain = "pack the archive again without it"

// add puts an entry in the tree, with the directories above it.
func (x *index) add(path string, added *entry, onRepeat repeatRule) error {
	if err := x.count(added.size, len(path)+len(added.target)); err != nil {
		return err
	}
	added.number = x.entries
	if added.kind == fsys.Directory {
		added.perm |= ownerMayEnter
	}
	if namesRoot(path) && added.size == 0 {
		return nil
	}
	names, err := splitPath(path)
	if err != nil {
		return err
	}
	parent, err := x.makeParents(path, names[:len(names)-1])
	if err != nil {
		return err
	}
	name := names[len(names)-1]
	earlier := parent.children[name]
	switch {
	case earlier == nil:
	case earlier.kind == fsys.Directory && added.kind == fsys.Directory:
		added.children = earlier.children
	case len(earlier.children) > 0:
		return badEntry(path, "is both a directory and not one", packAgain)
	default:
		replaces, err := onRepeat(earlier, added)
		if !replaces {
			return err
		}
	}
	parent.setChild(name, added)
	return nil
}

// makeParents returns the directory at the end of some names. It never passes through a link.
func (x *index) makeParents(path string, names []string) (*entry, error) {
	dir := x.root
	for i, name := range names {
		child := dir.children[name]
		if child == nil {
			if err := x.count(0, 0); err != nil {
				return nil, err
			}
			child = impliedDir()
			child.number = x.entries
			dir.setChild(name, child)
		}
		if child.kind != fsys.Directory {
			fault := fmt.Sprintf("lies below %q, which is a %s and no directory", strings.Join(names[:i+1], "/"), child.noun())
			return nil, badEntry(path, fault, packAgain)
		}
		dir = child
	}
	return dir, nil
}

func (e *entry) noun() string {
	if e.kind == fsys.Symlink {
		return "link"
	}
	return "file"
}

func (e *entry) setChild(name string, child *entry) {
	if e.children == nil {
		e.children = map[string]*entry{}
	}
	// The name may be a small part of a large header, which must not stay in memory.
	e.children[strings.Clone(name)] = child
}

// find returns the entry at the end of some names, or nil. It follows no link.
func (x *index) find(names []string) *entry {
	found := x.root
	for _, name := range names {
		found = found.children[name]
		if found == nil {
			return nil
		}
	}
	return found
}

// splitPath returns the names in an entry's path, of which there is at least one.
func splitPath(path string) ([]string, error) {
	names := namesIn(path)
	switch {
	case strings.HasPrefix(path, "/") || slices.Contains(names, ".."):
		return nil, leadsOutside(path)
	case len(names) == 0 || strings.Contains(path, "\x00"):
		return nil, badEntry(path, "has a name that no file can have", packAgain)
	case len(names) > fsys.MaxDepth:
		tooDeep := badEntry(path, fmt.Sprintf("is deeper than the limit of %d directories", fsys.MaxDepth), "")
		return nil, overLimit(tooDeep.cause)
	}
	return names, nil
}

func leadsOutside(path string) error {
	return badEntry(path, "leads out of the destination", "pack the archive again with relative paths")
}

// namesIn splits a slash-separated path, and drops the parts that lead nowhere.
func namesIn(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return name == "" || name == "." })
}

func namesRoot(path string) bool { return strings.Trim(path, "./") == "" && len(namesIn(path)) == 0 }
