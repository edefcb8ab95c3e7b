package notify

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/windows"
)

// Windows refuses to rename a directory while anything below it is open. fsnotify
// opens every watched directory, so this notifier opens only the top of each tree,
// and asks for the changes at any depth. The tracker ignores those that it did not ask for.

const (
	// changesBuffer is the most that a network share accepts.
	changesBuffer = 64 << 10
	changesFilter = windows.FILE_NOTIFY_CHANGE_FILE_NAME | windows.FILE_NOTIFY_CHANGE_DIR_NAME |
		windows.FILE_NOTIFY_CHANGE_ATTRIBUTES | windows.FILE_NOTIFY_CHANGE_SIZE | windows.FILE_NOTIFY_CHANGE_LAST_WRITE
)

var actions = map[uint32]fsnotify.Op{
	windows.FILE_ACTION_ADDED:            fsnotify.Create,
	windows.FILE_ACTION_RENAMED_NEW_NAME: fsnotify.Create,
	windows.FILE_ACTION_RENAMED_OLD_NAME: fsnotify.Rename,
	windows.FILE_ACTION_REMOVED:          fsnotify.Remove,
	windows.FILE_ACTION_MODIFIED:         fsnotify.Write,
}

// treeNotifier is for one goroutine at a time.
type treeNotifier struct {
	sink Sink
	// trees has the open trees by their tops, and dirs the tree that serves each added directory.
	trees, dirs map[string]*treeWatch
}

// OpenNative opens this system's notifier.
func OpenNative(sink Sink) (Notifier, error) {
	return &treeNotifier{sink: sink, trees: map[string]*treeWatch{}, dirs: map[string]*treeWatch{}}, nil
}

func (n *treeNotifier) Add(dir string) error {
	tree := n.treeHolding(dir)
	if tree == nil {
		var err error
		tree, err = watchTree(dir, n.sink)
		if err != nil {
			return &fs.PathError{Op: "watch", Path: dir, Err: err}
		}
		n.trees[dir] = tree
		n.takeOverInnerTrees(tree)
	}
	n.dirs[dir] = tree
	tree.users++
	return nil
}

// treeHolding returns the outermost open tree that holds a directory, or nil.
func (n *treeNotifier) treeHolding(dir string) (outermost *treeWatch) {
	for below := ""; dir != below; below, dir = dir, filepath.Dir(dir) {
		if tree := n.trees[dir]; tree != nil {
			outermost = tree
		}
	}
	return outermost
}

func (n *treeNotifier) takeOverInnerTrees(outer *treeWatch) {
	for dir, tree := range n.dirs {
		if n.treeHolding(tree.top) == outer {
			n.release(tree)
			n.dirs[dir] = outer
			outer.users++
		}
	}
}

func (n *treeNotifier) Remove(dir string) error {
	if tree := n.dirs[dir]; tree != nil {
		delete(n.dirs, dir)
		n.release(tree)
	}
	return nil
}

func (n *treeNotifier) release(tree *treeWatch) {
	tree.users--
	if tree.users == 0 {
		delete(n.trees, tree.top)
		tree.close()
	}
}

func (n *treeNotifier) WatchList() []string { return slices.Collect(maps.Keys(n.dirs)) }

func (n *treeNotifier) Close() error {
	for _, tree := range n.trees {
		tree.close()
	}
	return nil
}

// treeWatch reads the changes below one directory.
type treeWatch struct {
	top string
	// users counts the added directories that it serves.
	users int
	sink  Sink

	reading sync.WaitGroup
	// mu keeps a new request, or the end of the handles, from crossing a cancellation.
	mu       sync.Mutex
	isClosed bool
	dir      windows.Handle
	// The system writes to these two while a request is pending.
	request windows.Overlapped
	buffer  []byte
}

// watchTree returns once changes are being gathered.
func watchTree(top string, sink Sink) (*treeWatch, error) {
	name, err := windows.UTF16PtrFromString(top)
	if err != nil {
		return nil, err
	}
	const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	const flags = windows.FILE_FLAG_BACKUP_SEMANTICS | windows.FILE_FLAG_OVERLAPPED
	dir, err := windows.CreateFile(name, windows.FILE_LIST_DIRECTORY, shareAll, nil, windows.OPEN_EXISTING, flags, 0)
	if err != nil {
		return nil, err
	}
	t := &treeWatch{top: top, sink: sink, dir: dir, buffer: make([]byte, changesBuffer)}
	t.request.HEvent, err = windows.CreateEvent(nil, 1, 0, nil)
	if err == nil {
		err = t.ask()
	}
	if err != nil {
		t.release()
		return nil, err
	}
	t.reading.Go(t.read)
	return t, nil
}

func (t *treeWatch) ask() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isClosed {
		return fs.ErrClosed
	}
	return windows.ReadDirectoryChanges(t.dir, &t.buffer[0], changesBuffer, true, changesFilter, nil, &t.request, 0)
}

// read lets go of the directory at the first error, since one that has been
// deleted keeps its name while it is open.
func (t *treeWatch) read() {
	var size uint32
	for windows.GetOverlappedResult(t.dir, &t.request, &size, true) == nil {
		t.deliver(t.buffer[:size])
		if t.ask() != nil {
			break
		}
	}
	if wasClosed := t.release(); !wasClosed {
		t.sink(Lost)
	}
}

func (t *treeWatch) release() (wasClosed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = windows.CloseHandle(t.dir), windows.CloseHandle(t.request.HEvent)
	wasClosed = t.isClosed
	t.isClosed = true
	return wasClosed
}

// close waits for the request to end, since the buffer is the system's until then.
func (t *treeWatch) close() {
	t.mu.Lock()
	if !t.isClosed {
		t.isClosed = true
		_ = windows.CancelIoEx(t.dir, nil) // It fails only if no request is pending.
	}
	t.mu.Unlock()
	t.reading.Wait()
}

// deliver takes no records at all for an overflow.
func (t *treeWatch) deliver(records []byte) {
	if len(records) == 0 {
		t.sink(Lost)
	}
	for len(records) > 0 {
		record := (*windows.FileNotifyInformation)(unsafe.Pointer(&records[0]))
		below := windows.UTF16ToString(unsafe.Slice(&record.FileName, record.FileNameLength/2))
		path := filepath.Join(t.top, below)
		if strings.Contains(below, "~") {
			path = withLongNames(path)
		}
		t.sink(fsnotify.Event{Name: path, Op: actions[record.Action]})
		if record.NextEntryOffset == 0 {
			return
		}
		records = records[record.NextEntryOffset:]
	}
}

// withLongNames undoes the 8.3 names by which a program may have reached a file,
// as far as the path still exists.
func withLongNames(path string) string {
	short, err := windows.UTF16PtrFromString(path)
	if err != nil || filepath.Dir(path) == path {
		return path
	}
	long := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetLongPathName(short, &long[0], uint32(len(long))); err != nil {
		return filepath.Join(withLongNames(filepath.Dir(path)), filepath.Base(path))
	}
	return windows.UTF16ToString(long)
}
