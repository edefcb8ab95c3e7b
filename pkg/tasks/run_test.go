package tasks_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
)

func TestOrder(t *testing.T) {
	file := newProject(t, nil,
		"top: {from: s, into: top, dependsOn: [right, left]}",
		"left: {from: s, into: left, dependsOn: base}",
		"alone: {from: s, into: alone}",
		"right: {from: s, into: right, dependsOn: [base, base]}",
		"base: {from: s, into: base}",
	).load()
	for _, c := range []struct{ names, want []string }{
		{nil, []string{"base", "right", "left", "top", "alone"}},
		{[]string{"alone", "left", "alone"}, []string{"alone", "base", "left"}},
		{[]string{"left", "top", "base"}, []string{"base", "left", "right", "top"}},
	} {
		ordered, err := file.Tasks(c.names...)
		require.NoError(t, err)
		var got []string
		for _, task := range ordered {
			got = append(got, task.Name)
		}
		assert.Equal(t, c.want, got)
	}
	err := file.Run(t.Context(), tasks.Options{Names: []string{"lefft"}})
	assert.ErrorIs(t, err, treesync.ErrInvalidSpec)
	assert.ErrorContains(t, err, `did you mean "left"?`)
}

func TestLoadRefuses(t *testing.T) {
	p := newProject(t, nil,
		"a: {from: s, into: a, dependsOn: b}",
		"b: {from: s, into: b, dependsOn: c}",
		"c: {from: s, into: c, dependsOn: b}")
	_, err := tasks.Load(p.Path("treesync.yaml"), nil)
	assert.ErrorIs(t, err, treesync.ErrInvalidSpec)
	assert.ErrorContains(t, err, `a cycle: "b" -> "c" -> "b"`)

	p.setTasks("a: {from: s, into: a, dependsOn: a}")
	_, err = tasks.Load(p.Path("treesync.yaml"), nil)
	assert.ErrorContains(t, err, `"a"`)

	_, err = tasks.Load(p.Path("none.yaml"), nil)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAFailureStopsTheRestAndNamesItsTask(t *testing.T) {
	p := newProject(t, tree{"s/f": "1"}, "a: {from: s, into: a}", "b: {from: nope, into: b}", "c: {from: s, into: c}")
	err := p.run()
	failed, ok := errors.AsType[*tasks.Error](err)
	require.True(t, ok)
	assert.Equal(t, "b", failed.Task)
	assert.ErrorIs(t, err, treesync.ErrSourceMissing)
	assert.True(t, p.exists("a/f"))
	assert.False(t, p.exists("c"))
}

func TestAdviceNamesKeysAndLeavesPathsAlone(t *testing.T) {
	p := newProject(t, tree{"s/notes --no-delete b": "$unknown", "o/old": ""}, "a: {from: s, into: o, expand: {a: b}}")
	assert.ErrorContains(t, p.run(), "notes --no-delete b")
	p.setTasks("a: {from: s, into: o, maxDelete: 0}")
	assert.ErrorContains(t, p.run(), "use maxDelete: 1")
}

func TestExplainNamesThePatternUnderFlatten(t *testing.T) {
	p := newProject(t, tree{"s/keep/a": "", "s/skip/deep/b": ""},
		"flat: {from: {path: s, flatten: true}, into: o, exclude: skip}",
		"next: {from: o, into: last}")
	var reasons []string
	err := p.load().Explain(t.Context(), "b", p.logging(tasks.Options{}), func(task string, e treesync.Explanation) {
		assert.Equal(t, "flat", task)
		reasons = e.Reasons
	})
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(reasons), `the exclude pattern "skip"`)
	assert.Len(t, p.logged(`next: note:`), 1)
}

func TestTheCommandFollowsTheResultAndHasTheVariables(t *testing.T) {
	line := "echo $version"
	if runtime.GOOS == "windows" {
		line = "echo %version%"
	}
	p := newProject(t, tree{"s/f": ""})
	p.Write(tree{"treesync.yaml": "vars: {version: dev}\ntasks:\n  a: {from: s, into: 'o-${version}', exec: '" + line + "'}\n"})
	file, err := tasks.Load(p.Path("treesync.yaml"), map[string]string{"version": "1.10"})
	require.NoError(t, err)
	var out bytes.Buffer
	options := tasks.Options{CacheDir: t.TempDir(), Stdout: &out, OnSync: func(string, treesync.Result, error) { out.WriteString("synced ") }}
	require.NoError(t, file.Run(t.Context(), options))
	require.NoError(t, file.Run(t.Context(), options))
	assert.Regexp(t, `^synced 1\.10\s+synced $`, out.String())
	assert.True(t, p.exists("o-1.10/f"))
}

func TestASingleRunStartsNoServer(t *testing.T) {
	p := newProject(t, tree{"s/f": ""}, "a: {from: s, into: o, exec: exit 7, restart: true}")
	require.NoError(t, p.run())
	assert.Len(t, p.logged("a: note: the command is a server"), 1)

	p.setTasks("a: {from: s, into: other, exec: exit 7}")
	var failed *treesync.ExecError
	assert.ErrorAs(t, p.run(), &failed)
}

func TestAVariableInAFileWithoutVarsIsALikelyMistake(t *testing.T) {
	p := newProject(t, tree{"s/f": ""}, "first: {from: s, into: first}", "a: {from: s, into: 'o-${version}'}")
	assert.ErrorIs(t, p.run(), treesync.ErrLikelyMistake)
	assert.False(t, p.exists("first"))
	require.NoError(t, p.run("first"))
	require.NoError(t, p.load().Run(t.Context(), tasks.Options{Force: true}))
	assert.True(t, p.exists("o-${version}/f"))

	p.setTasks("alone: {from: s, into: 'p-${version}'}")
	assert.ErrorIs(t, p.run(), treesync.ErrLikelyMistake)
}

func TestAnUnknownUserStopsOnlyItsTask(t *testing.T) {
	p := newProject(t, tree{"s/f": ""}, "dev: {from: s, into: o}", "deploy: {from: s, into: srv, chown: no-such-user}")
	require.NoError(t, p.run("dev"))
	assert.ErrorContains(t, p.run("deploy"), "deploy: bad chown")
	assert.False(t, p.exists("srv"))
}

func TestATaskMayOnlyDependOnOthers(t *testing.T) {
	p := newProject(t, tree{"s/f": ""},
		"last: {from: made, into: p, dependsOn: all}", "all: {dependsOn: [b, a]}",
		"a: {from: s, into: a, exec: mkdir made}", "b: {from: s, into: b}", "other: {from: s, into: other}")
	require.NoError(t, p.dryRun())
	assert.Len(t, p.logged(`may come from the command of the task "a"`), 1)
	p.log = nil
	require.NoError(t, p.run("all"))
	assert.Equal(t, []string{"b: synced", "a: synced"}, p.log)
}

func TestExplainIsNotRefusedForOutputThatIsOutOfDate(t *testing.T) {
	p := newProject(t, tree{"src/a": "", "src/conf": "1", "stage/conf": "1", "extra/conf": "2"},
		"stage: {from: src, into: stage, exclude: conf}", "pub: {from: [stage, extra], into: pub}")
	require.NoError(t, p.load().Explain(t.Context(), "conf", p.logging(tasks.Options{}), func(string, treesync.Explanation) {}))
	assert.Len(t, p.logged("pub: note: as things stand it would be refused"), 1)
}

func TestConfirm(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "a/old": "", "b/old": ""}, "a: {from: s, into: a}", "b: {from: s, into: b}")
	no := errors.New("no")
	options := tasks.Options{Confirm: func(task string, plan *treesync.Plan) error {
		assert.Len(t, slices.Collect(plan.Changes()), 2)
		if task == "b" {
			return no
		}
		p.Write(tree{"a/later": ""})
		return nil
	}}
	assert.ErrorIs(t, p.load().Run(t.Context(), options), no)
	p.Require("a", tree{"f": "", "later": ""})
	p.Require("b", tree{"old": ""})
	assert.ErrorIs(t, p.load().Watch(t.Context(), options), treesync.ErrInvalidSpec)

	options.Confirm = func(string, *treesync.Plan) error { panic("boom") }
	assert.PanicsWithValue(t, "boom", func() { _ = p.load().Run(t.Context(), options) })
	p.Require("a", tree{"f": "", "later": ""})
}

func TestAnErrorOfConfirmIsNoFailureOfTheSync(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "a/old": ""}, "a: {from: s, into: a}")
	noTerminal := &fs.PathError{Op: "open", Path: "/dev/tty", Err: fs.ErrNotExist}
	err := p.load().Run(t.Context(), tasks.Options{Confirm: func(string, *treesync.Plan) error { return noTerminal }})
	require.ErrorIs(t, err, noTerminal)
	_, isFailure := errors.AsType[*treesync.FailureError](err)
	assert.False(t, isFailure, "that would promise that copies were made")
}

func TestARelativeCacheStartsFromTheCurrentDirectory(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "here/": ""}, "a: {from: s, into: o}")
	t.Chdir(p.Path("here"))
	require.NoError(t, p.load().Run(t.Context(), tasks.Options{CacheDir: "cache"}))
	assert.NotEmpty(t, p.Read("here/cache"))
}

// manyTasks makes a project that is up to date. In the pattern for a task, %[1]d is its number.
func manyTasks(tb testing.TB, count int, pattern string) *tasks.File {
	dir, text := tb.TempDir(), "tasks:\n"
	for i := range count {
		source := filepath.Join(dir, "src", fmt.Sprint(i))
		require.NoError(tb, os.MkdirAll(source, 0o755))
		require.NoError(tb, os.WriteFile(filepath.Join(source, "f"), nil, 0o644))
		text += fmt.Sprintf("  t%[1]d: {from: src/%[1]d, "+pattern+"}\n", i)
	}
	text += "  outer: {from: src/0, into: out, preserve: '*/**'}\n"
	require.NoError(tb, os.WriteFile(filepath.Join(dir, "treesync.yaml"), []byte(text), 0o644))
	file, err := tasks.Load(filepath.Join(dir, "treesync.yaml"), nil)
	require.NoError(tb, err)
	require.NoError(tb, file.Run(tb.Context(), tasks.Options{}))
	return file
}

// Allocations stand in for time, which a test cannot measure.
func TestTheWorkFollowsTheNumberOfTasks(t *testing.T) {
	work := func(count int) float64 {
		file := manyTasks(t, count, "into: out/%[1]d, backupDir: out/old/%[1]d")
		return testing.AllocsPerRun(1, func() { require.NoError(t, file.Run(t.Context(), tasks.Options{})) })
	}
	assert.Less(t, work(60), 11*work(6))
}

func TestTheWorkOfTasksThatChangeFollowsTheirNumber(t *testing.T) {
	for name, task := range map[string]string{
		"chained":          "{from: d%[2]d, into: d%[1]d}",
		"chained by parts": "{from: {path: d%[2]d/sub, into: sub}, into: d%[1]d, dependsOn: t%[2]d}",
		"with commands":    "{from: d0, into: d%[1]d, dependsOn: t%[2]d, exec: exit 0}",
	} {
		t.Run(name, func(t *testing.T) {
			work := func(count int) uint64 {
				lines := []string{"t0: {from: s, into: d0}"}
				for i := 1; i < count; i++ {
					lines = append(lines, fmt.Sprintf("t%[1]d: "+task, i, i-1))
				}
				p := newProject(t, tree{"s/sub/f": "", "s/sub/old": ""}, lines...)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				require.NoError(t, p.dryRun())
				require.NoError(t, p.run())
				p.Remove("s/sub/old")
				require.NoError(t, p.run())
				runtime.ReadMemStats(&after)
				return after.Mallocs - before.Mallocs
			}
			assert.Less(t, work(50), 13*work(5))
		})
	}
}

func BenchmarkNothingToDo(b *testing.B) {
	for _, count := range []int{20, 200} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			file := manyTasks(b, count, "into: out/%[1]d")
			for b.Loop() {
				require.NoError(b, file.Run(b.Context(), tasks.Options{}))
			}
		})
	}
}

func TestPathsStartFromTheFileAfterTheProgramHasMoved(t *testing.T) {
	p := newProject(t, tree{"s/a": "a", "other/s/b": "b", "other/d/precious": ""}, "a: {from: s, into: d}")
	t.Chdir(p.Root)
	file, err := tasks.Load("treesync.yaml", nil)
	require.NoError(t, err)
	t.Chdir(p.Path("other"))
	require.NoError(t, file.Run(t.Context(), tasks.Options{}))
	p.Require("d", tree{"a": "a"})
	p.Require("other/d", tree{"precious": ""})
}
