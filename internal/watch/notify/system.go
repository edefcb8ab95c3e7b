package notify

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/treesync/treesync/internal/fsys/disk"
)

// Notifier tells a Sink of changes to the entries of some directories.
type Notifier interface {
	// Add watches the entries of a directory, and not those of its subdirectories.
	Add(dir string) error
	Remove(dir string) error
	// WatchList returns the directories that are really watched.
	WatchList() []string
	// Close returns once the sink gets nothing more.
	Close() error
}

// Sink is where a Notifier puts what it hears. It never waits for the reader.
type Sink func(fsnotify.Event)

// Lost stands for events that were lost.
var Lost = fsnotify.Event{Op: 1 << 30}

// Opener opens a Notifier.
type Opener func(Sink) (Notifier, error)

// System is how an operating system tells of changes.
type System struct {
	Open Opener
	// SweepPause is the least pause between two sweeps of all directories.
	SweepPause time.Duration
	// Recent is how long a directory is polled after a change in it.
	Recent time.Duration
	// TellsOfWriters says that a lease can show whether a file is open for writing.
	TellsOfWriters bool
	// advice explains the errors that stand for one of the system's limits.
	advice map[error]string
}

// Native is shared by all watches, as the process's descriptors are.
var Native = SystemFor(runtime.GOOS, OpenNative, disk.DescriptorLimit)

// SystemFor takes a value of runtime.GOOS, and a notifier that behaves as that system's does.
func SystemFor(name string, open Opener, descriptorLimit func() int) System {
	s := System{Open: open, SweepPause: time.Second, Recent: 30 * time.Second}
	switch name {
	case "linux", "android":
		s.TellsOfWriters = true
		s.advice = map[error]string{
			syscall.ENOSPC: "the limit of watches is used up (raise the sysctl fs.inotify.max_user_watches)",
			syscall.EMFILE: "the limit of watchers or open files is used up (raise the sysctl fs.inotify.max_user_instances, or ulimit -n)",
		}
	case "darwin", "ios", "freebsd", "dragonfly":
		s.adaptToKqueue("kern.maxfilesperproc", descriptorLimit)
	case "netbsd", "openbsd":
		s.adaptToKqueue("kern.maxfiles", descriptorLimit)
	}
	return s
}

// Explain says why there can be no events.
func (s System) Explain(err error) string {
	for limit, advice := range s.advice {
		if errors.Is(err, limit) {
			return advice
		}
	}
	return fmt.Sprintf("the sources cannot be watched (%v)", err)
}
