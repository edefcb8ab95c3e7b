package fsys

import "path/filepath"

// maxLinks is how many links a path may lead through, as in Linux.
const maxLinks = 40

// LinksOn locates the links that a path leads through: removing any of them
// would break it.
func LinksOn(on Filesystem, given string) []*Location {
	var links []*Location
	for paths := []string{given}; len(paths) > 0 && len(links) < maxLinks; paths = paths[1:] {
		for path := trimSeparators(paths[0]); ; {
			dir, name := filepath.Split(path)
			if name == "" {
				break
			}
			path = trimSeparators(dir)
			if target, isLink := readLink(on, Join(dir, "."), name); isLink {
				if parent, err := Locate(on, Join(dir, ".")); err == nil {
					links, paths = append(links, parent.entry(name)), append(paths, Join(parent.Path, target))
				}
			}
		}
	}
	return links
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
	defer closeQuietly(dir)
	target, err = dir.ReadLink(name)
	return target, err == nil
}
