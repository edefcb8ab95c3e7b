// Package disk is the operating system's filesystem.
package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// New returns the operating system's filesystem.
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

// ask is use for a call with an answer.
func ask[T any](d *nativeDir, call func(dir ntHandle) (T, error)) (answer T, err error) {
	err = d.use(func(dir ntHandle) (err error) {
		answer, err = call(dir)
		return err
	})
	return answer, err
}

func (d *nativeDir) open(name string, how opening) (ntHandle, error) {
	wide, err := fsys.WideName(name)
	if err != nil {
		return 0, err
	}
	return ask(d, func(dir ntHandle) (ntHandle, error) { return dir.open(wide, how) })
}

// openPatiently is open, and waits a little for an entry that is held.
func (d *nativeDir) openPatiently(name string, how opening) (entry ntHandle, err error) {
	err = d.fs.whileHeld(func() (err error) {
		entry, err = d.open(name, how)
		return err
	})
	return entry, err
}

func (d *nativeDir) Self() (fsys.Info, error)    { return ask(d, ntHandle.describe) }
func (d *nativeDir) List() ([]fsys.Entry, error) { return ask(d, ntHandle.list) }

// Volume has nothing to ask of a directory that is gone.
func (d *nativeDir) Volume() fsys.VolumeCaps {
	caps, _ := ask(d, func(dir ntHandle) (fsys.VolumeCaps, error) { return VolumeOf(uintptr(dir)), nil })
	return caps
}

func (d *nativeDir) Stat(name string) (fsys.Info, error) {
	if name == "." {
		return d.Self()
	}
	if name == ".." { // The kernel knows no such name.
		return d.fs.Stat(filepath.Dir(d.path))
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

const (
	// heldLimit is how long a virus scanner or an indexer may hold a file.
	heldLimit = 2 * time.Second
	// heldLimitAgain applies just after a wait has run out, so that a tree full of
	// files that are really in use fails soon.
	heldLimitAgain = 50 * time.Millisecond
)

// heldError marks an error that may pass, though it looks like one that will not.
type heldError struct{ error }

func (e heldError) Unwrap() error { return e.error }

func isHeld(err error) bool {
	_, isMarked := errors.AsType[heldError](err)
	return isMarked || errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_DELETE_PENDING)
}

// whileHeld repeats a call for a short time, while another program holds its file.
func (n *native) whileHeld(call func() error) error {
	err := call()
	if err == nil || !isHeld(err) {
		return err
	}
	limit := heldLimit
	if last := n.gaveUp.Load(); last != nil && time.Since(*last) < heldLimit {
		limit = heldLimitAgain
	}
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; isHeld(err); pause = min(2*pause, heldLimitAgain) {
		if time.Now().After(deadline) {
			n.gaveUp.Store(new(time.Now()))
			break
		}
		time.Sleep(pause)
		err = call()
	}
	return err
}

// Full reports whether an error means that the volume has no room.
func Full(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

// DescriptorLimit returns how many files the process may have open.
func DescriptorLimit() int { return 1 << 14 }

// AddSystemFacts finds a file's identity, if file came from the os package. That has
// no link count, so a file is taken to have other links, and is never retouched.
func AddSystemFacts(i *fsys.Info, file fs.FileInfo) bool {
	_, i.Shared = file.Sys().(*syscall.Win32FileAttributeData)
	// SameFile loads the ID into fields that nothing exports. The guards need it to
	// know the home directory behind an afero.Fs, and a test notices if they move.
	if !i.Shared || !os.SameFile(file, file) {
		return false
	}
	fields := reflect.Indirect(reflect.ValueOf(file))
	serial, high, low := fields.FieldByName("vol"), fields.FieldByName("idxhi"), fields.FieldByName("idxlo")
	if !serial.CanUint() || !high.CanUint() || !low.CanUint() {
		return false
	}
	index := high.Uint()<<32 | low.Uint()
	if index == 0 {
		return false
	}
	i.ID = fsys.ID{Device: serial.Uint(), Inode: index}
	return true
}

// TryLock creates a named object in the kernel, since a directory cannot be locked
// and a lock file could lie in a source. The object ends with its process.
func (n *native) TryLock(path string) (io.Closer, error) {
	dir, err := n.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	defer fsys.CloseQuietly(dir)
	info, err := dir.Self()
	if err != nil {
		return nil, err
	}
	id := info.ID
	if !dir.Volume().IDs.Unique() {
		id = fsys.IDOfPath(0, strings.ToLower(path))
	}
	name := windows.StringToUTF16Ptr(fmt.Sprintf(`Global\treesync-%x-%x`, id.Device, id.Inode))
	object, err := windows.CreateEvent(nil, 0, 0, name)
	switch {
	case err == nil:
		return ntHandle(object), nil
	case errors.Is(err, windows.ERROR_ALREADY_EXISTS):
		fsys.CloseQuietly(ntHandle(object))
		return nil, fsys.ErrLocked
	case errors.Is(err, windows.ERROR_ACCESS_DENIED) && eventExists(name):
		return nil, fsys.ErrLocked // Another user's run holds it.
	}
	return fsys.NoLock{}, nil
}

// eventExists tells an object that is closed to us from a sandbox that allows none.
func eventExists(name *uint16) bool {
	object, err := windows.OpenEvent(windows.SYNCHRONIZE, false, name)
	if err == nil {
		fsys.CloseQuietly(ntHandle(object))
		return true
	}
	if !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return false
	}
	// A sandbox denies a name that nobody has, too.
	_, err = windows.OpenEvent(windows.SYNCHRONIZE, false, windows.StringToUTF16Ptr(`Global\treesync-none`))
	return errors.Is(err, windows.ERROR_FILE_NOT_FOUND)
}

// TolerateUnflushable drops every error: only some volumes can flush a directory.
func TolerateUnflushable(error) error { return nil }

// nativeFile is a Reader or a Writer. The File owns the handle.
type nativeFile struct {
	*os.File
	handle ntHandle
	serial uint32
}

func (d *nativeDir) newFile(h ntHandle, name string) *nativeFile {
	return &nativeFile{File: os.NewFile(uintptr(h), name), handle: h, serial: d.serial}
}

func (f *nativeFile) Info() (fsys.Info, error) { return f.handle.describeOn(f.serial) }

func (f *nativeFile) Finish(meta fsys.Meta) error {
	metaErr := f.setMeta(meta)
	closeErr := f.Close()
	return cmp.Or(metaErr, closeErr)
}

func (f *nativeFile) setMeta(meta fsys.Meta) error {
	if meta.Owner != (fsys.Owner{}) {
		return errors.ErrUnsupported
	}
	if !meta.Modified.IsZero() {
		if err := f.setModified(meta.Modified); err != nil && !fsys.Unsupported(err) {
			return err
		}
	}
	if !meta.KeepPerm {
		if err := f.handle.setReadOnly(isReadOnly(meta.Perm)); err != nil && !fsys.Unsupported(err) {
			return err
		}
	}
	if meta.Flush {
		return f.Sync()
	}
	return nil
}

// FAT refuses a time outside these, in whatever zone.
var (
	firstFATTime = time.Date(1980, time.January, 2, 0, 0, 0, 0, time.UTC)
	lastFATTime  = time.Date(2107, time.December, 30, 0, 0, 0, 0, time.UTC)
)

func (f *nativeFile) setModified(modified time.Time) error {
	ticks := toTicks(modified)
	err := setInfo(f.handle, windows.FileBasicInformation, basicInfo{modified: ticks})
	if !errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return err
	}
	nearest := min(max(ticks, toTicks(firstFATTime)), toTicks(lastFATTime))
	return setInfo(f.handle, windows.FileBasicInformation, basicInfo{modified: nearest})
}

func isReadOnly(perm fs.FileMode) bool { return perm&0o200 == 0 }
