package watch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// at is a time in milliseconds since the watch began.
func at(ms int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(ms) * time.Millisecond) }

func TestWhenPassesAreDue(t *testing.T) {
	// Events come every 10 ms, from 0 to lastEvent. A lastRemoval of 0 means none.
	for name, c := range map[string]struct{ debounce, lastEvent, lastRemoval, quick, full int }{
		"one event":                           {debounce: 25, quick: 25, full: 175},
		"no debounce":                         {quick: 0, full: 150},
		"each event puts both off":            {debounce: 25, lastEvent: 100, quick: 125, full: 275},
		"a stream meets the ceilings":         {debounce: 25, lastEvent: 2000, quick: 200, full: 1000},
		"a long debounce raises the ceilings": {debounce: 1000, lastEvent: 9000, quick: 4000, full: 4600},
		"removals hold the full pass":         {debounce: 25, lastEvent: 2000, lastRemoval: 2000, quick: 200, full: 2175},
		"but not for ever":                    {debounce: 25, lastEvent: 9000, lastRemoval: 9000, quick: 200, full: 4000},
		"nor once they have stopped":          {debounce: 25, lastEvent: 2000, lastRemoval: 500, quick: 200, full: 1000},
	} {
		t.Run(name, func(t *testing.T) {
			s := schedule{debounce: time.Duration(c.debounce) * time.Millisecond}
			for ms := 0; ms <= c.lastEvent; ms += 10 {
				s.sinceQuick.note(at(ms))
				s.current.note(at(ms))
			}
			if c.lastRemoval > 0 {
				s.lastRemoval = at(c.lastRemoval)
			}
			assert.Equal(t, at(c.quick), s.quickDue())
			assert.Equal(t, at(c.full), s.burstEnd())
		})
	}
}

func TestNothingIsDueWhenIdle(t *testing.T) {
	var s schedule
	s.passEnded(at(0), 0, false, 0)
	assert.Zero(t, earliest(s.quickDue(), s.burstEnd(), s.idlePassDue()))
}

func TestRetriesBackOffUntilASuccess(t *testing.T) {
	var s schedule
	for _, wait := range []int{250, 500, 1000, 2000, 4000, 8000, 10000, 10000} {
		s.passEnded(at(0), 0, true, 0)
		assert.Equal(t, at(wait), s.idlePassDue())
	}
	s.passEnded(at(0), 0, false, 0)
	assert.Zero(t, s.idlePassDue())
	s.passEnded(at(0), 0, true, 0)
	assert.Equal(t, at(250), s.idlePassDue())
}

func TestAnEventReplacesARetry(t *testing.T) {
	for _, retry := range []int{50, 10000} {
		s := schedule{again: at(retry)}
		s.current.note(at(0))
		assert.Equal(t, at(150), s.burstEnd())
		assert.Zero(t, s.idlePassDue())
	}
}

func TestARetryComesNoSoonerThanAPoll(t *testing.T) {
	var s schedule
	s.passEnded(at(0), 0, false, 400*time.Millisecond)
	assert.Equal(t, at(400), s.idlePassDue())
	s.passEnded(at(400), 0, true, 400*time.Millisecond)
	assert.Equal(t, at(800), s.idlePassDue())
	s.passEnded(at(800), 0, true, 400*time.Millisecond)
	assert.Equal(t, at(1300), s.idlePassDue())
}

func TestRoutinePassesAreSpacedByTheUsualLengthOfAPass(t *testing.T) {
	s := schedule{spacing: routineSpacing}
	for _, c := range []struct{ length, pause int }{{60_000, 0}, {300, 3000}, {300, 3000}, {60_000, 3000}, {400, 4000}} {
		s.passEnded(at(0), time.Duration(c.length)*time.Millisecond, false, 0)
		s.putOff(at(0))
		assert.Equal(t, at(c.pause), s.idlePassDue())
	}
}

func TestEarliestTakesZeroForNever(t *testing.T) {
	assert.Equal(t, at(1), earliest(at(1), at(2)))
	assert.Equal(t, at(1), earliest(at(2), at(1)))
	assert.Equal(t, at(1), earliest(time.Time{}, at(1)))
	assert.Equal(t, at(1), earliest(at(1), time.Time{}))
}
