package fsys

import (
	"errors"
	"hash/fnv"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/afero"
)

const errNotDir = syscall.ENOTDIR

// readTree is a filesystem that is read by slash-separated paths.
type readTree interface {
	Open(path string) (fs.File, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	Lstat(path string) (fs.FileInfo, error)
	// StatTarget follows a link.
	StatTarget(path string) (fs.FileInfo, error)
	ReadLink(path string) (string, error)
	describe(file fs.FileInfo, path string) Info
}

// genericDir is a Dir on a readTree. It looks before each step, since a tree
// follows links and may not check types.
type genericDir struct {
	tree readTree
	path string
}

func (d genericDir) pathOf(name string) string {
	if tree, ok := d.tree.(*aferoTree); ok {
		return tree.pathOf(name)
	}
	return path.Join(d.path, name)
}

func (d genericDir) List() ([]Entry, error) {
	listing, err := d.tree.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(listing))
	for i, entry := range listing {
		name := entry.Name()
		if !ValidName(name) {
			return nil, &fs.PathError{Op: "list", Path: d.path, Err: errors.New("holds the impossible name " + name)}
		}
		entries[i] = Entry{Name: name, Type: typeOfEntry(entry)}
	}
	return entries, nil
}

// firstOfEachName drops the repeats from a listing. An overlay may list a name once for each layer.
func firstOfEachName(entries []fs.DirEntry) []fs.DirEntry {
	seen := make(map[string]bool, len(entries))
	unique := make([]fs.DirEntry, 0, len(entries))
	for _, entry := range entries {
		if !seen[entry.Name()] {
			seen[entry.Name()] = true
			unique = append(unique, entry)
		}
	}
	return unique
}

// ValidName reports whether a name can be an entry of a directory on this system.
func ValidName(name string) bool {
	// Windows drops such an ending from a path, which would then lead to another file.
	losesItsEnd := runtime.GOOS == "windows" && strings.TrimRight(name, ". ") != name
	isOneName := !strings.ContainsAny(name, "\x00/"+string(filepath.Separator))
	return name != "." && isOneName && !losesItsEnd && filepath.IsLocal(name)
}

func (d genericDir) Stat(name string) (Info, error) {
	file, err := d.tree.Lstat(d.pathOf(name))
	if err != nil {
		return Info{}, err
	}
	return d.tree.describe(file, d.pathOf(name)), nil
}

// Self follows a link, as the root of a tree may be one. It does not open the
// directory, since some have no Stat once they are open.
func (d genericDir) Self() (Info, error) {
	file, err := d.tree.StatTarget(d.path)
	if err != nil {
		return Info{}, err
	}
	return d.tree.describe(file, d.path), nil
}

func (d genericDir) Volume() VolumeCaps {
	file, err := d.tree.Open(d.path)
	if err != nil {
		return VolumeCaps{}
	}
	defer CloseQuietly(file)
	inner := unwrapBasePath(file)
	system, ok := inner.(interface{ Fd() uintptr })
	if !ok {
		return VolumeCaps{}
	}
	volume := volumeOf(system.Fd())
	// A BasePathFs may hold an overlay, and on Windows a wrapped fs.FileInfo has no identity.
	_, isBasePath := file.(*afero.BasePathFile)
	if volume.IDs.Unique() && (isBasePath || runtime.GOOS == "windows") {
		volume.IDs = IDsUnsure
	}
	return volume
}

// unwrapBasePath returns the file that a BasePathFs passes every call on to.
func unwrapBasePath(file fs.File) fs.File {
	if wrapper, ok := file.(*afero.BasePathFile); ok {
		return unwrapBasePath(wrapper.File)
	}
	return file
}

func (d genericDir) expect(name string, want Type) (Info, error) {
	info, err := d.Stat(name)
	if err == nil && info.Type != want {
		err = ErrReplaced
	}
	return info, err
}

func (d genericDir) OpenDir(name string) (Dir, error) {
	if _, err := d.expect(name, Directory); err != nil {
		return nil, err
	}
	return genericDir{tree: d.tree, path: d.pathOf(name)}, nil
}

func (d genericDir) Open(name string) (Reader, error) {
	if _, err := d.expect(name, File); err != nil {
		return nil, err
	}
	file, err := d.tree.Open(d.pathOf(name))
	if errors.Is(err, syscall.EAGAIN) {
		return nil, ErrBusy
	}
	if err != nil {
		return nil, err
	}
	reader := genericReader{File: file, tree: d.tree, path: d.pathOf(name)}
	_, _ = reader.Seek(0, io.SeekStart) // afero's tarfs reopens a file where it was last left.
	return reader, nil
}

func (d genericDir) ReadLink(name string) (string, error) { return d.tree.ReadLink(d.pathOf(name)) }
func (genericDir) Close() error                           { return nil }

type genericReader struct {
	fs.File
	tree readTree
	path string
}

func (r genericReader) Info() (Info, error) {
	file, err := r.Stat()
	if err != nil {
		return Info{}, err
	}
	return r.tree.describe(file, r.path), nil
}

func (r genericReader) Seek(offset int64, whence int) (int64, error) {
	if seeker, ok := r.File.(io.Seeker); ok {
		return seeker.Seek(offset, whence)
	}
	return 0, errors.ErrUnsupported
}

// describe takes a snapshot of file, which may be live. What has no identity of
// its own is known by its path on a numbered volume.
func describe(file fs.FileInfo, volume uint64, path string) Info {
	plain := Info{Type: Directory, Perm: file.Mode().Perm(), Modified: file.ModTime()}
	if !file.IsDir() { // A virtual directory may panic if it is asked for its size.
		plain.Type, plain.Size = typeOf(file.Mode()), file.Size()
	}
	info := plain
	hasSystemFacts := info.addSystemFacts(file)
	if hasSystemFacts && info.ID != (ID{}) {
		return info
	}
	if hasSystemFacts {
		// From afero 1.16 on, MemMapFs imitates the system's facts, but only the owner is real.
		plain.Owner = info.Owner
		info = plain
	}
	info.ID = idOfPath(volume, path)
	return info
}

// idOfPath takes "a" and "/a" for one path, as some of afero's wrappers do.
func idOfPath(volume uint64, spelt string) ID {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, path.Join("/", filepath.ToSlash(spelt)))
	return ID{Device: ^volume, Inode: hash.Sum64()}
}

// typeOfEntry asks IsDir first, since some filesystems leave the bit out of the mode.
func typeOfEntry(entry fs.DirEntry) Type {
	if entry.IsDir() {
		return Directory
	}
	return typeOf(entry.Type())
}

func typeOf(mode fs.FileMode) Type {
	switch {
	case mode&fs.ModeSymlink != 0:
		return Symlink
	case mode.IsDir():
		return Directory
	case mode.IsRegular():
		return File
	case mode&fs.ModeIrregular != 0 && runtime.GOOS == "windows":
		return File // It is a cloud placeholder, which can be read, or a junction, which then fails.
	}
	return Other
}
