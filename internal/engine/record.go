package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
)

// This file opens the destination's record for a run, and keeps what the run has learnt.

// heldRecord is a job's record. A watcher without a cache has it only here.
type heldRecord struct {
	key record.Hash
	record.Record
}

// recordKey names the record of a destination. Two drives that take turns at one mount point have one each.
func recordKey(dest *fsys.Location) record.Hash {
	return record.Hash(0).Text(trash.NameOf(dest)).Number(dest.Volume.Identity)
}

func (r *Run) openRecord() {
	if r.sources != nil {
		r.cache = r.sources.Cache
	} else {
		r.cache, _ = r.job.locateOwnDir(r.job.CacheDir, r.dest) // A run can do without.
	}
	key := recordKey(r.dest)
	held := &r.job.record
	if held.key != key {
		*held = heldRecord{key: key, Record: record.Record{File: r.cacheFile(key)}}
	}
	extent := record.Most
	if r.looksAtFewPaths() {
		extent = record.Few
	}
	r.session = held.Begin(r.dest.Volume, extent)
	r.session.Forgets = !r.remembers() || r.Policy.ReadOnly
	r.hadRecord = !r.session.IsEmpty()
}

// looksAtFewPaths reports whether the run's cost follows a list, and not the destination.
func (r *Run) looksAtFewPaths() bool {
	return r.sources == nil || r.Scope != nil || (r.job.NoDelete && r.sources.Listed())
}

// remembers reports whether a later run will see the record.
func (r *Run) remembers() bool { return r.cache != nil || r.Policy.Repeats }

// cacheFile returns nil if there is no cache.
func (r *Run) cacheFile(key record.Hash) *record.File {
	if r.cache == nil {
		return nil
	}
	return &record.File{FS: r.cache.Writable(), Dir: r.cache.Path, Key: key}
}

// syncedFrom returns the fact that a source has been synced into the record's destination.
func syncedFrom(source *fsys.Location) record.Hash {
	return record.Hash(0).Text("synced from").Text(trash.NameOf(source))
}

// goesAgainstRecord reports whether the destination has been synced into one of the sources,
// and that never into the destination.
func (r *Run) goesAgainstRecord() bool {
	if r.cache == nil {
		return false
	}
	for _, root := range r.sources.Roots {
		if root.At.Info.Type != fsys.Directory || root.At.FS != r.dest.FS || r.session.Has(syncedFrom(root.At)) {
			continue
		}
		theirs := record.Record{File: r.cacheFile(recordKey(root.At))}
		session := theirs.Begin(root.At.Volume, record.Few)
		isReversed := session.Has(syncedFrom(r.dest))
		session.Close()
		if isReversed {
			return true
		}
	}
	return false
}

// closeRecord keeps what a run has learnt, even if some entries failed.
func (r *Run) closeRecord(ctx context.Context) {
	if !r.remembers() || r.outcomes == nil {
		return
	}
	if r.isReversed && !r.Result().Changed() {
		return // Swapped arguments must not make the originals count as copies.
	}
	succeeded := ctx.Err() == nil && !r.log.Failed()
	if r.sources != nil && (succeeded || r.Result().Changed()) {
		for _, root := range r.sources.Roots {
			r.session.Keep(syncedFrom(root.At))
		}
		r.saveMounts(succeeded)
	}
	r.session.NoteMount(r.dest.Volume)
	r.session.Commit(r.coverage(succeeded))
	if r.sources != nil && r.Scope == nil {
		r.sources.SaveIndexes()
	}
}

func (r *Run) coverage(succeeded bool) record.Coverage {
	if !succeeded || r.looksAtFewPaths() || r.plan.HasDropped || r.plan.Postponed > 0 {
		return record.SawSome
	}
	for _, node := range r.plan.All() {
		if node.Op&(plan.Update|plan.Delete) != 0 && !r.isDone(node) {
			return record.SawSome
		}
	}
	if r.plan.Preserved > 0 {
		return record.SawDirs
	}
	return record.SawAll
}

const slowPlanning = 5 * time.Second

// explainSlowPlanning names the way out for a run that mostly read what no record can hold.
func (r *Run) explainSlowPlanning() {
	unrecordable := r.session.Unrecordable()
	isDefault := r.job.Compare == "" || r.job.Compare == option.CompareAuto
	readsMost := r.plan.Unchanged > 0 && unrecordable > r.plan.Unchanged/2
	if r.Hints && r.remembers() && isDefault && readsMost && r.planningTime > slowPlanning {
		r.log.Warn(report.Note, "", fmt.Sprintf("every run will read %s and their copies, since their volume does not show every write; %s trusts sizes and times instead",
			report.Count(unrecordable, "file", "files"), r.job.Terms.Set(option.CompareBy, "quick")))
	}
}
