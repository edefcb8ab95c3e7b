// Package virtual adapts an afero.Fs or an fs.FS to the handles of package fsys.
package virtual

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/fsys"
)

// readTree is a filesystem that is read by slash-separated paths.
type readTree interface {
	Open(path string) (fs.File, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	Lstat(path string) (fs.FileInfo, error)
	// StatTarget follows a link.
	StatTarget(path string) (fs.FileInfo, error)
	ReadLink(path string) (string, error)
	describe(file fs.FileInfo, path string) fsys.Info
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

func (d genericDir) List() ([]fsys.Entry, error) {
	listing, err := d.tree.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	entries := make([]fsys.Entry, len(listing))
	for i, entry := range listing {
		name := entry.Name()
		if !fsys.ValidName(name) {
			return nil, &fs.PathError{Op: "list", Path: d.path, Err: errors.New("holds the impossible name " + name)}
		}
		entries[i] = fsys.Entry{Name: name, Type: typeOfEntry(entry)}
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

func (d genericDir) Stat(name string) (fsys.Info, error) {
	file, err := d.tree.Lstat(d.pathOf(name))
	if err != nil {
		return fsys.Info{}, err
	}
	return d.tree.describe(file, d.pathOf(name)), nil
}

// Self follows a link, as the root of a tree may be one. It does not open the
// directory, since some have no Stat once they are open.
func (d genericDir) Self() (fsys.Info, error) {
	file, err := d.tree.StatTarget(d.path)
	if err != nil {
		return fsys.Info{}, err
	}
	return d.tree.describe(file, d.path), nil
}

func (d genericDir) Volume() fsys.VolumeCaps {
	file, err := d.tree.Open(d.path)
	if err != nil {
		return fsys.VolumeCaps{}
	}
	defer fsys.CloseQuietly(file)
	fd := descriptor(file)
	if fd < 0 {
		return fsys.VolumeCaps{}
	}
	volume := volumeOf(uintptr(fd))
	// A BasePathFs may hold an overlay, and on Windows a wrapped fs.FileInfo has no identity.
	_, isBasePath := file.(*afero.BasePathFile)
	if volume.IDs.Unique() && (isBasePath || runtime.GOOS == "windows") {
		volume.IDs = fsys.IDsUnsure
	}
	return volume
}

func (d genericDir) Borrow() (int, func()) {
	file, err := d.tree.Open(d.path)
	if err != nil {
		return -1, func() {}
	}
	return descriptor(file), func() { fsys.CloseQuietly(file) }
}

// descriptor returns -1 unless the file is one of the disk's.
func descriptor(file fs.File) int {
	if system, ok := unwrapBasePath(file).(interface{ Fd() uintptr }); ok {
		return int(system.Fd())
	}
	return -1
}

// unwrapBasePath returns the file that a BasePathFs passes every call on to.
func unwrapBasePath(file fs.File) fs.File {
	if wrapper, ok := file.(*afero.BasePathFile); ok {
		return unwrapBasePath(wrapper.File)
	}
	return file
}

// expect describes an entry, and returns fsys.ErrReplaced if it is of another type.
func (d genericDir) expect(name string, want fsys.Type) (fsys.Info, error) {
	info, err := d.Stat(name)
	if err == nil && info.Type != want {
		err = fsys.ErrReplaced
	}
	return info, err
}

func (d genericDir) OpenDir(name string) (fsys.Dir, error) {
	if _, err := d.expect(name, fsys.Directory); err != nil {
		return nil, err
	}
	return genericDir{tree: d.tree, path: d.pathOf(name)}, nil
}

func (d genericDir) Open(name string) (fsys.Reader, error) {
	if _, err := d.expect(name, fsys.File); err != nil {
		return nil, err
	}
	file, err := d.tree.Open(d.pathOf(name))
	if errors.Is(err, syscall.EAGAIN) {
		return nil, fsys.ErrBusy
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

func (r genericReader) Info() (fsys.Info, error) {
	file, err := r.Stat()
	if err != nil {
		return fsys.Info{}, err
	}
	return r.tree.describe(file, r.path), nil
}

func (r genericReader) Borrow() (int, func()) { return descriptor(r.File), func() {} }

func (r genericReader) Seek(offset int64, whence int) (int64, error) {
	if seeker, ok := r.File.(io.Seeker); ok {
		return seeker.Seek(offset, whence)
	}
	return 0, errors.ErrUnsupported
}

// describe takes a snapshot of file, which may be live. What has no identity of
// its own is known by its path on a numbered volume.
func describe(file fs.FileInfo, volume uint64, path string) fsys.Info {
	plain := fsys.Info{Type: fsys.Directory, Perm: fsys.PermOf(file.Mode()), Modified: file.ModTime()}
	if !file.IsDir() { // A virtual directory may panic if it is asked for its size.
		plain.Type, plain.Size = fsys.TypeOf(file.Mode()), file.Size()
		plain.Used = plain.Size
	}
	info, hasSystemFacts := withSystemFacts(plain, file)
	if hasSystemFacts && info.ID != (fsys.ID{}) {
		return info
	}
	if hasSystemFacts {
		// From afero 1.16 on, MemMapFs imitates the system's facts, but only the owner is real.
		plain.Owner = info.Owner
		info = plain
	}
	info.ID = fsys.IDOfPath(volume, path)
	return info
}

// typeOfEntry asks IsDir first, since some filesystems leave the bit out of the mode.
func typeOfEntry(entry fs.DirEntry) fsys.Type {
	if entry.IsDir() {
		return fsys.Directory
	}
	return fsys.TypeOf(entry.Type())
}

// FromFS adapts an fs.FS. Its files are known by their paths on a volume of the
// given number, which must not be zero.
func FromFS(on fs.FS, volume uint64) fsys.Filesystem {
	tree := &ioTree{FS: on, volume: volume}
	switch on.(type) {
	case embed.FS, *embed.FS:
		tree.caps = fsys.FSCaps{Concurrent: true, Immutable: true}
	}
	return tree
}

// ioTree is both a Filesystem and a readTree.
type ioTree struct {
	fs.FS
	volume uint64
	caps   fsys.FSCaps
}

func (t *ioTree) Caps() fsys.FSCaps { return t.caps }

// RealPath follows a link that is the path's last name, as far as it stays in the tree.
func (t *ioTree) RealPath(given string) (string, error) {
	at := path.Clean(filepath.ToSlash(given))
	for range fsys.MaxLinks {
		file, err := t.Lstat(at)
		if err != nil || fsys.TypeOf(file.Mode()) != fsys.Symlink {
			return at, err
		}
		target, err := t.ReadLink(at)
		if err != nil {
			return "", err
		}
		at = path.Join(path.Dir(at), target)
		if path.IsAbs(target) || !filepath.IsLocal(at) {
			return "", fmt.Errorf("%w: the link leads out of its filesystem", fs.ErrInvalid)
		}
	}
	return "", syscall.ELOOP
}

func (t *ioTree) Stat(at string) (fsys.Info, error) {
	return genericDir{tree: t, path: filepath.ToSlash(at)}.Stat(".")
}

func (t *ioTree) OpenRoot(at string) (fsys.Dir, error) {
	return genericDir{tree: t, path: filepath.ToSlash(at)}, nil
}

func (t *ioTree) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(t.FS, path)
	return firstOfEachName(entries), err
}

func (t *ioTree) StatTarget(path string) (fs.FileInfo, error) { return fs.Stat(t.FS, path) }
func (t *ioTree) Lstat(path string) (fs.FileInfo, error)      { return fs.Lstat(t.FS, path) }
func (t *ioTree) ReadLink(path string) (string, error)        { return fs.ReadLink(t.FS, path) }

// describe makes what is not on a disk writable by its owner: embed.FS calls
// everything read-only, and fstest.MapFS gives no permissions by default.
func (t *ioTree) describe(file fs.FileInfo, path string) fsys.Info {
	info := describe(file, t.volume, path)
	isOnDisk := !info.Changed.IsZero()
	if isOnDisk {
		return info
	}
	if info.Perm == 0 {
		info.Perm = usualPerm(info.Type)
	}
	info.Perm |= 0o200
	return info
}

func usualPerm(t fsys.Type) fs.FileMode {
	if t == fsys.Directory {
		return 0o755
	}
	return 0o644
}
