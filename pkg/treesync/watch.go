package treesync

import (
	"cmp"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/watch"
)

// DefaultDebounce is the wait that a WatchOptions.Debounce of zero stands for.
const DefaultDebounce = 25 * time.Millisecond

// WatchOptions says how to watch.
type WatchOptions struct {
	// Debounce is how long to wait after an event, for more. Zero means
	// [DefaultDebounce], and a negative value no wait at all.
	Debounce time.Duration
	// Poll, unless zero, replaces events with a full pass at this interval, for
	// network and container mounts. Sources that are not on disk are always polled.
	Poll time.Duration
	// Wait puts the first pass off until every source that is not optional exists
	// and selects a file. Spec.OnWarning is told with a [WarnWaiting].
	Wait bool
	// OnSync is called after a pass, following its calls of Spec.OnChange, with
	// what [Sync] would return; and with an [*ExecError] when Spec.Exec fails. A
	// pass with no news is not reported: a quick pass or a poll that changed
	// nothing, or a retry that met the same errors.
	OnSync func(Result, error)
	// OnReady is called once, after OnSync for the first full pass, even if that failed.
	OnReady func()
	// OnWaiting is called once, if Wait finds a source missing or empty at the start.
	OnWaiting func()
}

// config leaves out what belongs to one job.
func (o WatchOptions) config() (watch.Config, error) {
	if o.Poll < 0 {
		return watch.Config{}, report.Refuse(report.ErrInvalidSpec, "", "the interval to poll at is negative", "give a duration such as 2s")
	}
	return watch.Config{Debounce: max(0, cmp.Or(o.Debounce, DefaultDebounce)), Poll: o.Poll, Wait: o.Wait}, nil
}

// reporter reports a pass in one callback, so that the changes of two are not mixed.
func (c *compiled) reporter(onSync func(Result, error)) func(engine.Result, []engine.Change, error) {
	return func(result engine.Result, changes []engine.Change, err error) {
		c.gate.Call(func() {
			for _, change := range changes {
				c.spec.OnChange(exportedChange(change))
			}
			if onSync != nil {
				onSync(exportedResult(result), exported(err))
			}
		})
	}
}
