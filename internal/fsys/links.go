package fsys

import (
	"iter"
	"path/filepath"
)

// MaxLinks is how many links a path may lead through, as in Linux.
const MaxLinks = 40

// LinksOn locates the links that a path leads through: removing any of them
// would break it.
func LinksOn(on Filesystem, given string) []*Location {
	var links []*Location
	paths := []string{given}
	for len(paths) > 0 && len(links) < MaxLinks {
		for dir, name := range steps(paths[0]) {
			target, isLink := readLink(on, dir, name)
			if !isLink {
				continue
			}
			parent, err := Locate(on, dir)
			if err != nil {
				continue
			}
			links = append(links, parent.entry(name))
			paths = append(paths, Join(parent.Path, target))
		}
		paths = paths[1:]
	}
	return links
}

// steps yields each name in a path, from the last, after the directory that holds it.
func steps(path string) iter.Seq2[string, string] {
	return func(yield func(dir, name string) bool) {
		for {
			dir, name := filepath.Split(trimSeparators(path))
			if name == "" || !yield(Join(dir, "."), name) {
				return
			}
			path = dir
		}
	}
}

// Dangles reports whether the way to a missing location ends at a link to nothing.
func (l *Location) Dangles() bool {
	parent, name := l.Parent()
	if !parent.Exists() {
		return len(parent.Ancestors) > 0 && parent.Dangles()
	}
	_, isLink := readLink(l.FS, parent.Path, name)
	return isLink
}

func readLink(on Filesystem, dirPath, name string) (target string, isLink bool) {
	dir, err := on.OpenRoot(dirPath)
	if err != nil {
		return "", false
	}
	defer CloseQuietly(dir)
	target, err = dir.ReadLink(name)
	return target, err == nil
}
