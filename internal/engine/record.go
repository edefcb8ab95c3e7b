package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
)

// records holds a job's record between the passes of a watcher.
type records struct {
	key     record.Hash
	loaded  *record.Record
	unsaved *record.Session
}

func (r *Run) openRecord() {
	dest := r.sources.Dest
	key := record.Hash(0).Text(dest.Path)
	for _, from := range r.sources.Sources {
		// An optional source must name the same record whether or not it is there.
		path := from.Path
		if at, err := fsys.Locate(from.FS, from.Path); err == nil {
			path = at.Path
		}
		key = key.Text(path)
	}
	held := &r.job.records
	if held.loaded == nil || held.key != key {
		held.key, held.loaded = key, record.Load(r.cacheFile(key))
	}
	r.record = held.loaded
	r.session = r.record.Begin(dest.Volume)
	r.session.Forgets = !r.remembers() || r.Policy.ReadOnly
	r.sources.NoLeases = r.sources.NoLeases || r.session.Forgets
}

// remembers reports whether a later run will see the record.
func (r *Run) remembers() bool { return r.sources.Cache != nil || r.Policy.Repeats }

func (r *Run) cacheFile(key record.Hash) *record.File {
	cache := r.sources.Cache
	if cache == nil {
		return nil
	}
	return &record.File{FS: cache.Writable(), Dir: cache.Path, Key: key}
}

// hasReverseRecord reports whether the destination has been synced into the one source.
func (r *Run) hasReverseRecord() bool {
	if r.sources.Cache == nil || len(r.sources.Roots) != 1 {
		return false
	}
	from := record.Hash(0).Text(r.sources.Roots[0].At.Path)
	return r.cacheFile(from.Text(r.sources.Dest.Path)).Exists()
}

// closeRecord keeps what a run has learnt, even if some entries failed. But a record
// says that the direction is meant, so only a run that succeeds starts one.
func (r *Run) closeRecord(ctx context.Context) {
	if !r.remembers() || !r.applied {
		return
	}
	succeeded := ctx.Err() == nil && !r.log.Failed()
	r.session.NoteVolume(r.plan.Root.Ref.At)
	r.session.Commit(r.coverage(succeeded))
	if !succeeded && !r.record.Exists() {
		return
	}
	r.job.records.unsaved = r.session
	if r.Scope == nil {
		r.job.SaveRecord()
		r.sources.SaveIndexes()
	}
}

// SaveRecord writes what the job's runs have learnt. A run with a scope leaves that to a later call.
func (j *Job) SaveRecord() {
	if j.records.unsaved != nil {
		j.records.unsaved.Save()
		j.records.unsaved = nil
	}
}

func (r *Run) coverage(succeeded bool) record.Coverage {
	if !succeeded || r.Scope != nil || r.sources.Listed() {
		return record.SawSome
	}
	for _, node := range r.plan.All() {
		if node.Op != 0 && !node.Done {
			return record.SawSources
		}
	}
	if r.plan.Preserved > 0 || r.plan.Postponed > 0 {
		return record.SawSources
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
