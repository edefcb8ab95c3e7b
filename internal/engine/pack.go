package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pack"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file has what differs when the destination is an archive. Such a run has two plans.
// Package pack plans the entries, which are what is reviewed and reported. The run's own
// plan starts from the directory that holds the archive, and has at most that one file, so
// that it is locked, replaced, saved and undone like any other.

// archiveRun is the part of a Run that only a sync into an archive has. It is the plan.Builder of the file.
type archiveRun struct {
	run     *Run
	entries *pack.Plan
	// node is the file's. It is nil if the archive is right, is held back, or if the plan has failed.
	node    *plan.Node
	isRight bool
	// differences is keyed by the entries' paths, and filled in only under Spec.Diff.
	differences map[string]difference
	// isPostponed says that a file kept changing, so that a later pass must write the archive.
	isPostponed bool
}

// prefix returns what stands before a path of the wanted tree in the destination. It is empty, or ends in a slash.
func (j *Job) prefix() string {
	if j.Archive == nil {
		return ""
	}
	return j.Archive.Prefix
}

// locateArchive finds the archive, which may be missing yet.
func (j *Job) locateArchive() (*fsys.Location, error) {
	into := j.into()
	at, err := locateOutput(j.FS, into, "the archive")
	if err != nil || !at.Exists() || at.Info.Type == fsys.File {
		return at, err
	}
	what := "a FIFO, socket or device"
	if at.Info.Type == fsys.Directory {
		what = "a directory"
	}
	return nil, report.Refuse(report.ErrInvalidSpec, into, fmt.Sprintf("the archive %s is %s", report.Quote(into), what), "name the file to write")
}

// claimArchive locks the directory that holds the archive, and then finds that.
func (r *Run) claimArchive(ctx context.Context) error {
	err := r.claimRoot(ctx, func() (*fsys.Location, error) {
		at, err := r.job.locateArchive()
		if err != nil {
			return nil, err
		}
		parent, _ := at.Parent()
		return parent, nil
	})
	if err != nil {
		return err
	}
	if r.dest, err = r.job.locateArchive(); err != nil {
		return err
	}
	if parent, _ := r.dest.Parent(); parent.Path != r.root.Path || parent.Exists() != r.root.Exists() {
		return report.Refuse(report.ErrPlanOutdated, r.job.into(), "the way to "+report.Quote(r.job.into())+" has just changed", "plan again")
	}
	return nil
}

// planArchive is called once the sources are open.
func (r *Run) planArchive(ctx context.Context) {
	j := r.job
	a := &archiveRun{run: r}
	r.archive = a
	r.isReversed = false // To pack what was unpacked takes other options, so it is no slip.
	if j.Others != nil {
		r.others = j.Others(ctx, r.log)
	}
	a.entries = pack.Make(ctx, r.sources, pack.Options{
		Settings:   j.Archive,
		Archive:    r.dest,
		Record:     r.session,
		ReadsAll:   j.Compare == option.CompareContent,
		TryReading: r.Policy.ReadOnly,
		Exact:      r.Policy.Exact,
		Jobs:       r.Jobs,
		Progress:   &r.progress.planning,
	})
	work.Run(ctx, r.Jobs, func(w *work.Worker) {
		r.plan = a.planFile(w)
		if w.Err() != nil || r.log.Refusal() != nil {
			return
		}
		reviewer := r.newReviewer(j.Rules)
		reviewer.History = r.history()
		r.verdict = reviewer.ReviewArchive(w, a.entries, j.into(), a.node != nil)
		if reviewer.Held != nil {
			r.plan = a.planFile(w) // The review may have held entries back.
		}
		if a.isRight {
			a.rememberOld(w)
		}
		r.markForeign(w)
		if j.Diff {
			a.findDifferences(w)
		}
	})
	r.plan.Seal()
}

// planFile returns the plan for the directory that holds the archive.
func (a *archiveRun) planFile(w *work.Worker) *plan.Plan {
	r := a.run
	p := plan.New(r.root, r.rootLabel())
	p.Root.OldPerm |= 0o700 // The directory is not ours to make writable.
	p.Root.Perm = p.Root.OldPerm
	_, name := r.dest.Parent()
	nodes := a.leftovers(w, p.Root)
	a.isRight = false
	switch {
	case r.log.Failed(), r.verdict.HoldsArchive:
	case a.entries.IsRight && !a.isTooOpen(p.Root, name):
		a.isRight = true
	case r.dest.Exists():
		nodes = append(nodes, plan.Node{Name: name, Op: plan.Update, Type: fsys.File, Detail: &plan.Detail{Builder: a}})
	default:
		nodes = append(nodes, plan.Node{Name: name, Op: plan.Create, Type: fsys.File, Detail: &plan.Detail{Builder: a}})
	}
	slices.SortFunc(nodes, func(x, y plan.Node) int { return strings.Compare(x.Name, y.Name) })
	for _, node := range nodes {
		p.Root.Add(node)
	}
	a.node = nil
	if at := slices.IndexFunc(p.Root.Nodes, func(node plan.Node) bool { return node.Op != plan.Sweep }); at >= 0 {
		a.node = &p.Root.Nodes[at]
	}
	if a.node != nil && !r.root.Exists() {
		p.Top.Op = plan.Create
		p.Root.Perm, p.Root.ObeysUmask = fs.ModePerm, true
	}
	return p
}

// leftovers returns the removals of the unfinished archives that dead runs have left in a directory.
func (a *archiveRun) leftovers(w *work.Worker, dir *plan.Dir) (nodes []plan.Node) {
	if dir.IsNew() || a.run.Policy.ReadOnly {
		return nil
	}
	entries, _ := w.Dest.List(dir.Ref) // They do no harm to this run.
	for _, entry := range entries {
		if entry.Type == fsys.File && fsys.IsTempName(entry.Name) && !plan.IsInUse(dir, entry.Name) {
			nodes = append(nodes, plan.Node{Name: entry.Name, Op: plan.Sweep, Type: fsys.File})
		}
	}
	return nodes
}

// isTooOpen reports whether the archive lets someone read it whom its entries and roots do
// not, on a volume that can prevent that. One that its owner has closed further is left so.
func (a *archiveRun) isTooOpen(dir *plan.Dir, name string) bool {
	const othersRead = 0o044
	r, wanted := a.run, plan.WantedMeta{Perm: a.entries.Perm}
	if dir.Volume.FixedModes || r.dest.Info.Perm&othersRead&^wanted.Perm == 0 {
		return false
	}
	return !r.session.HasIn(dir.Key, wanted.StoredAs(dir.Key.Text(name), &r.dest.Info, dir.Volume))
}

// Build writes the archive. Its file is private until it is complete, since only then are all its entries' modes known.
func (a *archiveRun) Build(w *work.Worker, dir fsys.WriteDir, name string, flush bool) (size int64, err error) {
	meta := fsys.Meta{Perm: 0o600, Flush: flush}
	err = fsys.WriteFileUnnamed(dir, name, &meta, func(file fsys.Writer) error {
		if err := a.entries.Write(w, file, &a.run.progress.applying); err != nil {
			return err
		}
		meta.Perm, meta.Modified = a.entries.Perm, a.modTime()
		if fsys.GroupOnly(meta.Perm) != 0 {
			return fsys.WriteACL(file, "") // One that the directory has passed on would let others in.
		}
		return nil
	})
	if unread, ok := errors.AsType[*pack.UnreadError](err); ok {
		a.report(unread)
		return 0, plan.ErrReported
	}
	return 0, err
}

// modTime returns a time just before the run, so that the record can tell a later write by
// its time. But no source is to look newer than the archive, to a tool such as make.
func (a *archiveRun) modTime() time.Time {
	before := a.run.session.Began().Add(-max(a.run.dest.Volume.TimeStep, time.Millisecond))
	if newest := a.entries.NewestFile; newest.After(before) {
		return newest
	}
	return before
}

func (a *archiveRun) report(unread *pack.UnreadError) {
	r := a.run
	for _, file := range unread.Files {
		if !r.Policy.Repeats || !errors.Is(file.Err, fsys.ErrChanged) {
			file.File.Fail(file.Err)
			continue
		}
		a.isPostponed = true
		label := file.File.Label()
		r.log.Warn(report.Skipped, label, fmt.Sprintf("left %s as it is for now: %s is still being written", report.Quote(r.job.into()), report.Quote(label)))
	}
}

// rememberOld tells the record of an archive that has been found right.
func (a *archiveRun) rememberOld(w *work.Worker) {
	r := a.run
	_, name := r.dest.Parent()
	r.session.Adopt(r.plan.Root.Copy(name, &r.dest.Info), record.Content{}, r.plan.Root.Checksum(w, name))
	a.entries.Remember(r.dest)
}

// rememberNew is for apply.Options.OnBuilt.
func (a *archiveRun) rememberNew(w *work.Worker, node *plan.Node, built record.Copy) {
	session, dir := a.run.session, a.run.plan.Root
	// Race: someone may have written to the archive since it got its name. That shows in its time.
	if late := built.Info.Modified.Sub(a.modTime()); late > 0 || late < -fsys.CoarsestStep {
		return
	}
	session.Claim(built, record.Content{}, dir.Checksum(w, node.Name))
	dir.RememberStored(session, built.Path, plan.WantedMeta{Perm: a.entries.Perm}, built.Info)
	a.entries.Remember(&fsys.Location{Info: *built.Info, Volume: *built.Volume})
}

// takesEffect reports whether the archive was replaced or, until the plan is applied, would be.
func (a *archiveRun) takesEffect() bool {
	return a.node != nil && (a.run.outcomes == nil || a.run.isDone(a.node))
}

// changes is Run.ChangesWithSources.
func (a *archiveRun) changes(yield func(report.Change, source.File) bool) {
	if !a.takesEffect() {
		return
	}
	for change, file := range a.entries.Changes() {
		if change.Op == report.OpUpdate || change.Op == report.OpMetadata {
			details := a.differences[change.Path]
			change.Diff, change.OldMode, change.NewMode = details.text, details.oldMode, details.newMode
		}
		if !yield(change, file) {
			return
		}
	}
}

// count fills in what a result says of the changes. The file may change although no entry does.
func (a *archiveRun) count(result *report.Result) {
	counts := a.entries.Counts()
	result.Unchanged = counts.Unchanged
	if a.isPostponed {
		result.Postponed++
	}
	if !a.takesEffect() {
		return
	}
	result.Created, result.Updated, result.Deleted = counts.Created, counts.Updated, counts.Deleted
	result.Metadata, result.Bytes = counts.Metadata, counts.Bytes
	report.MarkChanged(result)
}

func (a *archiveRun) findDifferences(w *work.Worker) {
	a.differences = map[string]difference{}
	a.entries.EachRevision(w, func(revision pack.Revision) {
		var d difference
		var err error
		switch {
		case revision.OldType != revision.NewType:
			err = errChangesType
		case revision.Old != nil:
			d.text, err = diffFrom(w, revision.Path, revision.Old, revision.NewType, revision.File)
		}
		if revision.OldType == revision.NewType {
			d.setModes(revision.OldPerm, revision.NewPerm)
		}
		d.noteError(err)
		a.differences[revision.Path] = d
	})
}

// trace returns what the planner of a directory would have recorded of a path.
func (a *archiveRun) trace(path string) (decisions []plan.Decision) {
	if a.entries.Deletes(path) {
		decisions = append(decisions, plan.Decision{Path: path, Op: plan.Delete, Reasons: []string{"an archive holds only what the sources give"}})
	}
	change, file, isGiven := a.entries.Find(path)
	if !isGiven {
		return decisions
	}
	decision := plan.Decision{Path: path, From: "the sources"}
	if change.Type != report.TypeDir {
		decision.From = file.Label()
	}
	why := "its entry is already right"
	switch change.Op {
	case report.OpCreate:
		decision.Op, why = plan.Create, "it is not in the archive"
	case report.OpUpdate:
		decision.Op, why = plan.Update, "its entry has other content"
	case report.OpMetadata:
		decision.Op, why = plan.Metadata, "only its entry's mode, date or owner differs"
	case report.OpDelete: // Find returns none.
	}
	decision.Reasons = []string{why}
	return append(decisions, decision)
}
