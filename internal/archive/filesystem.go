package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

// This file makes the index an fsys.Filesystem. Its methods may be called concurrently.

var errLinkLeadsOut = fmt.Errorf("%w: the link leads out of the archive", fs.ErrInvalid)

// Caps describes the archive. A tar that has been decompressed has passed its checksums
// already, so it counts as checksummed only while that is put off.
func (a *Archive) Caps() fsys.FSCaps {
	return fsys.FSCaps{Concurrent: true, Immutable: true, Checksummed: a.isZip || a.loadContent != nil}
}

// RealPath follows links, as long as they stay in the archive.
func (a *Archive) RealPath(given string) (string, error) {
	// dirs holds the root, and then the entry for each of the resolved names.
	var resolved []string
	dirs := []*entry{a.root}
	pending := pathtree.Split(filepath.ToSlash(given))
	for links := 0; len(pending) > 0; {
		name := pending[0]
		pending = pending[1:]
		current := dirs[len(dirs)-1]
		next := current.children[name]
		switch {
		case current.kind != fsys.Directory:
			return "", syscall.ENOTDIR
		case name == ".." && current == a.root:
			return "", errLinkLeadsOut
		case name == "..":
			resolved, dirs = resolved[:len(resolved)-1], dirs[:len(dirs)-1]
		case next == nil:
			return "", fs.ErrNotExist
		case next.kind != fsys.Symlink:
			resolved, dirs = append(resolved, name), append(dirs, next)
		case path.IsAbs(next.target):
			return "", errLinkLeadsOut
		case links == fsys.MaxLinks:
			return "", syscall.ELOOP
		default:
			links++
			pending = append(pathtree.Split(next.target), pending...)
		}
	}
	return filepath.Clean(strings.Join(resolved, "/")), nil
}

// Stat describes the entry at a real path.
func (a *Archive) Stat(realPath string) (fsys.Info, error) {
	found := a.find(filepath.ToSlash(realPath))
	if found == nil {
		return fsys.Info{}, fs.ErrNotExist
	}
	return a.describe(found), nil
}

// OpenRoot opens the directory at a real path.
func (a *Archive) OpenRoot(realPath string) (fsys.Dir, error) {
	found := a.find(filepath.ToSlash(realPath))
	switch {
	case found == nil:
		return nil, fs.ErrNotExist
	case found.kind != fsys.Directory:
		return nil, syscall.ENOTDIR
	}
	return &dir{archive: a, self: found, path: realPath}, nil
}

func (a *Archive) describe(e *entry) fsys.Info {
	return fsys.Info{
		Type:     e.kind,
		Sparse:   e.isSparse,
		Perm:     e.perm,
		Size:     e.size,
		ID:       fsys.ID{Device: uint64(a.version), Inode: uint64(a.version.Number(uint64(e.number)))},
		Modified: e.modified,
		Changed:  a.changed,
	}
}

// dir is an fsys.Dir. It holds nothing open.
type dir struct {
	archive *Archive
	self    *entry
	path    string
}

func (d *dir) List() ([]fsys.Entry, error) {
	entries := make([]fsys.Entry, 0, len(d.self.children))
	for name, child := range d.self.children {
		entries = append(entries, fsys.Entry{Name: name, Type: child.kind})
	}
	return entries, nil
}

// child fails for a name that means something else here, such as `a\b` or "nul"
// on Windows. Such an entry is listed, so that it can be excluded or else reported.
func (d *dir) child(name string, kind fsys.Type) (*entry, error) {
	child := d.self.children[name]
	switch {
	case child == nil:
		return nil, fs.ErrNotExist
	case !fsys.ValidName(name):
		return nil, fsys.WhyInvalid(name)
	case kind != anyKind && child.kind != kind:
		return nil, fs.ErrInvalid
	}
	return child, nil
}

// anyKind makes child take an entry of any type.
const anyKind = fsys.Missing

func (d *dir) Stat(name string) (fsys.Info, error) {
	if name == "." {
		return d.Self()
	}
	child, err := d.child(name, anyKind)
	if err != nil {
		return fsys.Info{}, err
	}
	return d.archive.describe(child), nil
}

func (d *dir) Self() (fsys.Info, error) { return d.archive.describe(d.self), nil }
func (d *dir) Volume() fsys.VolumeCaps  { return d.archive.volume }
func (d *dir) Close() error             { return nil }

func (d *dir) OpenDir(name string) (fsys.Dir, error) {
	child, err := d.child(name, fsys.Directory)
	if err != nil {
		return nil, err
	}
	return &dir{archive: d.archive, self: child, path: filepath.Join(d.path, name)}, nil
}

func (d *dir) ReadLink(name string) (string, error) {
	child, err := d.child(name, fsys.Symlink)
	if err != nil {
		return "", err
	}
	return child.target, nil
}

func (d *dir) Open(name string) (fsys.Reader, error) {
	child, err := d.child(name, fsys.File)
	if err != nil {
		return nil, err
	}
	a := d.archive
	if child.zip != nil {
		if refusal := checkReadable(child.zip); refusal != nil {
			return nil, a.reportable(refusal)
		}
	}
	if a.loadContent != nil {
		if err := a.loadContent(); err != nil {
			return nil, err
		}
	}
	return &file{dir: d, name: name, entry: child}, nil
}

// file is an fsys.Reader. It touches the archive only once it is read.
type file struct {
	dir   *dir
	name  string
	entry *entry
	// content is nil until the first read, and read counts the bytes that it has given.
	content io.ReadCloser
	read    int64
}

func (f *file) Info() (fsys.Info, error) { return f.dir.archive.describe(f.entry), nil }

func (f *file) Read(buffer []byte) (n int, err error) {
	if f.content == nil {
		f.content, err = f.dir.archive.openContent(f.entry)
		if err != nil {
			return 0, f.checkEnd(noEOF(err))
		}
	}
	n, err = f.content.Read(buffer)
	f.read += int64(n)
	if err != nil {
		err = f.checkEnd(err)
	}
	return n, err
}

// checkEnd takes the error that ended the reading. It returns io.EOF if the entry has
// been read whole. If an error shows damage, it tells the archive.
func (f *file) checkEnd(err error) error {
	a := f.dir.archive
	if a.isPlainTar {
		err = cmp.Or(a.checkUnchanged(), err)
	}
	_, isSystemError := errors.AsType[*ioError](err)
	isWhole := errors.Is(err, io.EOF) && f.read == f.entry.size
	if isSystemError || isWhole {
		return err
	}
	label := fsys.Join(a.Label, filepath.Join(f.dir.path, f.name))
	cause := damaged(err)
	a.noteFailure(label, report.Failure("read", label, cause))
	return cause
}

func (f *file) Close() error {
	if f.content == nil {
		return nil
	}
	return f.content.Close()
}

func (a *Archive) openContent(e *entry) (io.ReadCloser, error) {
	if e.zip != nil {
		return openZipEntry(e.zip)
	}
	return openTarEntry(a.content, e)
}

// noEOF makes io.EOF an error, for a place where the data must go on.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
