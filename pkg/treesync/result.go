package treesync

import (
	"io/fs"
	"log/slog"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/group"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
)

// Result counts what a sync did or, in a dry run, would do. Files, links and
// directories all count; the destination's root does not.
type Result struct {
	Created, Updated, Deleted int
	// Metadata counts entries of which only the mode or the time was put right.
	Metadata int
	// Unchanged counts entries that were already right.
	Unchanged int
	// Preserved counts stale entries that were kept. A directory that was not
	// entered counts once.
	Preserved int
	// Bytes is the size of the files that were written.
	Bytes int64
	// Errors counts the entries that could not be read or written.
	Errors int
	// Trashed counts the files and links that were saved in Spec.TrashDir.
	Trashed int
	// TrashedFrom is then the destination, as [Undo] takes it.
	TrashedFrom string
	// Backup is the dated folder that was made in Spec.BackupDir, if any.
	Backup string
	// DryRun says that nothing was really done.
	DryRun bool
	// Partial marks a quick pass of [Watch], which only creates and updates, and
	// only where it saw events. A full pass follows.
	Partial bool

	changed bool
}

// Changed reports whether anything but times changed.
func (r Result) Changed() bool { return r.changed }

// LogValue makes a result a group of attributes for [log/slog].
func (r Result) LogValue() slog.Value {
	attrs := []slog.Attr{
		slog.Bool("changed", r.changed),
		slog.Int("created", r.Created),
		slog.Int("updated", r.Updated),
		slog.Int("metadata", r.Metadata),
		slog.Int("deleted", r.Deleted),
		slog.Int("unchanged", r.Unchanged),
		slog.Int("preserved", r.Preserved),
		slog.Int64("bytes", r.Bytes),
		slog.Int("errors", r.Errors),
	}
	if r.DryRun {
		attrs = append(attrs, slog.Bool("dryRun", true))
	}
	if r.Partial {
		attrs = append(attrs, slog.Bool("partial", true))
	}
	if r.Trashed > 0 {
		attrs = append(attrs, slog.Int("trashed", r.Trashed))
	}
	if r.Backup != "" {
		attrs = append(attrs, slog.String("backup", r.Backup))
	}
	return slog.GroupValue(attrs...)
}

func exportedResult(r engine.Result) Result {
	return Result{
		Created: r.Created, Updated: r.Updated, Deleted: r.Deleted, Metadata: r.Metadata,
		Unchanged: r.Unchanged, Preserved: r.Preserved, Bytes: r.Bytes, Errors: r.Errors,
		Trashed: r.Trashed, TrashedFrom: r.TrashedFrom, Backup: r.Backup, DryRun: r.DryRun, Partial: r.Partial, changed: r.Changed,
	}
}

// Op is a kind of change.
type Op string

// The kinds of change. A directory that becomes something else, or the
// reverse, is an OpDelete and then an OpCreate.
const (
	OpCreate   Op = "create"
	OpUpdate   Op = "update"
	OpMetadata Op = "metadata"
	OpDelete   Op = "delete"
)

// EntryType is the type of an entry of a directory.
type EntryType string

// The types of entry. TypeOther is a FIFO, a socket or a device.
const (
	TypeFile    EntryType = "file"
	TypeDir     EntryType = "dir"
	TypeSymlink EntryType = "symlink"
	TypeOther   EntryType = "other"
)

// Change is one change to the destination.
type Change struct {
	Op Op
	// Path is slash-separated and relative to the destination.
	Path string
	Type EntryType
	// TimeOnly marks an OpMetadata that sets nothing but the modification time.
	TimeOnly bool
	// Under Spec.Diff, Diff is a unified diff of an updated text file, or a line
	// that says why there is none; OldMode and NewMode are set if the mode changes.
	Diff             string
	OldMode, NewMode fs.FileMode
}

// LogValue makes a change a group of attributes for [log/slog].
func (c Change) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("op", string(c.Op)), slog.String("path", c.Path), slog.String("type", string(c.Type))}
	if c.TimeOnly {
		attrs = append(attrs, slog.Bool("timeOnly", true))
	}
	return slog.GroupValue(attrs...)
}

func exportedChange(c engine.Change) Change {
	ops := [...]Op{plan.Create: OpCreate, plan.Update: OpUpdate, plan.Metadata: OpMetadata, plan.Delete: OpDelete}
	return Change{
		Op: ops[c.Op], Path: c.Path, Type: EntryType(c.Type.String()), TimeOnly: c.TimeOnly,
		Diff: c.Diff, OldMode: c.OldMode, NewMode: c.NewMode,
	}
}

// Progress says how far a sync has come.
type Progress struct {
	// Planning is true until the totals are known. Meanwhile Files counts the
	// entries that have been looked at, and Bytes the bytes compared.
	Planning bool
	// Files and TotalFiles count the entries to create, update or delete.
	Files, TotalFiles int64
	// Bytes and TotalBytes measure the files to write.
	Bytes, TotalBytes int64
	// Elapsed is the time since the sync began.
	Elapsed time.Duration
	// Done marks the last report, whether or not the sync succeeded.
	Done bool
}

// Warning is something that the user should know, and that is no failure.
type Warning struct {
	Kind WarningKind
	// Path is the path in question, if there is one.
	Path string
	// Message is a whole sentence, which names the path itself.
	Message string
}

// WarningKind tells warnings apart.
type WarningKind string

const (
	// WarnSkipped: an entry of a source was not copied. It is a FIFO, a socket or
	// a device, or it vanished, or (when watching) it is still being written.
	WarnSkipped WarningKind = "skipped"
	// WarnLeft: an entry of the destination was left as it is. It is a mount
	// point, or someone else's, or it changed after the plan was made.
	WarnLeft WarningKind = "left"
	// WarnDuplicate: one file won a path over another, under DuplicatesWarn.
	WarnDuplicate WarningKind = "duplicate"
	// WarnEmptySource: one of several sources selects nothing, in a run that deletes.
	WarnEmptySource WarningKind = "empty-source"
	// WarnWaiting: another run holds the destination, and this one waits for it.
	WarnWaiting WarningKind = "waiting"
	// WarnPolling: Watch cannot get events, and polls instead.
	WarnPolling WarningKind = "polling"
	// WarnOwner: replacing files changed their owners.
	WarnOwner WarningKind = "owner"
	// WarnNote: nothing is wrong. For one, a dry run cannot see output that an earlier
	// task has still to make.
	WarnNote WarningKind = "note"
	// WarnHint: a rule probably does not say what was meant.
	WarnHint WarningKind = "hint"
)

func exportedWarning(w report.Warning) Warning {
	return Warning{Kind: WarningKind(w.Kind), Path: w.Path, Message: w.Message}
}

// Explanation says what a sync would do with one path, and why.
type Explanation struct {
	// Path is slash-separated and relative to the destination.
	Path    string
	Verdict Verdict
	// From is the file or directory of a source that gives the path, if one does.
	From string
	// Reasons are for people to read, in the order in which they take effect.
	Reasons []string
}

// Verdict is what a sync would do with a path.
type Verdict string

// The verdicts. VerdictAbsent is for a path that is not in the destination, and
// would not be put there.
const (
	VerdictCopied    Verdict = "copied"
	VerdictUpdated   Verdict = "updated"
	VerdictUnchanged Verdict = "unchanged"
	VerdictPreserved Verdict = "preserved"
	VerdictDeleted   Verdict = "deleted"
	VerdictAbsent    Verdict = "absent"
)

func exportedExplanation(e engine.Explanation) Explanation {
	return Explanation{Path: e.Path, Verdict: Verdict(e.Verdict), From: e.From, Reasons: e.Reasons}
}

// The reasons for a refusal, for use with [errors.Is].
var (
	// ErrInvalidSpec: a bad pattern, option or path, or a destination that is a file.
	ErrInvalidSpec = report.ErrInvalidSpec
	// ErrSourceMissing: a source that is not optional does not exist. It also matches [fs.ErrNotExist].
	ErrSourceMissing = report.ErrSourceMissing
	// ErrBadSource: a link that cannot be followed, a damaged archive, or a file
	// that a rename, an expansion or a hook rejects.
	ErrBadSource = report.ErrBadSource
	// ErrOverlap: a source lies in the destination, or one sync would delete the
	// output or a source of another.
	ErrOverlap = report.ErrOverlap
	// ErrDangerousInto: the destination is the root, the home directory or an
	// ancestor of it.
	ErrDangerousInto = report.ErrDangerousInto
	// ErrNothingSelected: the sources select no file, yet something would be deleted.
	ErrNothingSelected = report.ErrNothingSelected
	// ErrTooManyDeletions: more would be deleted than Spec.MaxDelete allows.
	ErrTooManyDeletions = report.ErrTooManyDeletions
	// ErrLikelyMistake: the sync is probably not what was meant, such as one that
	// empties an unrelated directory, or has a pattern that just misses. Spec.Force overrules it.
	ErrLikelyMistake = report.ErrLikelyMistake
	// ErrDuplicate: two files, or a file and a directory, are given one path.
	ErrDuplicate = report.ErrDuplicate
	// ErrInTheWay: an entry must change type, but may not be deleted.
	ErrInTheWay = report.ErrInTheWay
	// ErrLimit: a tree is too deep, an archive too large, or a file too large to transform.
	ErrLimit = report.ErrLimit
	// ErrStrict: there was a hint or a warning, under Spec.Strict.
	ErrStrict = report.ErrStrict
	// ErrPlanOutdated: [Plan.Apply] would have to overwrite something that the plan
	// did not list. If other entries had been copied by then, it is in a [*FailureError].
	ErrPlanOutdated = report.ErrPlanOutdated
)

// RefusalError says why a sync was not started. Nothing was changed.
type RefusalError struct {
	// Reason is one of this package's Err variables.
	Reason error
	// Path is the path in question, if there is one.
	Path string
	// Cause says what is wrong, and Advice the way out. Spec.Terms says how
	// they spell an option.
	Cause, Advice string
}

func (e *RefusalError) Error() string { return (*report.Refusal)(e).Error() }

// Unwrap returns the reason.
func (e *RefusalError) Unwrap() error { return e.Reason }

// FailureError lists the entries that could not be read or written. The other
// copies were made. A failure stops the deletions that have not yet begun.
type FailureError struct {
	// Failures are in path order.
	Failures []*fs.PathError
}

func (e *FailureError) Error() string { return report.Failures(e.Failures).Error() }

// Unwrap returns the failures.
func (e *FailureError) Unwrap() []error {
	errs := make([]error, len(e.Failures))
	for i, failure := range e.Failures {
		errs[i] = failure
	}
	return errs
}

// ExecError says that the sync succeeded, and Spec.Exec then failed.
type ExecError struct {
	Line string
	// Err is an [*os/exec.ExitError] if the command ran.
	Err error
}

func (e *ExecError) Error() string { return (*shell.Error)(e).Error() }

// Unwrap returns the cause.
func (e *ExecError) Unwrap() error { return e.Err }

// TaskError is the error of one task of a [Group].
type TaskError struct {
	Task string
	// Err is what [Sync] or GroupOptions.Confirm would return.
	Err error
}

func (e *TaskError) Error() string {
	if e.Task == "" {
		return e.Err.Error()
	}
	return e.Task + ": " + e.Err.Error()
}

// Unwrap returns Err.
func (e *TaskError) Unwrap() error { return e.Err }

// exported gives an error from the engine its public type.
func exported(err error) error {
	switch err := err.(type) { //nolint:errorlint // The engine does not wrap them.
	case *report.Refusal:
		return (*RefusalError)(err)
	case report.Failures:
		return &FailureError{Failures: err}
	case *group.Error:
		return &TaskError{Task: err.Task, Err: exported(err.Err)}
	case *shell.Error:
		return (*ExecError)(err)
	case *fs.PathError:
		return &FailureError{Failures: []*fs.PathError{err}}
	}
	return err
}
