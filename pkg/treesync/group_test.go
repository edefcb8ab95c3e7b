package treesync_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func taskIn(box *treetest.Sandbox, name, from, into string, dependsOn ...string) treesync.Task {
	spec := box.Spec()
	spec.From, spec.Into = []treesync.Source{{Path: from}}, into
	return treesync.Task{Name: name, Spec: spec, DependsOn: dependsOn}
}

func TestAGroupRefusesBadNames(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	for message, tasks := range map[string][]treesync.Task{
		`two tasks are named "a"`: {taskIn(box, "a", "src", "x"), taskIn(box, "a", "src", "y")},
		`no task is named "b"`:    {taskIn(box, "a", "src", "x", "b")},
		`"a" -> "b" -> "a"`:       {taskIn(box, "a", "src", "x", "b"), taskIn(box, "b", "src", "y", "a")},
		"a: there is no source":   {{Name: "a"}},
	} {
		err := treesync.Group{Tasks: tasks}.Run(t.Context(), treesync.GroupOptions{})
		assert.ErrorIs(t, err, treesync.ErrInvalidSpec)
		assert.ErrorContains(t, err, message)
	}
}

func TestAGroupKeepsWhatEachSpecSays(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a": "a"})
	var log []string
	looks, writes := taskIn(box, "looks", "src", "x"), taskIn(box, "writes", "src", "y")
	looks.Spec.DryRun = true
	writes.Spec.OnChange = func(treesync.Change) { log = append(log, "own") }
	require.NoError(t, treesync.Group{Tasks: []treesync.Task{looks, writes}}.Run(t.Context(), treesync.GroupOptions{
		OnChange: func(task string, _ treesync.Change) { log = append(log, task) },
	}))
	assert.Equal(t, []string{"looks", "own", "writes"}, log)
	assert.Nil(t, box.Read("x"))
	box.Require("y", tree{"a": "a"})
}

func TestTasksOnTwoFilesystemsDoNotOverlap(t *testing.T) {
	var tasks []treesync.Task
	for _, name := range []string{"a", "b"} {
		spec := treesync.Spec{From: []treesync.Source{{Path: "src"}}, Into: "dst", Filesystem: inMemory("src/"+name, "dst/old")}
		tasks = append(tasks, treesync.Task{Name: name, Spec: spec})
	}
	require.NoError(t, treesync.Group{Tasks: tasks}.Run(t.Context(), treesync.GroupOptions{}))
}

func TestAWatchedGroupTakesUpdates(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a": "a"})
	first := taskIn(box, "first", "src", "x")
	unreadable := errors.New("unreadable")
	updates := make(chan treesync.GroupUpdate, 1)
	updates <- treesync.GroupUpdate{Err: unreadable}
	next := [][]treesync.Task{{first, taskIn(box, "second", "missing", "y")}, {first, taskIn(box, "second", "x", "y")}}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var outcomes []error
	require.NoError(t, treesync.Group{Tasks: []treesync.Task{first}, Updates: updates}.Watch(ctx, treesync.GroupOptions{
		OnReload: func(err error) {
			outcomes = append(outcomes, err)
			if len(next) > 0 {
				updates <- treesync.GroupUpdate{Tasks: next[0]}
				next = next[1:]
			}
		},
		OnSync: func(task string, _ treesync.Result, _ error) {
			if task == "second" {
				stop()
			}
		},
	}))
	require.Len(t, outcomes, 3)
	assert.ErrorIs(t, outcomes[0], unreadable)
	assert.ErrorIs(t, outcomes[1], treesync.ErrSourceMissing)
	assert.NoError(t, outcomes[2])
	box.Require("y", tree{"a": "a"})
}

func TestAWatchBehindALockIsNotYetWatching(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a": "a", "dst/": ""})
	holder, err := treesync.Prepare(t.Context(), box.Spec())
	require.NoError(t, err)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var log []string
	require.NoError(t, treesync.Group{Tasks: []treesync.Task{{Spec: box.Spec()}}}.Watch(ctx, treesync.GroupOptions{
		Wait: true,
		OnWarning: func(_ string, warning treesync.Warning) {
			log = append(log, string(warning.Kind))
			assert.NoError(t, holder.Close())
		},
		OnSync: func(string, treesync.Result, error) { log = append(log, "synced") },
		OnWatching: func() {
			log = append(log, "watching")
			stop()
		},
	}))
	assert.Equal(t, []string{"waiting", "synced", "watching"}, log)
}

func TestAWatchSaysWhenItWaitsAndWhenItIsReady(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	require.NoError(t, treesync.Watch(ctx, box.Spec(), treesync.WatchOptions{
		Wait:      true,
		OnWaiting: func() { box.Write(tree{"src/a": ""}) },
		OnReady:   stop,
	}))
	box.Require("dst", tree{"a": ""})
}
