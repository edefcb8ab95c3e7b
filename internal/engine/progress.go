package engine

import (
	"time"

	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

const progressInterval = 100 * time.Millisecond

// progress is the counters that the workers raise and a ticker reads.
type progress struct {
	// report is nil if nobody asks, and after the last report.
	report             func(report.Progress)
	planning, applying plan.Progress
	// totals is nil while planning.
	totals *report.Progress
	// elapsed leaves out the time for which a plan waited to be applied.
	elapsed time.Duration
}

func (p *progress) planned(made *plan.Plan) {
	if p.report != nil {
		entries, bytes := made.Count(plan.Visible)
		p.totals = &report.Progress{TotalFiles: int64(entries), TotalBytes: bytes}
	}
}

func (p *progress) snapshot(elapsed time.Duration) report.Progress {
	if p.totals == nil {
		return report.Progress{Planning: true, Files: p.planning.Entries.Load(), Bytes: p.planning.Bytes.Load(), Elapsed: elapsed}
	}
	now := *p.totals
	now.Files, now.Bytes, now.Elapsed = p.applying.Entries.Load(), p.applying.Bytes.Load(), elapsed
	now.TotalBytes = max(now.TotalBytes, now.Bytes) // A file may have grown.
	return now
}

func (p *progress) tick() (stop func()) {
	if p.report == nil {
		return func() {}
	}
	began := time.Now().Add(-p.elapsed)
	stopReports := work.Every(progressInterval, func() { p.report(p.snapshot(time.Since(began))) })
	return func() {
		stopReports()
		p.elapsed = time.Since(began)
	}
}

func (p *progress) end() {
	if p.report == nil {
		return
	}
	last := p.snapshot(p.elapsed)
	last.Done = true
	p.report(last)
	p.report = nil
}
