package fsys

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/treesync/treesync/internal/pathtree"
)

// Location is a path that has been resolved once, and need not exist.
type Location struct {
	FS Filesystem
	// Path is absolute and free of links.
	Path string
	// Info has the type Missing if there is nothing at Path.
	Info Info
	// Ancestors leads to Path from the filesystem's root, one directory a step.
	Ancestors []Ancestor
}

// Ancestor is a directory, and the name in it that leads on.
type Ancestor struct {
	Dir  ID // zero if the directory is missing
	Name string
}

// Locate resolves a path.
func Locate(on Filesystem, given string) (*Location, error) {
	given = trimSeparators(given)
	resolved, err := on.RealPath(given)
	if errors.Is(err, fs.ErrNotExist) {
		return locateMissing(on, given, err)
	}
	if err != nil {
		return nil, err
	}
	l := &Location{FS: on, Path: resolved}
	if l.Info, err = on.Stat(resolved); err != nil {
		return nil, err
	}
	for child, dir := resolved, filepath.Dir(resolved); dir != child; child, dir = dir, filepath.Dir(dir) {
		info, err := on.Stat(dir)
		if err != nil && !Absent(err) { // Not every afero.Fs has its own root.
			return nil, err
		}
		l.Ancestors = append(l.Ancestors, Ancestor{Dir: info.ID, Name: filepath.Base(child)})
	}
	slices.Reverse(l.Ancestors)
	return l, nil
}

func locateMissing(on Filesystem, given string, notExist error) (*Location, error) {
	dir, name := filepath.Split(given)
	if name == "" || name == ".." || given == "." {
		return nil, notExist
	}
	parent, err := Locate(on, cmp.Or(dir, "."))
	if err != nil || name == "." {
		return parent, err
	}
	if parent.Exists() && parent.Info.Type != Directory {
		return nil, errNotDir
	}
	return parent.entry(name), nil
}

// entry locates a name in a directory without looking at it.
func (l *Location) entry(name string) *Location {
	way := append(slices.Clip(l.Ancestors), Ancestor{Dir: l.Info.ID, Name: name})
	return &Location{FS: l.FS, Path: filepath.Join(l.Path, name), Ancestors: way}
}

// Parent locates the directory that holds l, and gives l's name in it.
func (l *Location) Parent() (*Location, string) {
	last := l.Ancestors[len(l.Ancestors)-1]
	parent := &Location{FS: l.FS, Path: filepath.Dir(l.Path), Ancestors: l.Ancestors[:len(l.Ancestors)-1]}
	if last.Dir != (ID{}) {
		parent.Info = Info{Type: Directory, ID: last.Dir}
	}
	return parent, last.Name
}

// Absent reports whether an error means that a path leads to nothing.
func Absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotDir) }

// BadPath reports whether an error lies in a path itself, and not in the volume.
func BadPath(err error) bool {
	return Absent(err) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENAMETOOLONG) ||
		errors.Is(err, syscall.EINVAL) || errors.Is(err, fs.ErrInvalid)
}

// Exists reports whether there was something at the path.
func (l *Location) Exists() bool { return l.Info.Type != Missing }

// Within returns l's slash-separated path below dir, judged by identity, or ""
// if it is dir itself.
func (l *Location) Within(dir *Location) (string, bool) {
	if !dir.Exists() {
		parent, name := dir.Parent()
		rel, ok := l.Within(parent)
		if rest, within := pathtree.Cut(rel, name); ok && within {
			return rest, true
		}
		return "", false
	}
	if l.Exists() && l.Info.ID == dir.Info.ID {
		return "", true
	}
	rel := ""
	for _, step := range slices.Backward(l.Ancestors) {
		if rel = path.Join(step.Name, rel); step.Dir == dir.Info.ID {
			return rel, true
		}
	}
	return "", false
}

func trimSeparators(given string) string {
	for len(given) > len(filepath.VolumeName(given))+1 && os.IsPathSeparator(given[len(given)-1]) {
		given = given[:len(given)-1]
	}
	return given
}

// Join puts a relative path below dir. It does not clean the result, because
// "link/.." is not the directory that holds the link.
func Join(dir, given string) string {
	if dir == "" || dir == "." || filepath.IsAbs(given) || given != "" && os.IsPathSeparator(given[0]) {
		return given
	}
	if dir = trimSeparators(dir); given == "" {
		return dir
	}
	if !os.IsPathSeparator(dir[len(dir)-1]) {
		dir += string(filepath.Separator)
	}
	return dir + given
}
