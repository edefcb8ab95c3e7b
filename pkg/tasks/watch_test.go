package tasks_test

import (
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
)

const (
	sweeper = "a: {from: s, into: o, preserve: '**/g'}"
	sharer  = "b: {from: t, into: o, delete: false}"
)

func TestNewOutputOfAnotherStaysWithOneMessage(t *testing.T) {
	for name, c := range map[string]struct{ other, into string }{
		"shared": {sharer, "o"},
		"nested": {"b: {from: t, into: o/d}", "o/d"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, tree{"s/f": "", "t/g": ""}, sweeper, c.other)
			p.watch(tasks.Options{})
			p.Write(tree{"new/1": "", "new/2": ""})
			p.Rename("new", "t/new")
			p.awaitFile(c.into + "/new/1")
			p.awaitFile(c.into + "/new/2")
			p.sweep("s", "o")
			p.sweep("s", "o")
			p.Require(c.into+"/new", tree{"1": "", "2": ""})
			assert.Len(t, p.logged(`it is output of the task "b"`), 1)
		})
	}
}

func TestOutputIsGuardedAfterAReload(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "t/g": ""}, sweeper)
	p.watch(tasks.Options{})
	p.setTasks(sweeper, sharer)
	p.awaitFile("o/g")
	p.Write(tree{"t/new": ""})
	p.awaitFile("o/new")
	p.sweep("s", "o")
	assert.True(t, p.exists("o/new"))
	p.awaitLogged(`if it is to stay, preserve 'new'`)

	// It stays while a build has removed the source, and goes once it is no longer given.
	p.Rename("t", "away")
	p.sweep("s", "o")
	assert.True(t, p.exists("o/new"))
	p.Remove("away/new")
	p.Rename("away", "t")
	p.sweep("s", "o")
	p.await("the stale file's deletion", func() bool { return !p.exists("o/new") })
}

func TestATaskThatIsNotWatchedIsGuardedAfterAReload(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "s/part/x": ""}, sweeper)
	p.watch(tasks.Options{Names: []string{"a"}})
	p.setTasks(sweeper, "b: {from: o/part, into: p}")
	p.awaitLogged("reloaded: <nil>")
	p.Rename("s/part", "away")
	p.sweep("s", "o")
	p.Require("o/part", tree{"x": ""})
	assert.False(t, p.exists("p"))
}

func TestAChainedTasksSourceStays(t *testing.T) {
	p := newProject(t, tree{"s/part/x": "", "s/f": ""},
		"one: {from: s, into: first}", "two: {from: first, into: second}", "three: {from: second/part, into: last}")
	p.watch(tasks.Options{})
	p.sweep("s/part", "last")

	p.Rename("s/part", "away")
	p.awaitLogged(`it is a source of the task "three"`)
	p.sweep("s", "second")
	p.Require("second/part", tree{"x": ""})
	assert.Len(t, p.logged("left"), 1)
}

func TestABadEditKeepsTheOldTasks(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "t/h": ""}, sweeper)
	p.watch(tasks.Options{})
	for _, c := range []struct{ task, refusal string }{
		{"b: {form: t}", `"form"`},
		{sharer, `the task "a" would delete the output of the task "b"`},
		{"b: {from: t, into: p, dependsOn: c}\n  c: {from: t, into: q, dependsOn: b}", "cycle"},
		{"b: {from: later, into: p}", "does not exist"},
	} {
		p.setTasks(sweeper, c.task)
		p.awaitLogged(c.refusal)
		p.sweep("s", "o")
		assert.Len(t, p.logged(c.refusal), 1)
	}
	assert.Empty(t, p.logged("reloaded: <nil>"))

	// The last edit is taken up once its source is there.
	p.Rename("t", "later")
	p.awaitFile("p/h")
}

func TestAWaitingTaskHoldsUpOnlyItsDependants(t *testing.T) {
	p := newProject(t, tree{"t/g": ""},
		"a: {from: s, into: o}",
		"reader: {from: o, into: read}",
		"dependant: {from: t, into: after, dependsOn: a}",
		"free: {from: t, into: free}")
	p.watch(tasks.Options{Wait: true})
	p.sweep("t", "free")
	assert.False(t, p.exists("after"))
	p.Write(tree{"s/f": ""})
	p.awaitFile("read/f")
	p.awaitFile("after/g")
}

func TestAWatchWaitsForWhatIsStillToBeMade(t *testing.T) {
	t.Run("by a command", func(t *testing.T) {
		p := newProject(t, tree{"s/f": ""}, "a: {from: s, into: o, exec: exit 0}", "b: {from: made, into: p, dependsOn: a}")
		p.watch(tasks.Options{})
		p.Write(tree{"made/f": ""})
		p.awaitFile("p/f")
	})
	t.Run("in a dry run", func(t *testing.T) {
		p := newProject(t, tree{"s/f": ""}, "a: {from: s, into: o}", "b: {from: o, into: p}")
		p.watch(tasks.Options{DryRun: true})
		assert.False(t, p.exists("o"))
	})
}

func TestCallbacksTakeTurnsAndAPanicReachesTheCaller(t *testing.T) {
	p := newProject(t, tree{"s/f": ""}, "a: {from: s, into: a}", "b: {from: s, into: b}", "c: {from: s, into: c}")
	var busy atomic.Bool
	passes := 0
	options := tasks.Options{OnSync: func(string, treesync.Result, error) {
		assert.False(t, busy.Swap(true))
		defer busy.Store(false)
		passes++
		if passes == 12 {
			panic("boom")
		}
		p.Write(tree{"s/f": string(make([]byte, passes))})
	}}
	assert.PanicsWithValue(t, "boom", func() { _ = p.load().Watch(t.Context(), options) })
}

func TestADependantWaitsUntilTheCommandHasSucceeded(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "t/g": ""},
		"a: {from: s, into: o, exec: cd ready}",
		"dependant: {from: t, into: after, dependsOn: a}",
		"free: {from: t, into: free}")
	p.watch(tasks.Options{})
	p.sweep("t", "free")
	assert.False(t, p.exists("after"))
	assert.Len(t, p.logged("wait until its command has succeeded"), 1)
	p.Write(tree{"ready/": "", "s/new": ""})
	p.awaitFile("after/g")
}

func TestACommandThatAReloadCutsShortRunsAgain(t *testing.T) {
	program, err := os.Executable()
	require.NoError(t, err)
	a := `a: {from: s, into: o, exec: 'mkdir began && "` + program + `" ` + linger + `'}`
	p := newProject(t, tree{"s/f": ""}, a)
	p.watch(tasks.Options{})
	p.awaitFile("began")
	p.Remove("began")
	p.setTasks(a, "b: {from: s, into: p}")
	p.awaitFile("began")
}

func TestAnEditThatMovesAFileBetweenChainedTasksIsReloaded(t *testing.T) {
	p := newProject(t, tree{"src/a": "", "src/conf": "1", "extra/conf": "2"}, "stage: {from: src, into: stage}", "pub: {from: stage, into: pub}")
	require.NoError(t, p.run())
	p.watch(tasks.Options{})
	p.setTasks("stage: {from: src, into: stage, exclude: conf}", "pub: {from: [stage, extra], into: pub}")
	p.await("the other conf", func() bool {
		content, _ := os.ReadFile(p.Path("pub/conf"))
		return string(content) == "2"
	})
}

func TestAReloadRestartsOnlyAServerWhoseTaskHasChanged(t *testing.T) {
	program, err := os.Executable()
	require.NoError(t, err)
	server := func(name, more string) string {
		return fmt.Sprintf(`%[1]s: {from: s, into: %[1]s, restart: true, exec: 'mkdir %[1]s-began && "%s" %s'%s}`, name, program, linger, more)
	}
	p := newProject(t, tree{"s/f": ""}, server("same", ""), server("edited", ""))
	p.watch(tasks.Options{})
	for _, began := range []string{"same-began", "edited-began"} {
		p.awaitFile(began)
		p.Remove(began)
	}
	p.setTasks(server("same", ""), server("edited", ", times: false"))
	p.awaitFile("edited-began")
	assert.Len(t, p.logged("same: synced"), 1, "a new watcher would have had a first pass before the later task")
	assert.False(t, p.exists("same-began"))

	p.Write(tree{"s/new": ""})
	p.awaitFile("same/new")
}

func TestAReloadDoesNotRepeatTheCommandOfATaskThatIsDone(t *testing.T) {
	const a = "a: {from: s, into: o, exec: mkdir ran}"
	p := newProject(t, tree{"s/f": "", "empty/": ""}, a, "b: {from: s, into: b, dependsOn: a}")
	p.watch(tasks.Options{CacheDir: t.TempDir()})
	p.awaitFile("b/f")
	p.Remove("ran")
	p.setTasks(a, "c: {from: s, into: c, dependsOn: a}", "new: {from: empty, into: d}")
	p.awaitFile("c/f")
	assert.False(t, p.exists("ran"))
}
