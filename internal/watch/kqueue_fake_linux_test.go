package watch_test

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/watch/notify"
)

// fakeKqueue behaves as fsnotify 1.10 does on macOS and the BSDs. An inotify watch on
// an inode stands for a descriptor: both follow a file through renames, and neither
// is asked which entry of a directory has changed.
//
// Its habits, with the functions of fsnotify's backend_kqueue.go that have them:
//
//  1. Every entry of a watched directory is opened, through links (addWatch).
//  2. Opening a link to a FIFO blocks, in Add or in the reader of events (addWatch).
//  3. Add fails at a looping link or a vanished entry, and keeps what it had opened.
//     It passes over a dangling link and an unreadable file (watchDirectoryFiles).
//  4. The search for new names stops at the first that cannot be opened, and announces
//     that one again each time. So it does a FIFO (dirChange, sendCreateIfNew).
//  5. Nothing tells of a link's removal, and its target's changes pass for its own.
//  6. A renamed or deleted directory's entries stay open, and count as watched and as
//     known if their paths come back (readEvents, remove).
//  7. A directory that was written to and renamed since the last read sends no event (readEvents).
//  8. A name that was renamed away and made again before the last read stays unwatched (readEvents).
//  9. Removing a subdirectory's watch makes its parent announce it again (watches.remove).
type fakeKqueue struct {
	sink    notify.Sink
	fd      int
	events  *os.File
	reading sync.WaitGroup
	rig     *rig

	// mu is held for all but the delivery of events, and a blocked open.
	mu       sync.Mutex
	open     map[string]*descriptor
	known    map[string]bool
	isClosed bool
}

type descriptor struct {
	path  string
	inode int
	isDir bool
	// byUser says that it was added by name, and listens that it hears of writes and attributes.
	byUser, listens bool
}

func (r *rig) openFakeKqueue(sink notify.Sink) (notify.Notifier, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	k := &fakeKqueue{sink: sink, rig: r, fd: fd, events: os.NewFile(uintptr(fd), "kqueue"), open: map[string]*descriptor{}, known: map[string]bool{}}
	k.reading.Go(k.read)
	return k, nil
}

func (k *fakeKqueue) Add(path string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	d, err := k.openEntry(path)
	if errors.Is(err, errBlocks) {
		k.rig.t.Errorf("Add(%q) would hang", path)
	}
	if d == nil {
		return err
	}
	if d.isDir && !d.listens {
		d.listens = true
		if err := k.openEntries(path); err != nil {
			return err
		}
	}
	d.byUser = true
	return nil
}

func (k *fakeKqueue) openEntries(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, err := entry.Info(); err != nil {
			return err
		}
		path := filepath.Join(dir, entry.Name())
		d, err := k.openEntry(path)
		switch {
		case errors.Is(err, errBlocks):
			k.rig.t.Errorf("Add(%q) would hang", dir)
			return err
		case err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist):
			return err
		case d != nil || err != nil:
			k.known[path] = true
		}
	}
	return nil
}

var errBlocks = errors.New("the open would never return")

// openEntry returns neither a descriptor nor an error for a FIFO or a socket.
func (k *fakeKqueue) openEntry(path string) (*descriptor, error) {
	if d := k.open[path]; d != nil {
		return d, nil
	}
	entry, err := os.Lstat(path)
	if err != nil || entry.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return nil, err
	}
	if target, err := os.Stat(path); err == nil && target.Mode()&fs.ModeNamedPipe != 0 {
		return nil, errBlocks
	}
	const all = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_MOVE_SELF | unix.IN_DELETE_SELF | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	inode, err := unix.InotifyAddWatch(k.fd, path, all)
	if err != nil {
		return nil, err
	}
	k.open[path] = &descriptor{path: path, inode: inode, isDir: entry.IsDir(), listens: !entry.IsDir()}
	k.rig.descriptors.Add(1)
	return k.open[path], nil
}

func (k *fakeKqueue) Remove(path string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	d := k.open[path]
	if d == nil {
		return fsnotify.ErrNonExistentWatch
	}
	k.closeWithEntries(d)
	return nil
}

func (k *fakeKqueue) closeWithEntries(d *descriptor) {
	k.close(d)
	for path, entry := range k.open {
		if d.isDir && filepath.Dir(path) == d.path && !entry.byUser {
			k.closeWithEntries(entry)
		}
	}
}

// close leaves the inotify watch, whose events then find no descriptor.
func (k *fakeKqueue) close(d *descriptor) {
	delete(k.open, d.path)
	delete(k.known, d.path)
	k.rig.descriptors.Add(-1)
}

func (k *fakeKqueue) WatchList() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(k.open)), func(path string) bool { return !k.open[path].byUser })
}

func (k *fakeKqueue) Close() error {
	k.mu.Lock()
	k.isClosed = true
	for _, d := range k.open {
		k.close(d)
	}
	k.mu.Unlock()
	defer k.reading.Wait()
	return k.events.Close()
}

// read merges what has happened to each inode, as kqueue does. It ends where fsnotify would hang.
func (k *fakeKqueue) read() {
	buffer := make([]byte, 1<<16)
	for {
		size, err := k.events.Read(buffer)
		if err != nil {
			return
		}
		var order []int
		notes := map[int]fsnotify.Op{}
		for rest := buffer[:size]; len(rest) > 0; {
			inode, mask := int(int32(binary.NativeEndian.Uint32(rest))), binary.NativeEndian.Uint32(rest[4:])
			nameSize := binary.NativeEndian.Uint32(rest[12:])
			rest = rest[unix.SizeofInotifyEvent+nameSize:]
			if note := noteFor(mask, nameSize > 0); note != 0 {
				if notes[inode] == 0 {
					order = append(order, inode)
				}
				notes[inode] |= note
			}
		}
		for _, inode := range order {
			if k.handle(inode, notes[inode]) != nil {
				return
			}
		}
	}
}

func noteFor(mask uint32, isOfEntry bool) fsnotify.Op {
	switch {
	case mask&(unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE) != 0:
		return fsnotify.Write
	case isOfEntry:
		return 0
	case mask&unix.IN_MODIFY != 0:
		return fsnotify.Write
	case mask&unix.IN_ATTRIB != 0:
		return fsnotify.Chmod
	case mask&unix.IN_MOVE_SELF != 0:
		return fsnotify.Rename
	case mask&unix.IN_DELETE_SELF != 0:
		return fsnotify.Remove
	}
	return 0
}

func (k *fakeKqueue) handle(inode int, notes fsnotify.Op) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, d := range slices.Collect(maps.Values(k.open)) {
		if d.inode != inode || k.open[d.path] != d {
			continue
		}
		op := notes
		if !d.listens {
			op &= fsnotify.Remove | fsnotify.Rename
		}
		if op.Has(fsnotify.Remove) {
			op &^= fsnotify.Write
		}
		if op.Has(fsnotify.Remove | fsnotify.Rename) {
			k.close(d)
		}
		var err error
		switch {
		case d.isDir && op.Has(fsnotify.Write):
			err = k.findNewEntries(d.path)
		case op != 0:
			k.send(d.path, op)
		}
		if _, gone := os.Lstat(d.path); op.Has(fsnotify.Remove) && !d.isDir && gone == nil {
			err = k.announce(d.path)
		}
		if errors.Is(err, errBlocks) {
			return err
		}
	}
	return nil
}

func (k *fakeKqueue) findNewEntries(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if _, err := entry.Info(); err != nil {
			return err
		}
		if err := k.announce(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (k *fakeKqueue) announce(path string) error {
	if !k.known[path] {
		k.send(path, fsnotify.Create)
	}
	if k.isClosed {
		return fsnotify.ErrClosed
	}
	d, err := k.openEntry(path)
	if d != nil {
		k.known[path] = true
	}
	return err
}

func (k *fakeKqueue) send(path string, op fsnotify.Op) {
	k.mu.Unlock()
	defer k.mu.Lock()
	k.sink(fsnotify.Event{Name: path, Op: op})
}
