package watch

import "time"

const (
	// quietTime is how much longer than the debounce a full pass waits for silence.
	quietTime = 150 * time.Millisecond
	// Under a stream of events, the quick and the full pass wait at most this
	// long, or four times their usual wait if that is more.
	quickCeiling = 200 * time.Millisecond
	fullCeiling  = time.Second
	// removalCeiling replaces fullCeiling while files are being deleted, so that
	// a source that is being removed is seen gone rather than half there.
	removalCeiling = 4 * time.Second

	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// burst is a run of events that has not been acted on yet.
type burst struct{ first, last time.Time }

func (b *burst) note(now time.Time) {
	if b.last = now; b.first.IsZero() {
		b.first = now
	}
}

// due returns when to act, or the zero time if there is nothing to act on.
func (b burst) due(wait, ceiling time.Duration) time.Time {
	if b.first.IsZero() {
		return time.Time{}
	}
	return earliest(b.last.Add(wait), b.first.Add(max(ceiling, 4*wait)))
}

// schedule decides when the next quick and the next full pass are due.
type schedule struct {
	debounce    time.Duration
	quick, full burst
	lastRemoval time.Time
	// again is when a full pass is due without any event: a retry, or a poll.
	again   time.Time
	backoff time.Duration
}

func (s *schedule) quickDue() time.Time { return s.quick.due(s.debounce, quickCeiling) }

func (s *schedule) fullDue() time.Time {
	ceiling := fullCeiling
	if s.full.last.Sub(s.lastRemoval) < quietTime {
		ceiling = removalCeiling
	}
	if due := s.full.due(s.debounce+quietTime, ceiling); !due.IsZero() {
		return due
	}
	return s.again
}

// ended plans what follows a full pass. A poll of zero means none.
func (s *schedule) ended(now time.Time, retry bool, poll time.Duration) {
	s.again, s.backoff = time.Time{}, min(max(2*s.backoff, firstRetry), lastRetry)
	if !retry {
		s.backoff = 0
	}
	if wait := max(s.backoff, poll); wait > 0 {
		s.again = now.Add(wait)
	}
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func isDue(due, now time.Time) bool { return !due.IsZero() && !due.After(now) }
