package tasks_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

type tree = treetest.Tree

const (
	link = treetest.LinkTo
	// patience is only ever used up by a test that fails.
	patience = 30 * time.Second
)

// linger, as its argument, makes this program a command that runs until it is stopped.
const linger = "linger"

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, linger) {
		time.Sleep(2 * patience)
		return
	}
	goleak.VerifyTestMain(m)
}

// project is a scratch folder with a task file, and a log of what the tasks report.
type project struct {
	*treetest.Sandbox
	t *testing.T

	mu  sync.Mutex
	log []string
}

// newProject takes each task as one line of YAML.
func newProject(t *testing.T, files tree, taskLines ...string) *project {
	for _, content := range files {
		if strings.HasPrefix(content, link) {
			treetest.NeedLinks(t)
		}
	}
	p := &project{Sandbox: treetest.New(t, treetest.Native), t: t}
	p.Write(files)
	p.setTasks(taskLines...)
	return p
}

func (p *project) setTasks(lines ...string) {
	p.Write(tree{"treesync.yaml": "tasks:\n  " + strings.Join(lines, "\n  ") + "\n"})
}

func (p *project) load() *tasks.File {
	file, err := tasks.Load(p.Path("treesync.yaml"), nil)
	require.NoError(p.t, err)
	return file
}

func (p *project) logf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = append(p.log, fmt.Sprintf(format, args...))
}

// logged returns the lines of the log that hold a text.
func (p *project) logged(text string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.log), func(line string) bool { return !strings.Contains(line, text) })
}

func (p *project) logging(options tasks.Options) tasks.Options {
	options.OnWarning = func(task string, w treesync.Warning) { p.logf("%s: %s: %s", task, w.Kind, w.Message) }
	options.OnSync = func(task string, _ treesync.Result, err error) {
		if err != nil {
			p.logf("%s: error: %v", task, err)
			return
		}
		p.logf("%s: synced", task)
	}
	options.OnWatching = func() { p.logf("watching") }
	options.OnReload = func(err error) { p.logf("reloaded: %v", err) }
	return options
}

func (p *project) run(names ...string) error {
	return p.load().Run(p.t.Context(), p.logging(tasks.Options{Names: names}))
}

func (p *project) dryRun() error {
	return p.load().Run(p.t.Context(), p.logging(tasks.Options{DryRun: true}))
}

// mustRefuse requires the same refusal of a dry run, a run and a watch, with nothing changed.
func (p *project) mustRefuse(text string) {
	p.t.Helper()
	before := p.Fingerprint(".")
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	for _, err := range []error{p.dryRun(), p.run(), p.load().Watch(ctx, tasks.Options{})} {
		require.ErrorIs(p.t, err, treesync.ErrOverlap)
		require.ErrorContains(p.t, err, text)
	}
	require.Equal(p.t, before, p.Fingerprint("."))
}

// watch returns once all tasks are watched. They are stopped when the test ends.
func (p *project) watch(options tasks.Options) {
	p.t.Helper()
	file, options := p.load(), p.logging(options)
	options.Debounce = time.Millisecond
	var running sync.WaitGroup
	running.Go(func() { p.logf("watch ended: %v", file.Watch(p.t.Context(), options)) })
	p.t.Cleanup(func() {
		running.Wait()
		require.Equal(p.t, []string{"watch ended: <nil>"}, p.logged("watch ended"))
	})
	p.awaitLogged("watching")
}

func (p *project) await(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("never happened: %s\n%s", what, strings.Join(p.logged(""), "\n"))
		}
	}
}

func (p *project) awaitLogged(text string) {
	p.t.Helper()
	p.await(text, func() bool { return len(p.logged(text)) > 0 })
}

func (p *project) exists(path string) bool {
	_, err := os.Lstat(p.Path(path))
	return err == nil
}

func (p *project) awaitFile(path string) {
	p.t.Helper()
	p.await(path, func() bool { return p.exists(path) })
}

// sweep has the task that syncs from into into go through a whole pass that deletes.
func (p *project) sweep(from, into string) {
	p.t.Helper()
	p.Write(tree{from + "/marker": ""})
	p.awaitFile(into + "/marker")
	p.Remove(from + "/marker")
	p.await("the marker's deletion", func() bool { return !p.exists(into + "/marker") })
}
