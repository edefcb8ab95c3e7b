package treesync

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/plan"
)

const progressInterval = 100 * time.Millisecond

// progress is the counters that the workers raise and a ticker reads.
type progress struct {
	seen   atomic.Int64
	totals atomic.Pointer[Progress] // nil while planning
	done   apply.Progress
}

func (p *progress) planned(made *plan.Plan) {
	entries, bytes := made.Count(plan.Visible)
	p.totals.Store(&Progress{TotalFiles: int64(entries), TotalBytes: bytes})
}

func (p *progress) snapshot() Progress {
	totals := p.totals.Load()
	if totals == nil {
		return Progress{Planning: true, Files: p.seen.Load()}
	}
	now := *totals
	now.Files, now.Bytes = p.done.Entries.Load(), p.done.Bytes.Load()
	now.TotalBytes = max(now.TotalBytes, now.Bytes) // A file may have grown.
	return now
}

// startProgress reports until stop is first called, and once more then.
func (r *run) startProgress() (stop func()) {
	if r.spec.OnProgress == nil || r.focus != nil {
		return func() {}
	}
	began := time.Now()
	tell := func(done bool) {
		now := r.progress.snapshot()
		now.Elapsed, now.Done = time.Since(began), done
		notify(r.job, r.spec.OnProgress, now)
	}
	stopping := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				tell(false)
			case <-stopping:
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopping)
		ticking.Wait()
		tell(true)
	})
}
