package work

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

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
	Run(t.Context(), 3, func(w *Worker) { descend(w, 4) })
	require.EqualValues(t, 1+5+25+125+625, leaves.Load())
	workers := 0
	for range everUsed.Range {
		workers++
	}
	require.Equal(t, 3, workers)
}

func TestALongTaskHoldsNoOtherUp(t *testing.T) {
	others := make(chan int, 9)
	Run(t.Context(), 2, func(w *Worker) {
		w.Each(10, func(_ *Worker, i int) {
			for i == 0 && len(others) < cap(others) {
				runtime.Gosched()
			}
			if i > 0 {
				others <- i
			}
		})
	})
	require.Len(t, others, 9)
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
	wanted := DefaultJobs() + 8
	var waiting sync.WaitGroup
	waiting.Add(wanted)
	var met atomic.Int64
	Run(t.Context(), 0, func(w *Worker) {
		w.Each(wanted, func(*Worker, int) {
			waiting.Done()
			waiting.Wait() // No task ends until each has a worker.
			met.Add(1)
		})
	})
	require.EqualValues(t, wanted, met.Load())
}

func TestThePoolGrowsOnlyForIdleCoresAndWaitingTasks(t *testing.T) {
	p := &pool{ctx: t.Context()}
	p.add(2, minHandles)
	require.Zero(t, p.grow(0.1, 100), "no task waits")

	p.open = []*loop{{n: 1, task: func(*Worker, int) {}}}
	require.Zero(t, p.grow(0.95, 100), "the cores are busy")
	require.Equal(t, 3, p.grow(0, 3))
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
