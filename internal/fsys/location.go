package fsys

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Location is a path that has been resolved once, and need not exist.
type Location struct {
	FS Filesystem
	// Path is absolute and free of links.
	Path string
	// Info has the type Missing if there is nothing at Path.
	Info Info
	// Ancestors lists the directories above Path, from the filesystem's root down.
	Ancestors []Ancestor
	// Volume describes the volume that holds Path, or would.
	Volume VolumeCaps
}

// Ancestor is a directory, and the name in it that leads on.
type Ancestor struct {
	Dir  Info // of type Missing if there is none
	Name string
}

// Resolver is a Filesystem with shorter ways to do what this file does.
type Resolver interface {
	// Resolve locates something that exists, but leaves Volume to the caller.
	Resolve(path string) (*Location, error)
	// ReadLink reads the link that is a path's last name.
	ReadLink(path string) (string, error)
}

// Locate resolves a path. If its last names are missing, it resolves those that are there.
func Locate(on Filesystem, given string) (*Location, error) {
	given = TrimSeparators(given)
	l, err := resolve(on, given)
	if errors.Is(err, fs.ErrNotExist) {
		return locateMissing(on, given, err)
	}
	if err != nil {
		return nil, err
	}
	dir := l.Path
	if l.Info.Type != Directory {
		dir = filepath.Dir(dir)
	}
	l.Volume, err = volumeAt(on, dir)
	if IsFault(err) { // Of a directory that we may not open, nothing is assumed.
		return nil, err
	}
	return l, nil
}

func resolve(on Filesystem, given string) (*Location, error) {
	if resolver, ok := on.(Resolver); ok {
		return resolver.Resolve(given)
	}
	path, err := on.RealPath(given)
	if err != nil {
		return nil, err
	}
	info, err := on.Stat(path)
	if err != nil {
		return nil, err
	}
	ancestors, err := ancestorsOf(on, path)
	if err != nil {
		return nil, err
	}
	return &Location{FS: on, Path: path, Info: info, Ancestors: ancestors}, nil
}

func ancestorsOf(on Filesystem, path string) ([]Ancestor, error) {
	var ancestors []Ancestor
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		info, err := on.Stat(filepath.Dir(path))
		if err != nil && !Absent(err) { // Not every afero.Fs has its own root.
			return nil, err
		}
		ancestors = append(ancestors, Ancestor{Dir: info, Name: filepath.Base(path)})
	}
	slices.Reverse(ancestors)
	return ancestors, nil
}

func volumeAt(on Filesystem, path string) (VolumeCaps, error) {
	dir, err := on.OpenRoot(path)
	if err != nil {
		return VolumeCaps{}, err
	}
	defer CloseQuietly(dir)
	return dir.Volume(), nil
}

// locateMissing locates the directory above, and adds the last name to it.
func locateMissing(on Filesystem, given string, notExist error) (*Location, error) {
	clean := filepath.Clean(given)
	isRoot := filepath.Dir(clean) == clean
	if isRoot && !on.Caps().Disk {
		return &Location{FS: on, Path: clean}, nil // The root of a BasePathFs may be missing.
	}
	dir, name := filepath.Split(given)
	if name == "" || name == ".." || given == "." {
		return nil, notExist
	}
	parent, err := Locate(on, cmp.Or(dir, "."))
	if err != nil || name == "." {
		return parent, err
	}
	if parent.Exists() && parent.Info.Type != Directory {
		return nil, syscall.ENOTDIR
	}
	return parent.entry(name), nil
}

// entry locates a name in a directory without looking at it.
func (l *Location) entry(name string) *Location {
	ancestors := append(slices.Clip(l.Ancestors), Ancestor{Dir: l.Info, Name: name})
	return &Location{FS: l.FS, Path: filepath.Join(l.Path, name), Ancestors: ancestors, Volume: l.Volume}
}

// Parent locates the directory that holds l, and gives l's name in it. A root is its own parent.
func (l *Location) Parent() (*Location, string) {
	if len(l.Ancestors) == 0 {
		return l, "."
	}
	above := len(l.Ancestors) - 1
	last := l.Ancestors[above]
	parent := &Location{FS: l.FS, Path: filepath.Dir(l.Path), Info: last.Dir, Ancestors: l.Ancestors[:above]}
	if !l.Exists() || l.Info.ID.Device == last.Dir.ID.Device {
		parent.Volume = l.Volume
	}
	return parent, last.Name
}

// Exists reports whether there was something at the path.
func (l *Location) Exists() bool { return l.Info.Type != Missing }

// IsMountPoint reports whether a volume, or a part of one, is mounted at l. A bind mount
// within one volume counts only where the system tells of it. The filesystem's root does not.
func (l *Location) IsMountPoint() bool {
	if !l.Exists() || len(l.Ancestors) == 0 {
		return false
	}
	above := l.Ancestors[len(l.Ancestors)-1].Dir
	// A file of an overlay may show the device of its layer.
	onOtherDevice := l.Info.Type == Directory && l.Info.ID.Device != above.ID.Device
	return l.Info.Mount || onOtherDevice
}

// TrimSeparators drops the separators that a path ends in, but not a root's own.
func TrimSeparators(given string) string {
	for len(given) > len(filepath.VolumeName(given))+1 && os.IsPathSeparator(given[len(given)-1]) {
		given = given[:len(given)-1]
	}
	return given
}

// Join puts a relative path below dir. It does not clean the result, because
// "link/.." is not the directory that holds the link.
func Join(dir, given string) string {
	isRooted := filepath.VolumeName(given) != "" || (given != "" && os.IsPathSeparator(given[0]))
	if dir == "" || dir == "." || isRooted {
		return given
	}
	dir = TrimSeparators(dir)
	if given == "" {
		return dir
	}
	isBareDrive := len(dir) == len("C:") && dir == filepath.VolumeName(dir) // It means the current directory there.
	if !isBareDrive && !os.IsPathSeparator(dir[len(dir)-1]) {
		dir += string(filepath.Separator)
	}
	return dir + given
}

// MaxLinks is how many links a path may lead through, as in Linux.
const MaxLinks = 40

// LinksOn locates the links that a path leads through: removing any of them
// would break it.
func LinksOn(on Filesystem, given string) []*Location {
	var links []*Location
	for paths := []string{given}; len(paths) > 0 && len(links) < MaxLinks; paths = paths[1:] {
		dir, name := filepath.Split(TrimSeparators(paths[0]))
		for ; name != ""; dir, name = filepath.Split(TrimSeparators(dir)) {
			target, isLink := ReadLink(on, Join(dir, "."), name)
			if !isLink {
				continue
			}
			if parent, err := Locate(on, Join(dir, ".")); err == nil {
				links = append(links, parent.entry(name))
				paths = append(paths, Join(parent.Path, target))
			}
		}
	}
	return links
}

// ReadLink returns the target of an entry of a directory, if it is a link.
func ReadLink(on Filesystem, dirPath, name string) (target string, isLink bool) {
	if resolver, ok := on.(Resolver); ok {
		target, err := resolver.ReadLink(Join(dirPath, name))
		return target, err == nil
	}
	dir, err := on.OpenRoot(dirPath)
	if err != nil {
		return "", false
	}
	defer CloseQuietly(dir)
	target, err = dir.ReadLink(name)
	return target, err == nil
}

// DanglingTarget returns where a location would be if its first missing name is a link, or else "".
func (l *Location) DanglingTarget() string {
	at, rest := l, ""
	for !at.Exists() && len(at.Ancestors) > 0 {
		parent, name := at.Parent()
		if !parent.Exists() {
			at, rest = parent, filepath.Join(name, rest)
			continue
		}
		target, isLink := ReadLink(at.FS, parent.Path, name)
		if !isLink {
			break
		}
		return Join(Join(parent.Path, target), rest)
	}
	return ""
}
