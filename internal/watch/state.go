package watch

import (
	"maps"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/watch/notify"
)

// This file has what a watcher knows and decides. It does no I/O, and reads no clock.

const (
	// restartQuiet is how long the sources must be left alone before a server is restarted.
	restartQuiet = 300 * time.Millisecond
	// A large deletion waits until the sources have been left alone for deletionQuiet,
	// since a build may be refilling its folder, but no longer than deletionCeiling.
	deletionQuiet   = 2 * time.Second
	deletionCeiling = 30 * time.Second
	// pruneQuiet is how long after the last pass that wrote something the trash is pruned.
	pruneQuiet = 2 * time.Second
	// minAutoPoll is the least pause between passes when polling was not asked for.
	minAutoPoll = 250 * time.Millisecond
	// maxDirtyPaths bounds a quick pass. Older paths are left to the full one.
	maxDirtyPaths = 1024
)

// settings is what the job and the Config allow.
type settings struct {
	debounce time.Duration
	// poll, unless zero, is the interval that the user chose.
	poll time.Duration
	// usesEvents says that some source is watched, and autoPoll that some other may change.
	usesEvents, autoPoll bool
	quickPasses          bool
	hasCommand, isServer bool
	// replacesDest says that the destination is an archive, which a pass replaces whole.
	replacesDest bool
}

func (s *settings) polls() bool { return s.poll > 0 || s.autoPoll }

// mirrorState says what it takes to bring the destination in sync.
type mirrorState uint8

const (
	// unchecked: no full pass has passed its check yet, or a pass has been refused since.
	// No quick pass may write. A full pass leads on to inSync or behind.
	unchecked mirrorState = iota
	// inSync: quick passes of the dirty paths are enough, and a full one would only confirm it.
	inSync
	// behind: only a full pass can bring it in sync. Quick ones still bring saves across.
	behind
	// inUse: a pass could not replace a file that is in use, as a running program is on
	// Windows. No pass runs until the server has been stopped, and then a full one does.
	inUse
)

// commandNeed says whether the command has to run. It moves down this list, back to
// afterSync when a full pass fails, and back to notNeeded when the command starts.
type commandNeed uint8

const (
	notNeeded commandNeed = iota
	// afterSync: the watch has begun or the destination has changed, and it is not in sync yet.
	afterSync
	// due: it has been in sync since.
	due
)

// processState is the state of the command's process. After ended comes running again.
type processState uint8

const (
	neverStarted processState = iota
	running
	// stopping: the server has been asked to end.
	stopping
	ended
)

// state is all that a watcher's decisions depend on. Its "note" methods are the
// transitions, and next says what to do.
type state struct {
	settings
	schedule schedule

	mirror mirrorState
	// dirtyPaths is what the next quick pass looks at.
	dirtyPaths map[string]bool
	// watchesOutdated says that the watches must be placed anew before the next full pass.
	watchesOutdated bool
	// lastChange is when a source was last seen to change, and lastFull when the last full pass began.
	lastChange, lastFull time.Time
	// lastOutcome is that of the last full pass that was not cancelled.
	lastOutcome outcome
	deletion    deletionWait
	// pruneAt is when the trash is to be pruned, or zero if no pass has written since it was.
	pruneAt time.Time

	need    commandNeed
	process processState
	// hasFailed says that the command failed when it last ran.
	hasFailed bool
	// stopWasNoUse says that a file was in use even while the server was stopped.
	stopWasNoUse bool
	restarts     restartLoop
}

// deletionWait is the wait before a large deletion.
type deletionWait struct {
	// quiet is deletionQuiet, except in tests.
	quiet time.Duration
	// since is when the deletion was first put off, or zero if none is.
	since time.Time
	// planned is what the pass that was last put off would have done.
	planned report.Result
}

func newState(given settings) state {
	s := state{
		settings:        given,
		schedule:        schedule{debounce: given.debounce, spacing: routineSpacing, shortPass: shortPass},
		dirtyPaths:      map[string]bool{},
		watchesOutdated: true,
		deletion:        deletionWait{quiet: deletionQuiet},
	}
	if s.hasCommand {
		s.need = afterSync
	}
	return s
}

// action is something that a watcher does.
type action uint8

const (
	sleep action = iota
	quickPass
	// endBurst is a last quick pass, and then a full one unless that can be put off.
	endBurst
	fullPass
	// routinePass is a full pass that only checks the work of quick ones.
	routinePass
	startCommand
	stopServer
	pruneTrash
)

// step is an action, and the time at which it is due. The zero time is never.
type step struct {
	action action
	at     time.Time
}

// next returns the most urgent action that is due, or else sleep and the time until which to.
func (s *state) next(now time.Time) step {
	forCommand := s.commandStep(now)
	steps := [...]step{
		forCommand,
		{endBurst, s.schedule.burstEnd()},
		{quickPass, s.schedule.quickDue()},
		s.stepBetweenBursts(forCommand),
		{pruneTrash, s.pruneAt},
	}
	var wake time.Time
	for _, step := range steps {
		if !step.at.IsZero() && !step.at.After(now) {
			return step
		}
		wake = earliest(wake, step.at)
	}
	return step{sleep, wake}
}

// commandStep returns the next step on the way to running the command, if there is one yet.
func (s *state) commandStep(now time.Time) step {
	switch {
	case s.need != due && s.mirror != inUse:
		return step{}
	case s.isServer && s.process != neverStarted:
		return s.restartStep()
	case s.process == running:
		return step{} // It never runs twice at once.
	}
	return step{startCommand, now}
}

// restartStep waits for quiet with no ceiling, so that a server is never restarted in the middle of a build.
func (s *state) restartStep() step {
	quietAt := s.lastChange.Add(restartQuiet)
	switch {
	case s.process == stopping || !s.schedule.current.isEmpty():
		return step{}
	case s.mirror == inUse && s.process == running:
		return step{stopServer, quietAt}
	case s.mirror == inUse:
		return step{fullPass, quietAt}
	case s.polls() && s.lastFull.Before(quietAt):
		return step{fullPass, quietAt} // Without events, only another pass can tell that the sources are quiet.
	case s.process == running:
		return step{stopServer, quietAt}
	}
	return step{startCommand, latest(quietAt, s.restarts.earliestStart())}
}

// stepBetweenBursts returns the retry, poll or routine pass that is to come. A step for
// the command goes first, since it would have to wait for the pass.
func (s *state) stepBetweenBursts(forCommand step) step {
	at := s.schedule.idlePassDue()
	switch {
	case !forCommand.at.IsZero() || s.mirror == inUse:
		return step{}
	case s.mirror != inSync || at.Equal(s.schedule.again):
		return step{fullPass, at}
	}
	return step{routinePass, at}
}

// noteChanges takes in what has happened in the sources.
func (s *state) noteChanges(now time.Time, changes notify.Changes) {
	if !changes.Any() {
		return
	}
	s.lastChange, s.stopWasNoUse = now, false
	s.schedule.current.note(now)
	if changes.Removing {
		s.schedule.lastRemoval = now
	}
	if changes.Outdated {
		s.watchesOutdated = true
	}
	if changes.NeedsFull || s.watchesOutdated || !s.quickPasses {
		s.fallBehind()
	}
	if !s.allowsQuickPass() || len(changes.Paths) == 0 {
		return
	}
	s.schedule.sinceQuick.note(now)
	for _, path := range changes.Paths {
		if len(s.dirtyPaths) == maxDirtyPaths && !s.dirtyPaths[path] {
			clear(s.dirtyPaths)
			s.fallBehind()
		}
		s.dirtyPaths[path] = true
	}
}

func (s *state) allowsQuickPass() bool {
	return s.quickPasses && (s.mirror == inSync || s.mirror == behind)
}

func (s *state) fallBehind() {
	if s.mirror == inSync {
		s.mirror = behind
	}
}

// takeDirtyPaths returns the paths for a quick pass that begins now.
func (s *state) takeDirtyPaths() []string {
	paths := slices.Collect(maps.Keys(s.dirtyPaths))
	clear(s.dirtyPaths)
	s.schedule.sinceQuick = burst{}
	return paths
}

func (s *state) noteQuickPass(now time.Time, pass outcome) {
	s.noteWrites(now, pass)
	switch {
	case pass.status == refused:
		s.mirror = unchecked
	case pass.metFileInUse && s.mayStopServer():
		s.mirror = inUse
	case pass.status != succeeded:
		s.fallBehind()
	}
}

func (s *state) noteWrites(now time.Time, pass outcome) {
	if !pass.changed {
		return
	}
	s.pruneAt = now.Add(pruneQuiet)
	if s.hasCommand && s.need == notNeeded {
		s.need = afterSync
	}
}

// mayStopServer reports whether a file in use is a reason to stop the server and try again.
func (s *state) mayStopServer() bool {
	return s.isServer && (s.process == running || s.process == stopping) && !s.stopWasNoUse
}

// putOffFullPass ends a burst without a full pass if that can wait, and reports whether it can.
func (s *state) putOffFullPass(now time.Time) bool {
	isRoutine := s.mirror == inSync && s.schedule.canPutOff(now)
	if !isRoutine && s.mirror != inUse {
		return false
	}
	s.schedule.putOff(now)
	if isRoutine {
		s.noteInSync()
	}
	return true
}

func (s *state) noteInSync() {
	if s.need == afterSync {
		s.need = due
	}
}

func (s *state) noteOutOfSync() {
	if s.need == due {
		s.need = afterSync
	}
}

// beginFullPass returns what to ask of a fullPass or routinePass that begins now.
func (s *state) beginFullPass(now time.Time, kind action) fullRequest {
	isFirst := s.lastFull.IsZero()
	isPrompted := isFirst || !s.schedule.current.isEmpty() || !s.schedule.putOffSince.IsZero()
	request := fullRequest{
		isPrompted:      isPrompted,
		isRoutine:       kind == routinePass,
		isInterruptible: s.mirror == behind && s.quickPasses && s.schedule.canInterrupt(now),
		isIdle:          !isPrompted && !s.lastOutcome.changed,
		delaysDeletes:   s.polls() && !isFirst,
		mayStopServer:   s.mayStopServer(),
	}
	if isFirst {
		s.lastChange = now // A build may have been under way when the watch began.
	}
	s.schedule.current, s.lastFull = burst{}, now
	return request
}

// noteLargeDeletion is told during a full pass that this would delete much, or lacks a
// source, and whether events have come since it began. It reports whether the pass may go on.
func (s *state) noteLargeDeletion(now time.Time, planned report.Result, hasEvents bool) (mayGoOn bool) {
	// Where none are sent, only another plan shows that the sources have changed.
	if hasEvents || (s.polls() && planned != s.deletion.planned) {
		s.lastChange = now
	}
	s.deletion.planned = planned
	s.deletion.since = earliest(s.deletion.since, now)
	return !now.Before(s.deletionDue())
}

func (s *state) deletionDue() time.Time {
	return earliest(s.lastChange.Add(s.deletion.quiet), s.deletion.since.Add(deletionCeiling))
}

func (s *state) noteFullPass(now time.Time, request fullRequest, pass outcome) {
	length := now.Sub(s.lastFull)
	s.noteWrites(now, pass)
	if pass.status == cancelled {
		s.schedule.passCancelled(now, length, request.isRoutine)
		return
	}
	s.lastOutcome = pass
	if pass.changed && (s.polls() || !request.isPrompted) {
		s.lastChange = now
	}
	serverWasStopped := s.mirror == inUse
	s.stopWasNoUse = pass.metFileInUse && (s.stopWasNoUse || serverWasStopped)
	s.mirror = s.mirrorAfter(request, pass)
	switch {
	case serverWasStopped:
		s.need = due // Whatever became of the pass.
	case s.mirror != inUse && (pass.status == succeeded || pass.status == incomplete):
		s.noteInSync()
	default:
		s.noteOutOfSync()
	}
	s.scheduleAfter(now, length, pass)
}

func (s *state) mirrorAfter(request fullRequest, pass outcome) mirrorState {
	switch {
	case pass.status == refused, pass.status == putOff && s.mirror == unchecked:
		return unchecked
	case pass.metFileInUse && request.mayStopServer:
		return inUse
	case pass.status != succeeded:
		return behind
	case s.watchesOutdated:
		return behind // No event could come to prompt the pass that places them.
	}
	return inSync
}

// scheduleAfter plans the retry or poll that follows a full pass.
func (s *state) scheduleAfter(now time.Time, length time.Duration, pass outcome) {
	if pass.lacksSource && s.polls() {
		s.schedule.backoff = 0 // Only a pass can see the source come, and it costs little.
	}
	isRetried := s.mirror != inSync && pass.status != putOff
	s.schedule.passEnded(now, length, isRetried, s.pollInterval(length))
	if pass.status == putOff {
		s.schedule.again = earliest(s.schedule.again, s.deletionDue())
		return
	}
	s.deletion.since = time.Time{}
	if pass.status != refused {
		s.deletion.planned = report.Result{}
	}
}

// pollInterval is the pause before a pass that no event prompts, or zero for none.
func (s *state) pollInterval(passLength time.Duration) time.Duration {
	if s.poll == 0 && s.autoPoll {
		return max(minAutoPoll, min(4*passLength, lastRetry)) // About a fifth of the time.
	}
	return s.poll
}

// noteEventsLost is for sources that cannot be watched, and are polled from now on.
func (s *state) noteEventsLost() { s.usesEvents, s.autoPoll = false, true }

func (s *state) notePruning() { s.pruneAt = time.Time{} }

func (s *state) noteServerStopping() { s.process = stopping }

func (s *state) noteCommandStarted(now time.Time) {
	s.need, s.process = notNeeded, running
	s.restarts.noteStart(now)
}

func (s *state) noteCommandEnded(now time.Time, hasFailed bool) {
	s.process, s.hasFailed = ended, hasFailed
	s.restarts.noteEnd(now)
}

// commandIsIdle reports whether the command is neither running nor due.
func (s *state) commandIsIdle() bool {
	return s.need != due && (s.process == neverStarted || s.process == ended)
}

// commandIsDone reports whether an idle command has succeeded since the watcher's last change.
func (s *state) commandIsDone() bool { return s.need == notNeeded && !s.hasFailed }
