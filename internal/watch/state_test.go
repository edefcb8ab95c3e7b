package watch

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/watch/notify"
)

func TestWhatIsNext(t *testing.T) {
	// Each case starts from a destination that is in sync, and is asked at 1000 ms.
	saveAt := func(s *state, ms int) { s.noteChanges(at(ms), notify.Changes{Paths: []string{"f"}}) }
	serverIs := func(s *state, process processState, lastChange int) {
		s.isServer, s.need, s.process, s.lastChange = true, due, process, at(lastChange)
	}
	for name, c := range map[string]struct {
		given func(*state)
		want  step
	}{
		"idle":                  {func(*state) {}, step{}},
		"a save just now":       {func(s *state) { saveAt(s, 990) }, step{sleep, at(1015)}},
		"after the debounce":    {func(s *state) { saveAt(s, 970) }, step{quickPass, at(995)}},
		"after the burst":       {func(s *state) { saveAt(s, 800) }, step{endBurst, at(975)}},
		"a save when unchecked": {func(s *state) { s.mirror = unchecked; saveAt(s, 970) }, step{sleep, at(1145)}},
		"no quick passes":       {func(s *state) { s.quickPasses = false; saveAt(s, 970) }, step{sleep, at(1145)}},

		"a pass that was put off": {func(s *state) { s.schedule.putOff(at(0)); s.schedule.routineAt = at(900) }, step{routinePass, at(900)}},
		"a retry":                 {func(s *state) { s.mirror, s.schedule.again = behind, at(900) }, step{fullPass, at(900)}},
		"a poll":                  {func(s *state) { s.schedule.again = at(900) }, step{fullPass, at(900)}},

		"a command before the sync": {func(s *state) { s.need = afterSync }, step{}},
		"a command that is due":     {func(s *state) { s.need = due }, step{startCommand, at(1000)}},
		"which goes before a pass":  {func(s *state) { s.need = due; saveAt(s, 970) }, step{startCommand, at(1000)}},
		"but not while it runs":     {func(s *state) { s.need, s.process = due, running }, step{}},

		"a server's first start":  {func(s *state) { serverIs(s, neverStarted, 990) }, step{startCommand, at(1000)}},
		"a restart before quiet":  {func(s *state) { serverIs(s, running, 900) }, step{sleep, at(1200)}},
		"which holds a poll back": {func(s *state) { serverIs(s, running, 900); s.schedule.again = at(950) }, step{sleep, at(1200)}},
		"a restart after quiet":   {func(s *state) { serverIs(s, running, 600) }, step{stopServer, at(900)}},
		"a server that is ending": {func(s *state) { serverIs(s, stopping, 600) }, step{}},
		"a server that has ended": {func(s *state) { serverIs(s, ended, 600) }, step{startCommand, at(900)}},
		"a polled restart":        {func(s *state) { serverIs(s, running, 600); s.autoPoll = true }, step{fullPass, at(900)}},

		"a file in use":            {func(s *state) { serverIs(s, running, 600); s.need, s.mirror = notNeeded, inUse }, step{stopServer, at(900)}},
		"is not retried meanwhile": {func(s *state) { serverIs(s, stopping, 600); s.mirror, s.schedule.again = inUse, at(0) }, step{}},
		"but before the new start": {func(s *state) { serverIs(s, ended, 600); s.mirror = inUse }, step{fullPass, at(900)}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newState(settings{debounce: 25 * ms, usesEvents: true, quickPasses: true})
			s.mirror, s.watchesOutdated = inSync, false
			c.given(&s)
			assert.Equal(t, c.want, s.next(at(1000)))
		})
	}
}

func TestOnlyAPollThatFollowsNoChangeIsIdle(t *testing.T) {
	s := newState(settings{poll: ms})
	var idle []bool
	for i, changes := range []bool{true, false, false, true, false} {
		request := s.beginFullPass(at(i), fullPass)
		s.noteFullPass(at(i), request, outcome{changed: changes})
		idle = append(idle, request.isIdle)
	}
	assert.Equal(t, []bool{false, false, true, true, false}, idle)
}
