package watch

import "time"

const (
	// quietTime is how much longer than the debounce a burst needs to be silent to end.
	quietTime = 150 * time.Millisecond
	// Under a stream of events, a quick pass waits and a burst lasts at most this
	// long, or four times their usual wait if that is more.
	quickCeiling = 200 * time.Millisecond
	burstCeiling = time.Second
	// removalCeiling replaces burstCeiling while files are being deleted, so that
	// a source that is being removed is seen gone rather than half there.
	removalCeiling = 4 * time.Second
	// routineSpacing is the pause before a routine pass, in lengths of a full pass.
	routineSpacing = 10
	// shortPass is about a tenth of the shortest burst, so such passes need no spacing.
	shortPass = 20 * time.Millisecond
	// routineCeiling is how long saves may keep a routine pass from reaching its end.
	routineCeiling = time.Minute
	// interruptionCeiling is the same for any other full pass.
	interruptionCeiling = 2 * time.Second

	// The pause before a retry doubles from the first of these to the last.
	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// burst is a run of events that has not been acted on yet.
type burst struct{ first, last time.Time }

func (b *burst) note(now time.Time) {
	b.last = now
	if b.first.IsZero() {
		b.first = now
	}
}

func (b burst) isEmpty() bool { return b.first.IsZero() }

// due returns when to act, or the zero time if there is nothing to act on.
func (b burst) due(wait, ceiling time.Duration) time.Time {
	if b.isEmpty() {
		return time.Time{}
	}
	return earliest(b.last.Add(wait), b.first.Add(max(ceiling, 4*wait)))
}

// schedule decides when passes are due. Each of its times is zero for never.
//
// A burst that quick passes could not mirror whole gets its full pass as soon as
// it ends. Any other gets a routine pass: a full pass that only checks their work,
// and so can be put off, shared with later bursts, and cancelled by a save.
type schedule struct {
	debounce time.Duration
	// These are routineSpacing and shortPass, except in tests.
	spacing   int
	shortPass time.Duration

	// sinceQuick is the events since the last quick pass, and current the whole burst.
	sinceQuick, current burst
	// lastRemoval is when an event last told of a deletion.
	lastRemoval time.Time

	// putOffSince is when the first burst ended that no full pass has followed.
	putOffSince time.Time
	// interruptedSince is when a save first cancelled a full pass that is still needed.
	interruptedSince time.Time
	// routineAt is the earliest time for a routine pass.
	routineAt time.Time
	// lastLength is how long the last full pass took.
	lastLength time.Duration

	// again is when a full pass is due without any event: a retry, or a poll.
	again time.Time
	// backoff is the pause before the last retry, or zero after a success.
	backoff time.Duration
}

// quickDue returns when a quick pass is due.
func (s *schedule) quickDue() time.Time { return s.sinceQuick.due(s.debounce, quickCeiling) }

// burstEnd returns when the current burst is over, unless another event comes.
func (s *schedule) burstEnd() time.Time {
	ceiling := burstCeiling
	if s.current.last.Sub(s.lastRemoval) < quietTime {
		ceiling = removalCeiling
	}
	return s.current.due(s.debounce+quietTime, ceiling)
}

// idlePassDue returns when a full pass is due between bursts.
func (s *schedule) idlePassDue() time.Time {
	switch {
	case !s.current.isEmpty():
		return time.Time{}
	case !s.putOffSince.IsZero():
		return earliest(s.again, s.routineAt)
	}
	return s.again
}

// canPutOff reports whether the full pass of a burst that ends now may be a routine one.
// A short pass never is, since beside the command it could delete what that writes.
func (s *schedule) canPutOff(now time.Time) bool {
	ceiling := max(routineCeiling, time.Duration(s.spacing)*s.lastLength)
	isOverdue := !s.putOffSince.IsZero() && now.Sub(s.putOffSince) > ceiling
	return s.lastLength >= s.shortPass && !isOverdue
}

// canInterrupt reports whether a save may cancel the planning of a full pass that begins now.
// It never may under a stream of events, where the next one would do so at once.
func (s *schedule) canInterrupt(now time.Time) bool {
	isQuiet := now.Sub(s.current.last) >= quietTime
	isOverdue := !s.interruptedSince.IsZero() && now.Sub(s.interruptedSince) > interruptionCeiling
	return s.lastLength >= s.shortPass && isQuiet && !isOverdue
}

// putOff ends a burst without a full pass.
func (s *schedule) putOff(now time.Time) {
	s.current, s.putOffSince = burst{}, earliest(s.putOffSince, now)
}

// passCancelled spaces the next attempt, so that those that fail take no more time in all.
func (s *schedule) passCancelled(now time.Time, length time.Duration, wasRoutine bool) {
	s.routineAt = now.Add(time.Duration(s.spacing) * min(length, s.lastLength))
	if !wasRoutine {
		s.interruptedSince = earliest(s.interruptedSince, now)
	}
}

// passEnded plans what follows a full pass. A poll of zero means none.
func (s *schedule) passEnded(now time.Time, length time.Duration, retry bool, poll time.Duration) {
	// The shorter of two, since one pass may have copied much or waited for a lock.
	usualLength := min(length, s.lastLength)
	s.lastLength = length
	s.putOffSince, s.interruptedSince = time.Time{}, time.Time{}
	s.routineAt = now.Add(time.Duration(s.spacing) * usualLength)

	if retry {
		s.backoff = min(max(2*s.backoff, firstRetry), lastRetry)
	} else {
		s.backoff = 0
	}
	s.again = time.Time{}
	if wait := max(s.backoff, poll); wait > 0 {
		s.again = now.Add(wait)
	}
}

// earliest takes the zero time for never.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
