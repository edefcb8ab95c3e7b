package watch

import (
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/treesync/treesync/internal/engine"
)

// Tuning is what a test changes in a watch.
type Tuning struct {
	// Spacing and ShortPass replace routineSpacing and shortPass.
	Spacing   int
	ShortPass time.Duration
	// System, unless empty, names the system to behave as, which allows so many
	// Descriptors and sweeps at this Interval.
	System      string
	Descriptors int
	Interval    time.Duration
	// BeforeWatch is called ahead of each new watch; an error replaces the watch.
	// While reading is locked, nothing reads the kernel's queue of events.
	BeforeWatch func(path string, reading sync.Locker) error
	// Loses says whether an event is silently lost.
	Loses func() bool
}

// Tune has every watch ask for its tuning, by the directory of its job.
func Tune(find func(dir string) Tuning) {
	adjust = func(job *engine.Job, o *options) {
		tuning := find(job.Dir)
		o.spacing, o.shortPass = tuning.Spacing, tuning.ShortPass
		if tuning.System != "" {
			o.system = systemFor(tuning.System, func() int { return tuning.Descriptors })
		}
		// A sweep would hide a lost event, and look like a needless pass.
		o.system.sweepInterval = min(o.system.sweepInterval, tuning.Interval)
		open := o.system.open
		o.system.open = func(sink eventSink) (_ notifier, err error) {
			n := &tunedNotifier{Tuning: tuning, eventQueue: sink.(*eventQueue)}
			n.notifier, err = open(n)
			return n, err
		}
	}
}

type tunedNotifier struct {
	Tuning
	notifier
	*eventQueue
}

func (n *tunedNotifier) Add(path string) error {
	if err := n.BeforeWatch(path, &n.mu); err != nil {
		return err
	}
	return n.notifier.Add(path)
}

func (n *tunedNotifier) add(event fsnotify.Event) {
	if !n.Loses() {
		n.eventQueue.add(event)
	}
}
