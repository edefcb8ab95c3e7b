package notify

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// On macOS and the BSDs, fsnotify uses kqueue, for which it opens every entry of a
// watched directory, excluded or not, and follows links to do so. What follows
// keeps that within bounds, and has no build tag so that Linux can test it. The
// events that are still lost are left to the sweep.

// opRenew says that a directory's watch has gone deaf to some names.
const opRenew fsnotify.Op = 1 << 31

// errMustPoll is Add's answer for a directory that fsnotify would mishandle.
var errMustPoll = errors.New("the directory cannot be watched as it is")

func (s *System) adaptToKqueue(sysctl string, descriptorLimit func() int) {
	s.advice = map[error]string{
		syscall.EMFILE: "watching takes an open file for each file, and too few are allowed (raise ulimit -n, and the sysctl " + sysctl + ")",
		syscall.ENFILE: "the system's open files are used up (raise the sysctl kern.maxfiles)",
	}
	open, used := s.Open, new(atomic.Int64)
	s.Open = func(sink Sink) (_ Notifier, err error) {
		// A pass may take half of the descriptors, and the rest is the program's.
		k := &kqueue{sink: sink, used: used, allowed: int64(descriptorLimit() / 3), names: map[string]map[string]bool{}}
		k.Notifier, err = open(k.note)
		return k, err
	}
}

// kqueue stands on both sides of fsnotify, and keeps track of what that has open.
type kqueue struct {
	Notifier
	sink Sink
	// used counts the descriptors of all the process's watches.
	used    *atomic.Int64
	allowed int64

	mu sync.Mutex
	// names has, for each watched directory, the entries that are open, and "." for itself.
	names map[string]map[string]bool
}

// Add fails as the system would, but while the passes still have descriptors.
func (k *kqueue) Add(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	names := map[string]bool{".": true}
	for _, entry := range entries {
		if !isPlain(entry.Type()) {
			target, err := os.Stat(filepath.Join(dir, entry.Name()))
			if err != nil || !isPlain(target.Mode()) {
				return errMustPoll // fsnotify would fail at this entry, stop at it, or hang.
			}
		}
		names[entry.Name()] = true
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.remove(dir) // The parent's watch may hold what had this name before.
	k.names[dir] = names
	err = syscall.EMFILE
	if k.used.Add(int64(len(names))) <= k.allowed {
		err = k.Notifier.Add(dir)
	}
	if err != nil {
		k.remove(dir)
	}
	return err
}

func isPlain(mode fs.FileMode) bool { return mode.IsRegular() || mode.IsDir() }

func (k *kqueue) Remove(dir string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.remove(dir)
	return nil
}

// remove names each entry, since fsnotify leaves those of a renamed directory open.
// An error means that it had closed one already.
func (k *kqueue) remove(dir string) {
	_ = k.Notifier.Remove(dir)
	for name := range k.names[dir] {
		if path := filepath.Join(dir, name); k.names[path] == nil {
			_ = k.Notifier.Remove(path)
		}
	}
	k.used.Add(-int64(len(k.names[dir])))
	delete(k.names, dir)
}

// WatchList leaves out the files that note has added.
func (k *kqueue) WatchList() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.DeleteFunc(k.Notifier.WatchList(), func(path string) bool { return k.names[path] == nil })
}

func (k *kqueue) Close() error {
	err := k.Notifier.Close()
	for _, names := range k.names {
		k.used.Add(-int64(len(names)))
	}
	return err
}

// note follows the descriptors that come and go with the entries.
func (k *kqueue) note(event fsnotify.Event) {
	defer k.sink(event)
	k.mu.Lock()
	defer k.mu.Unlock()
	names := k.names[filepath.Dir(event.Name)]
	if names == nil || !changesName(event.Op) {
		return
	}
	before := len(names)
	info, err := os.Lstat(event.Name)
	if err == nil {
		names[filepath.Base(event.Name)] = true
	} else {
		delete(names, filepath.Base(event.Name))
	}
	isOverBudget := k.used.Add(int64(len(names)-before)) > k.allowed
	isLink := err == nil && info.Mode()&fs.ModeSymlink != 0
	target, targetErr := os.Stat(event.Name)
	switch {
	case isOverBudget, isLink && targetErr == nil && !isPlain(target.Mode()):
		k.sink(Lost) // fsnotify is about to open the link, and may never return. Another takes its place.
	case isLink && targetErr != nil:
		k.sink(fsnotify.Event{Name: filepath.Dir(event.Name), Op: opRenew})
	case err == nil && info.Mode().IsRegular() && event.Has(fsnotify.Rename):
		// An editor has renamed the file and written another, which fsnotify took for the old one.
		_ = k.Notifier.Add(event.Name) // If it has gone again, an event follows.
	}
}
