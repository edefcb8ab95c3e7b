package archive

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

// This file builds the tree of entries.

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
	// dots has the counts of the paths that name the entry or lead through it.
	dots dotCounts
	// number tells the entry from all others in its archive.
	number   int
	size     int64
	modified time.Time
	// target is the text of a link.
	target   string
	children map[string]*entry

	// offset is where the content of a tar's file starts or, if it is sparse, its header.
	offset int64
	// zip is set for an entry of a zip, unless it is a directory that is only implied.
	zip *zip.File
}

// impliedDir returns a directory that has no entry of its own.
func impliedDir() *entry { return &entry{kind: fsys.Directory, perm: usualDirPerm} }

// repeatRule says whether an entry replaces an earlier one of the same name.
type repeatRule func(earlier, later *entry) (replaces bool, err error)

const packAgain = "pack the archive again without it"

// add puts an entry in the tree, with the directories above it.
func (a *Archive) add(path string, added *entry, onRepeat repeatRule) error {
	if err := a.count(added.size, len(path)+len(added.target)); err != nil {
		return err
	}
	added.number = a.entries
	if added.kind == fsys.Directory {
		added.perm |= ownerMayEnter
	}
	names := pathtree.Split(path) // That drops a leading slash, as tar and unzip do.
	if len(names) == 0 && added.size == 0 {
		return nil // It is the root.
	}
	if err := checkPath(path, names, added.target); err != nil {
		return err
	}
	added.dots = countDots(path, a.Strip)
	parent, err := a.makeParents(path, names[:len(names)-1], added.dots)
	if err != nil {
		return err
	}
	name := names[len(names)-1]
	earlier := parent.children[name]
	if earlier != nil {
		earlier.dots |= added.dots
		added.dots = earlier.dots
	}
	switch {
	case earlier == nil: // The name is free.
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
func (a *Archive) makeParents(path string, names []string, dots dotCounts) (*entry, error) {
	dir := a.root
	dir.dots |= dots
	for i, name := range names {
		child := dir.children[name]
		if child == nil {
			a.Implied++
			if err := a.count(0, 0); err != nil {
				return nil, err
			}
			child = impliedDir()
			child.number = a.entries
			dir.setChild(name, child)
		}
		if child.kind != fsys.Directory {
			noun := "file"
			if child.kind == fsys.Symlink {
				noun = "link"
			}
			fault := fmt.Sprintf("lies below %s, which is a %s and no directory", report.Quote(strings.Join(names[:i+1], "/")), noun)
			return nil, badEntry(path, fault, packAgain)
		}
		dir = child
		dir.dots |= dots
	}
	return dir, nil
}

func (e *entry) setChild(name string, child *entry) {
	if e.children == nil {
		e.children = map[string]*entry{}
	}
	// The name may be a small part of a large header, which must not stay in memory.
	e.children[strings.Clone(name)] = child
}

// find returns the entry at a slash-separated path, or nil. It follows no link.
func (a *Archive) find(path string) *entry {
	found := a.root
	for _, name := range pathtree.Split(path) {
		found = found.children[name]
		if found == nil {
			return nil
		}
	}
	return found
}

// checkPath refuses a path, which has these names, or a link target that cannot be unpacked.
func checkPath(path string, names []string, target string) error {
	isTooLong := func(text string) bool { return len(text) > maxNameText }
	switch {
	case slices.Contains(names, ".."):
		return leadsOutside(path)
	case len(names) == 0 || strings.Contains(path, "\x00"):
		return badEntry(path, "has a name that no file can have", packAgain)
	case len(names) > fsys.MaxDepth:
		return overLimit("%v than the limit of %d directories", badEntry(path, "is deeper", ""), fsys.MaxDepth)
	case isTooLong(target) || slices.ContainsFunc(names, isTooLong):
		return overLimit("%v than the limit of %d bytes", badEntry(path, "has a name or a target longer", ""), maxNameText)
	}
	return nil
}

func leadsOutside(path string) error {
	return badEntry(path, "leads out of the destination", "pack the archive again with relative paths")
}

// tar --strip-components counts a "." as a directory, so to strip 1 takes nothing
// real from "./a". The tree has no such names, and one archive may hold paths with
// and without them, so each entry remembers how its path was written.

// dotCounts is a set of numbers, a bit each: how many of the parts to strip were ".".
type dotCounts uint64

// countDots returns the empty set for a path of which nothing would be left.
func countDots(path string, strip int) dotCounts {
	dots := dotCounts(1)
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if strip == 0 {
			return dots
		}
		strip--
		if part == "." {
			dots = max(dots, dots<<1)
		}
	}
	return 0
}

// Strips returns how many real directories Options.Strip takes from a path, the
// most first. There are several numbers if the paths differ in their dots.
func (a *Archive) Strips() (strips []int) {
	for dots := range bits.Len64(uint64(a.root.dots)) {
		if a.root.dots&(1<<dots) != 0 {
			strips = append(strips, a.Strip-dots)
		}
	}
	return strips
}

// IsStrippedBy reports whether one of the numbers that Strips returns applies to
// the entry at a slash-separated path, or to something in it.
func (a *Archive) IsStrippedBy(path string, strip int) bool {
	found := a.find(path)
	return found != nil && found.dots&(1<<(a.Strip-strip)) != 0
}
