package work

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNestedLoopsRunEachTaskOnceWithToolsOfItsOwn(t *testing.T) {
	var leaves atomic.Int64
	var inUse, everUsed sync.Map
	var descend func(w *Worker, depth int)
	descend = func(w *Worker, depth int) {
		if depth > 0 {
			w.Each(5, func(w *Worker, _ int) { descend(w, depth-1) })
		}
		_, shared := inUse.LoadOrStore(w.Tools, true)
		assert.False(t, shared)
		everUsed.Store(w.Tools, true)
		runtime.Gosched()
		inUse.Delete(w.Tools)
		leaves.Add(1)
	}
	Run(t.Context(), 3, func(w *Worker) {
		require.True(t, meet(t, w, 3))
		descend(w, 4)
	})
	require.EqualValues(t, 1+5+25+125+625, leaves.Load())
	workers := 0
	for range everUsed.Range {
		workers++
	}
	require.LessOrEqual(t, workers, 3)
}

// patience bounds a wait, so that a pool which never lets it end fails its test.
func patience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// meet reports whether so many tasks come to run at once.
func meet(t *testing.T, w *Worker, tasks int) bool {
	waiting := patience(t)
	all := make(chan struct{})
	var arrived, met atomic.Int64
	w.Each(tasks, func(*Worker, int) {
		if arrived.Add(1) == int64(tasks) {
			close(all)
		}
		select {
		case <-all:
			met.Add(1)
		case <-waiting.Done():
		}
	})
	return met.Load() == int64(tasks)
}

func TestALongTaskHoldsNoOtherUp(t *testing.T) {
	waiting := patience(t)
	var others atomic.Int64
	Run(t.Context(), 2, func(w *Worker) {
		w.Each(10, func(_ *Worker, i int) {
			if i > 0 {
				others.Add(1)
				return
			}
			for others.Load() < 9 && waiting.Err() == nil {
				runtime.Gosched()
			}
			assert.EqualValues(t, 9, others.Load())
		})
	})
}

func TestTasksStopWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var ran atomic.Int64
	Run(ctx, 4, func(w *Worker) {
		w.Each(1000, func(*Worker, int) {
			cancel()
			ran.Add(1)
		})
	})
	require.LessOrEqual(t, ran.Load(), int64(4))
}

func TestThePoolGrowsWhileItsWorkersWait(t *testing.T) {
	Run(t.Context(), 0, func(w *Worker) { require.True(t, meet(t, w, DefaultJobs()+8)) })
}

func TestThePoolGrowsOnlyForIdleCoresAndWaitingTasks(t *testing.T) {
	p := &pool{ctx: t.Context(), allowed: budget{extraWorkers: 3}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(2, minHandles)
	p.grow(0.1)
	require.Len(t, p.all, 2, "no task waits")

	p.open = []*loop{{n: 1, task: func(*Worker, int) {}}}
	p.grow(0.95)
	require.Len(t, p.all, 2, "the cores are busy")
	p.grow(0)
	require.Len(t, p.all, 5, "the budget allows three more")
}

func TestWorkersLeaveHalfTheDescriptors(t *testing.T) {
	for _, limit := range []int{32, 64, 256, 1024, 1 << 20} {
		for _, jobs := range []int{0, 1, 4, 64, 1000} {
			b := allot(jobs, limit)
			used := b.workers*descriptorsOf(b.handles) + b.extraWorkers*descriptorsOf(extraHandles)
			assert.LessOrEqual(t, used, limit/2, "%d jobs, limit %d", jobs, limit)
			assert.GreaterOrEqual(t, b.handles, minHandles)
			if jobs > 0 {
				assert.LessOrEqual(t, b.workers+b.extraWorkers, jobs, "jobs is a bound")
			}
		}
	}
}
