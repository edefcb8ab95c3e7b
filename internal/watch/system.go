package watch

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"github.com/treesync/treesync/internal/fsys/disk"
)

// notifier tells a sink of changes to the entries of some directories.
type notifier interface {
	Add(dir string) error
	Remove(dir string) error
	// WatchList returns the directories that are really watched.
	WatchList() []string
	// Close returns once the sink gets nothing more.
	Close() error
}

// system is how an operating system tells of changes.
type system struct {
	open func(eventSink) (notifier, error)
	// limits names the limits that the system's errors stand for.
	limits []limit
	// sweepInterval, unless zero, is the least pause before a sweep: a full pass
	// that looks for changes whose events the system has silently lost.
	sweepInterval time.Duration
}

type limit struct {
	err    error
	advice string
}

// thisSystem is shared by all watches, as the process's descriptors are.
var thisSystem = systemFor(runtime.GOOS, disk.DescriptorLimit)

func systemFor(name string, descriptorLimit func() int) system {
	switch name {
	case "linux", "android":
		return system{open: openNative, limits: []limit{
			{syscall.ENOSPC, "the limit of watches is used up (raise the sysctl fs.inotify.max_user_watches)"},
			{syscall.EMFILE, "the limit of watchers or open files is used up (raise the sysctl fs.inotify.max_user_instances, or ulimit -n)"},
		}}
	case "darwin", "ios", "freebsd", "dragonfly":
		return kqueueSystem("kern.maxfilesperproc", descriptorLimit)
	case "netbsd", "openbsd":
		return kqueueSystem("kern.maxfiles", descriptorLimit)
	}
	return system{open: openNative}
}

// explain says why there can be no events.
func (s system) explain(err error) string {
	for _, limit := range s.limits {
		if errors.Is(err, limit.err) {
			return limit.advice
		}
	}
	return fmt.Sprintf("the sources cannot be watched (%v)", err)
}
