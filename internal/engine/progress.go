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

// plannedWork counts the entries that the run is to change, and the bytes that it is to write.
func (r *Run) plannedWork() (entries int, bytes int64) {
	if r.archive == nil {
		return r.plan.Count(plan.Visible)
	}
	result := r.Result()
	return result.Created + result.Updated + result.Metadata + result.Deleted, result.Bytes
}

// planned ends the planning. The work is counted only if someone asks for progress.
func (p *progress) planned(count func() (entries int, bytes int64)) {
	if p.report != nil {
		entries, bytes := count()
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
