package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/watch/notify"
	"github.com/treesync/treesync/internal/work"
)

// These tests run the watcher's loop on a fake clock, and compare what it starts when.

const ms = time.Millisecond

// simulation stands for the engine, the tracker and the command.
type simulation struct {
	*watcher
	ready    chan struct{}
	prunings atomic.Int64

	mu      sync.Mutex
	began   time.Time
	log     []string
	pending []notify.Changes
	// A full pass takes passLength. The next passes of each kind end as listed, and then succeed.
	passLength          time.Duration
	quickEnds, fullEnds []outcome
	// commandLength is how long a command that is no server runs.
	commandLength time.Duration
	// onStop, if set, is called when the command is stopped.
	onStop func()
	// largeDeletion, unless nil, is the plan of each full pass until one has been allowed to go on.
	largeDeletion *report.Result
}

// simulate lets setUp adjust a watcher, and runs the script 10 s after its first pass.
func simulate(t *testing.T, setUp, script func(*simulation), want ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{passLength: 500 * ms, ready: make(chan struct{}, 1)}
		s.watcher = &watcher{syncer: s, state: newState(settings{debounce: 25 * ms, quickPasses: true, usesEvents: true})}
		if setUp != nil {
			setUp(s)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { assert.NoError(t, s.run(ctx)) })
		advance(10 * time.Second)
		s.change(func() { s.began, s.log = time.Now(), nil })
		script(s)
		s.change(func() { assert.Equal(t, strings.Join(want, ", "), strings.Join(s.log, ", ")) })
		cancel()
		running.Wait()
	})
}

// advance moves the clock on. What the watcher does at the very moment that it ends
// comes before the script's next step, and does not race it.
func advance(by time.Duration) {
	time.Sleep(by)
	synctest.Wait()
}

func (s *simulation) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *simulation) record(what string) {
	s.change(func() { s.log = append(s.log, fmt.Sprint(time.Since(s.began).Milliseconds(), " ", what)) })
}

func (s *simulation) tell(changes notify.Changes) {
	s.change(func() {
		s.pending = append(s.pending, changes)
		select {
		case s.ready <- struct{}{}:
		default:
		}
	})
}

func (s *simulation) save(path string) { s.tell(notify.Changes{Paths: []string{path}}) }

func (s *simulation) withCommand() { s.state.hasCommand, s.state.need = true, afterSync }

func (s *simulation) withServer() {
	s.withCommand()
	s.state.isServer, s.commandLength = true, time.Hour
}

func (s *simulation) prepareCommand(ctx context.Context) (func() error, bool) {
	s.record("command")
	return func() error {
		err := work.Pause(ctx, s.commandLength)
		if err != nil && s.onStop != nil {
			s.onStop()
		}
		return err
	}, true
}

func (s *simulation) warn(w report.Warning)                  { s.record("warning of " + w.Path) }
func (s *simulation) startPruning(context.Context)           { s.prunings.Add(1) }
func (s *simulation) warnOfPolling(error)                    {}
func (s *simulation) track(context.Context) (tracker, error) { return s, nil }
func (s *simulation) rootsFingerprint() record.Hash          { return 0 }
func (s *simulation) destFingerprint() (record.Hash, bool)   { return 0, false }
func (s *simulation) Ready() <-chan struct{}                 { return s.ready }
func (s *simulation) CatchUp(context.Context)                {}
func (s *simulation) Close()                                 {}

func (s *simulation) Take() (all notify.Changes) {
	s.change(func() {
		select {
		case <-s.ready:
		default:
		}
		for _, changes := range s.pending {
			all.Paths = append(all.Paths, changes.Paths...)
			all.NeedsFull = all.NeedsFull || changes.NeedsFull
		}
		s.pending = nil
	})
	return all
}

func (s *simulation) next(ends *[]outcome, usual outcome) outcome {
	s.change(func() {
		if len(*ends) > 0 {
			usual, *ends = (*ends)[0], (*ends)[1:]
		}
	})
	return usual
}

func (s *simulation) quick(_ context.Context, request quickRequest) outcome {
	s.record("quick")
	return s.next(&s.quickEnds, outcome{changed: true, cause: request.paths[0]})
}

func (s *simulation) full(ctx context.Context, request fullRequest) outcome {
	s.record(map[bool]string{false: "full", true: "routine"}[request.isRoutine])
	if work.Pause(ctx, s.passLength) != nil {
		s.record("cancelled")
		return outcome{status: cancelled}
	}
	var planned *report.Result
	s.change(func() { planned = s.largeDeletion })
	if planned == nil {
		return s.next(&s.fullEnds, outcome{})
	}
	if !request.mayDeleteMany(*planned) {
		return outcome{status: putOff}
	}
	s.record("deletion")
	s.setLargeDeletion(nil)
	return outcome{changed: true}
}

func (s *simulation) setLargeDeletion(planned *report.Result) {
	s.change(func() { s.largeDeletion = planned })
}

// keep drops the lines of the log that are of other kinds.
func (s *simulation) keep(kind string) {
	s.change(func() {
		s.log = slices.DeleteFunc(s.log, func(line string) bool { return !strings.Contains(line, kind) })
	})
}

func TestAnIdleWatcherRunsNothing(t *testing.T) {
	simulate(t, (*simulation).withCommand, func(*simulation) { advance(time.Hour) })
}

func TestTheCommandDoesNotWaitForARoutinePass(t *testing.T) {
	simulate(t, nil, func(s *simulation) {
		s.save("f")
		advance(time.Minute)
	}, "25 quick", "175 routine")

	simulate(t, (*simulation).withCommand, func(s *simulation) {
		s.save("f")
		advance(time.Second)
		s.save("f")
		advance(time.Minute)
		s.keep("command")
	}, "175 command", "1175 command")
}

func TestRoutinePassesTakeATenthOfTheTime(t *testing.T) {
	simulate(t, nil, func(s *simulation) {
		for range 3 {
			s.save("f")
			advance(time.Second)
		}
		advance(time.Minute)
	}, "25 quick", "175 routine", "1025 quick", "2025 quick", "5675 routine")
}

func TestASaveCancelsARoutinePassWhichThenRunsAgain(t *testing.T) {
	simulate(t, nil, func(s *simulation) {
		s.save("f")
		advance(275 * ms)
		s.save("g")
		advance(time.Minute)
	}, "25 quick", "175 routine", "275 cancelled", "300 quick", "1275 routine")
}

func TestSavesCannotCancelRoutinePassesForEver(t *testing.T) {
	simulate(t, nil, func(s *simulation) {
		for range 250 {
			s.save("f")
			advance(310 * ms)
		}
		s.keep("full")
	}, "60315 full")
}

func TestACommandThatIsDueCancelsARoutinePass(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.withCommand()
		s.commandLength = 5600 * ms
	}, func(s *simulation) {
		for range 2 {
			s.save("f")
			advance(time.Second)
		}
		advance(time.Minute)
		s.keep("command")
	}, "175 command", "5775 command") // A routine pass has begun at 5675.
}

func TestWhatAQuickPassCannotDoHoldsTheCommandForAFullOne(t *testing.T) {
	many := make([]string, maxDirtyPaths+1)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	for name, c := range map[string]struct {
		changes   notify.Changes
		quickEnds status
	}{
		"something left to delete": {notify.Changes{Paths: []string{"f"}}, incomplete},
		"a failure":                {notify.Changes{Paths: []string{"f"}}, failed},
		"a refusal":                {notify.Changes{Paths: []string{"f"}}, refused},
		"more than was named":      {notify.Changes{Paths: []string{"f"}, NeedsFull: true}, succeeded},
		"too many paths":           {notify.Changes{Paths: many}, succeeded},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *simulation) {
				s.withCommand()
				s.quickEnds = []outcome{{status: c.quickEnds, changed: true}}
			}, func(s *simulation) {
				s.tell(c.changes)
				advance(time.Minute)
			}, "25 quick", "175 full", "675 command")
		})
	}
}

func TestAShortPassIsNeverPutOff(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.withCommand()
		s.passLength = 5 * ms
	}, func(s *simulation) {
		s.save("f")
		advance(time.Minute)
	}, "25 quick", "175 full", "180 command")
}

func TestARefusalStopsQuickPassesUntilAFullOnePasses(t *testing.T) {
	simulate(t, nil, func(s *simulation) {
		s.change(func() { s.fullEnds = []outcome{{status: refused}} })
		s.tell(notify.Changes{NeedsFull: true})
		advance(700 * ms)
		s.save("f")
		advance(1300 * ms)
		s.save("f")
		advance(time.Second)
	}, "175 full", "875 full", "2025 quick")
}

func TestAFailedPassIsRetriedAndHoldsTheCommand(t *testing.T) {
	simulate(t, (*simulation).withCommand, func(s *simulation) {
		s.change(func() { s.fullEnds = []outcome{{status: failed, changed: true}, {status: failed}} })
		s.tell(notify.Changes{NeedsFull: true})
		advance(time.Minute)
	}, "175 full", "925 full", "1925 full", "2425 command")
}

func TestARestartWaitsForQuietWithoutACeiling(t *testing.T) {
	simulate(t, (*simulation).withServer, func(s *simulation) {
		for i := range 20 {
			s.save(string(rune('a' + i)))
			advance(250 * ms)
		}
		advance(time.Minute)
		s.keep("command")
	}, "5050 command")
}

func TestARestartWaitsForAPassThatHasWorkToDo(t *testing.T) {
	simulate(t, (*simulation).withServer, func(s *simulation) {
		s.tell(notify.Changes{Paths: []string{"f"}, NeedsFull: true})
		advance(time.Minute)
	}, "25 quick", "175 full", "675 command")
}

func TestAPolledRestartWaitsForAPassThatFindsQuiet(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.withServer()
		s.state.poll, s.state.usesEvents = 10*time.Second, false
	}, func(s *simulation) {
		s.change(func() { s.fullEnds = []outcome{{changed: true}} })
		advance(5 * time.Second)
	}, "500 full", "1300 full", "1800 command")
}

func TestPollingDoesNotBackOffWhileASourceIsMissing(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.state.poll, s.state.usesEvents, s.passLength = ms, false, 50*ms
		s.fullEnds = slices.Repeat([]outcome{{status: refused, lacksSource: true}}, 100)
	}, func(*simulation) { advance(time.Second) }, "200 full", "500 full", "800 full")
}

// awaitStart returns as soon as the command has started once more.
func (s *simulation) awaitStart() {
	starts := func() (n int) {
		s.change(func() { n = strings.Count(strings.Join(s.log, ""), "command") })
		return n
	}
	for before := starts(); starts() == before; {
		advance(5 * ms)
	}
}

func TestAFileThatKeepsRestartingTheServerIsNamedOnce(t *testing.T) {
	for delay, want := range map[time.Duration]string{50 * ms: "3775", 20 * time.Second: "186730"} {
		simulate(t, (*simulation).withServer, func(s *simulation) {
			for i := range 20 {
				advance(delay)
				s.save(fmt.Sprint("log-", i))
				s.awaitStart()
			}
			s.keep("warning")
		}, want+" warning of log-8")
	}
}

func TestSavesAtASteadyPaceAreNoLoop(t *testing.T) {
	for pause := 350 * ms; pause < 5*time.Second; pause += 50 * ms {
		simulate(t, (*simulation).withServer, func(s *simulation) {
			for range 30 {
				s.save("f")
				advance(pause)
			}
			s.keep("warning")
		})
	}
}

func TestALongBuildOfNumberedFilesIsNoLoop(t *testing.T) {
	simulate(t, (*simulation).withServer, func(s *simulation) {
		for i := range 100 {
			s.save(fmt.Sprint("chunk-", i))
			advance(100 * ms)
		}
		s.keep("warning")
	})
}

func TestAFileThatKeepsPuttingTheRestartOffIsNamedOnce(t *testing.T) {
	simulate(t, (*simulation).withServer, func(s *simulation) {
		for range 100 {
			s.save("log")
			advance(100 * ms)
		}
		s.keep("warning")
	}, "2425 warning of log")
}

func TestSavingOneFileAgainAndAgainIsNoLoop(t *testing.T) {
	simulate(t, (*simulation).withServer, func(s *simulation) {
		for _, seconds := range []time.Duration{3, 5, 2, 2, 9, 4, 6, 3} {
			s.save("f")
			advance(seconds * time.Second)
		}
		s.keep("warning")
	})
}

func TestEditorsFilesAreKnownByName(t *testing.T) {
	for _, name := range []string{
		"a.go~", ".a.go.swp", ".a.go.swo", ".a.go.swx", ".a.go.swpx", "a.swp", "4913", "#a.go#", ".#a.go", "a.go___jb_tmp___",
		".goutputstream-X1Y2Z3", ".a.go.kate-swp", ".subl3f2.tmp", "a.js.crswap", ".~lock.a.odt#", "~$a.docx",
	} {
		assert.True(t, editorFile.MatchString(name), name)
	}
	for _, name := range []string{"a.go", "movie.swf", ".swcrc", "app.sw.js", "49130", "#a", "a~b", "data.tmp", ".env"} {
		assert.False(t, editorFile.MatchString(name), name)
	}
}

func TestALargeDeletionWaitsForQuietAndHoldsTheCommand(t *testing.T) {
	simulate(t, (*simulation).withCommand, func(s *simulation) {
		s.setLargeDeletion(&report.Result{})
		s.tell(notify.Changes{NeedsFull: true})
		advance(time.Second)
		s.save("f")
		advance(time.Minute)
	}, "175 full", "1025 quick", "1175 full", "3000 full", "3500 deletion", "3500 command")
}

func TestALargeDeletionWaitsNoLongerThanItsCeiling(t *testing.T) {
	simulate(t, nil, func(s *simulation) {
		s.setLargeDeletion(&report.Result{})
		for range 60 {
			s.tell(notify.Changes{NeedsFull: true})
			advance(time.Second)
		}
		s.keep("deletion")
	}, "30675 deletion")
}

func TestAPolledDeletionWaitsUntilThePlanStopsChanging(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.state.poll, s.state.usesEvents, s.passLength = 710*ms, false, 0
	}, func(s *simulation) {
		for created := range 5 {
			s.setLargeDeletion(&report.Result{Deleted: 20, Created: created})
			advance(time.Second)
		}
		advance(time.Minute)
		s.keep("deletion")
	}, "6200 deletion")
}

func TestAServerIsStoppedForAFileInUse(t *testing.T) {
	fileInUse := outcome{status: failed, metFileInUse: true}
	for name, c := range map[string]struct {
		quickEnds, fullEnds []outcome
		want                string
	}{
		"met by a quick pass": {[]outcome{fileInUse}, nil, "25 quick, 300 stop, 300 full, 800 command"},
		"met by a full pass": {
			[]outcome{{status: incomplete}}, []outcome{fileInUse},
			"25 quick, 175 full, 675 stop, 675 full, 1175 command",
		},
		"but only once if another program holds it": {
			[]outcome{fileInUse}, []outcome{fileInUse, fileInUse},
			"25 quick, 300 stop, 300 full, 800 command, 1050 full, 2050 full",
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *simulation) {
				s.withServer()
				s.onStop = func() { s.record("stop") }
			}, func(s *simulation) {
				s.change(func() { s.quickEnds, s.fullEnds = c.quickEnds, c.fullEnds })
				s.save("server.exe")
				advance(time.Minute)
			}, c.want)
		})
	}
}

func TestASaveInterruptsAFullPassButNotForLong(t *testing.T) {
	simulate(t, nil, func(s *simulation) {
		s.tell(notify.Changes{NeedsFull: true})
		advance(250 * ms)
		s.save("f")
		advance(time.Minute)
	}, "175 full", "250 cancelled", "275 quick", "425 full")

	simulate(t, nil, func(s *simulation) {
		s.tell(notify.Changes{NeedsFull: true})
		for range 20 {
			advance(400 * ms)
			s.save("f")
		}
		s.keep("full")
	}, "175 full", "575 full", "975 full", "1375 full", "1775 full", "2175 full", "2575 full")
}

func TestTheTrashIsPrunedOnceTheSavesHaveStopped(t *testing.T) {
	simulate(t, nil, func(s *simulation) {
		for range 5 {
			s.save("f")
			advance(time.Second)
		}
		assert.Zero(t, s.prunings.Load())
		advance(time.Hour)
		assert.EqualValues(t, 1, s.prunings.Load())
		s.keep("nothing")
	})
}
