package disk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// New returns the operating system's filesystem, by the fastest means it has.
func New() fsys.Writable { return &native{} }

// Portable is New with only the calls that every volume has, so that tests on
// NTFS run what FAT and network shares run.
func Portable() fsys.Writable { return &native{classicOnly: true} }

type native struct {
	// classicOnly does without the forms of renaming and deleting that came with Windows 10.
	classicOnly bool
	// gaveUp is when a wait for a held file last ran out.
	gaveUp atomic.Pointer[time.Time]

	mu sync.Mutex
	// open holds the open directories by path, for RemoveDir.
	open map[string][]*nativeDir
}

// Caps has no CheapRename: a directory cannot be renamed while anything in it is open.
func (*native) Caps() fsys.FSCaps { return fsys.FSCaps{Concurrent: true, Disk: true} }

type nativeDir struct {
	fs   *native
	path string
	// serial is its volume's, and spares each file the question.
	serial uint32

	// mu guards the handle, which another goroutine's RemoveDir may close.
	mu       sync.RWMutex
	handle   ntHandle
	isClosed bool
}

// newDir takes over a handle, which must be a directory's.
func (n *native) newDir(h ntHandle, path string) (fsys.Dir, error) {
	info, err := h.describe()
	if err == nil && info.Type != fsys.Directory {
		err = fsys.ErrReplaced
	}
	if err != nil {
		fsys.CloseQuietly(h)
		return nil, err
	}
	d := &nativeDir{fs: n, path: path, serial: uint32(info.ID.Device), handle: h}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.open == nil {
		n.open = map[string][]*nativeDir{}
	}
	n.open[path] = append(n.open[path], d)
	return d, nil
}

// release closes our handles to a directory that has been deleted. Most volumes
// keep its name until then, so its parent could not be deleted.
func (n *native) release(path string) {
	n.mu.Lock()
	dirs := slices.Clone(n.open[path])
	n.mu.Unlock()
	for _, d := range dirs {
		fsys.CloseQuietly(d)
	}
}

func (d *nativeDir) Close() error {
	d.fs.mu.Lock()
	d.fs.open[d.path] = slices.DeleteFunc(d.fs.open[d.path], func(other *nativeDir) bool { return other == d })
	if len(d.fs.open[d.path]) == 0 {
		delete(d.fs.open, d.path)
	}
	d.fs.mu.Unlock()

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isClosed {
		return nil
	}
	d.isClosed = true
	return d.handle.Close()
}

// use keeps the directory's handle open during a call.
func (d *nativeDir) use(call func(dir ntHandle) error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.isClosed {
		return fs.ErrNotExist
	}
	return call(d.handle)
}

func (d *nativeDir) open(name string, how opening) (entry ntHandle, err error) {
	wide, err := fsys.WideName(name)
	if err != nil {
		return 0, err
	}
	err = d.use(func(dir ntHandle) (err error) {
		entry, err = dir.open(wide, how)
		return err
	})
	return entry, err
}

// openPatiently is open, and waits a little for an entry that is held.
func (d *nativeDir) openPatiently(name string, how opening) (entry ntHandle, err error) {
	err = d.fs.whileHeld(func() (err error) {
		entry, err = d.open(name, how)
		return err
	})
	return entry, err
}

func (d *nativeDir) Self() (info fsys.Info, err error) {
	err = d.use(func(dir ntHandle) (err error) {
		info, err = dir.describe()
		return err
	})
	return info, err
}

func (d *nativeDir) Volume() fsys.VolumeCaps {
	caps := volumeFacts{}.caps()
	_ = d.use(func(dir ntHandle) error { // A directory that is gone has no volume to ask.
		caps = VolumeOf(uintptr(dir))
		return nil
	})
	return caps
}

func (d *nativeDir) Stat(name string) (fsys.Info, error) {
	if name == "." {
		return d.Self()
	}
	entry, err := d.openPatiently(name, opening{})
	if err != nil {
		return fsys.Info{}, err
	}
	defer fsys.CloseQuietly(entry)
	return entry.describeOn(d.serial)
}

func (d *nativeDir) OpenDir(name string) (fsys.Dir, error) {
	if name == ".." { // The kernel knows no such name.
		return d.fs.OpenRoot(filepath.Dir(d.path))
	}
	dir, err := d.openPatiently(name, opening{access: listAccess, options: windows.FILE_DIRECTORY_FILE, content: true})
	if err != nil {
		return nil, err
	}
	return d.fs.newDir(dir, filepath.Join(d.path, name))
}

func (d *nativeDir) Open(name string) (fsys.Reader, error) {
	file, err := d.openPatiently(name, opening{access: windows.FILE_READ_DATA, options: windows.FILE_NON_DIRECTORY_FILE, content: true})
	if err != nil {
		return nil, err
	}
	return d.newFile(file, name), nil
}

func (d *nativeDir) Mkdir(name string, _ fs.FileMode) error {
	if err := fsys.CheckNewName(name); err != nil {
		return err
	}
	dir, err := d.openPatiently(name, opening{access: listAccess, options: windows.FILE_DIRECTORY_FILE, create: true})
	if err != nil {
		return err
	}
	return dir.Close()
}

func (d *nativeDir) Create(name string, perm fs.FileMode) (fsys.Writer, error) {
	if err := fsys.CheckNewName(name); err != nil {
		return nil, err
	}
	how := opening{access: windows.FILE_GENERIC_WRITE, options: windows.FILE_NON_DIRECTORY_FILE, create: true}
	if isReadOnly(perm) {
		how.attributes = windows.FILE_ATTRIBUTE_READONLY
	}
	file, err := d.openPatiently(name, how)
	if errors.Is(err, fsys.ErrReplaced) {
		return nil, fs.ErrExist // It is a directory.
	}
	if err != nil {
		return nil, err
	}
	return d.newFile(file, name), nil
}

func (d *nativeDir) Retouch(name string, meta fsys.Meta) error {
	how := opening{access: windows.FILE_WRITE_ATTRIBUTES}
	if meta.Flush {
		how.access |= windows.FILE_APPEND_DATA
	}
	entry, err := d.openPatiently(name, how)
	if err != nil {
		return err
	}
	file := d.newFile(entry, name)
	info, err := file.Info()
	if err != nil || info.Type != fsys.File || info.Shared {
		fsys.CloseQuietly(file)
		return fsys.ErrReplaced
	}
	return file.Finish(meta)
}

func (*nativeDir) Chown(string, fsys.Owner) error { return errors.ErrUnsupported }

// SetPerm does nothing: on a directory, the read-only attribute protects nothing.
func (*nativeDir) SetPerm(fs.FileMode) error { return nil }

func (d *nativeDir) Sync() error {
	return TolerateUnflushable(d.use(func(dir ntHandle) error {
		writable, err := dir.open(nil, opening{access: windows.FILE_APPEND_DATA})
		if err != nil {
			return err
		}
		defer fsys.CloseQuietly(writable)
		return windows.FlushFileBuffers(windows.Handle(writable))
	}))
}
