package treesync

import (
	"github.com/treesync/treesync/internal/group"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
)

// Result counts what a sync did or, in a dry run, would do. Its method Changed reports
// whether that was anything but times. [report.Result] documents the fields.
type Result = report.Result

// Change is one change to the destination: an Op on a Path of a Type. See [report.Change].
type Change = report.Change

// Op is a kind of change.
type Op = report.Op

// The kinds of change. A directory that becomes something else, or the
// reverse, is an OpDelete and then an OpCreate.
const (
	OpCreate   = report.OpCreate
	OpUpdate   = report.OpUpdate
	OpMetadata = report.OpMetadata
	OpDelete   = report.OpDelete
)

// EntryType is the type of an entry of a directory.
type EntryType = report.EntryType

// The types of entry. TypeOther is a FIFO, a socket or a device.
const (
	TypeFile    = report.TypeFile
	TypeDir     = report.TypeDir
	TypeSymlink = report.TypeSymlink
	TypeOther   = report.TypeOther
)

// Progress says how far a sync has come. See [report.Progress].
type Progress = report.Progress

// Warning is something that the user should know, and that is no failure. See [report.Warning].
type Warning = report.Warning

// WarningKind tells warnings apart.
type WarningKind = report.Kind

const (
	// WarnSkipped means that an entry of a source was not copied. It is a FIFO, a socket or
	// a device, or it vanished, or (when watching) it is still being written.
	WarnSkipped = report.Skipped
	// WarnLeft means that an entry of the destination was left as it is. It is a mount
	// point, or someone else's, or it changed after the plan was made.
	WarnLeft = report.Left
	// WarnHeld means that a running watcher has met a near miss, and leaves its files as they are.
	WarnHeld = report.Held
	// WarnDuplicate means that one file won a path over another, under DuplicatesWarn.
	WarnDuplicate = report.Duplicate
	// WarnEmptySource means that one of several sources selects nothing, in a run that deletes.
	WarnEmptySource = report.EmptySource
	// WarnWaiting means that another run holds the destination, and this one waits for it.
	WarnWaiting = report.Waiting
	// WarnPolling means that Watch cannot get events, and polls instead.
	WarnPolling = report.Polling
	// WarnOwner means that replacing files changed their owners.
	WarnOwner = report.Owner
	// WarnNote means that nothing is wrong. For one, a dry run cannot see output that an earlier
	// task has still to make.
	WarnNote = report.Note
	// WarnHint means that a rule probably does not say what was meant.
	WarnHint = report.Hint
)

// Explanation says what a sync would do with one path, and why. See [report.Explanation].
type Explanation = report.Explanation

// Verdict is what a sync would do with a path.
type Verdict = report.Verdict

// The verdicts. VerdictAbsent is for a path that is not in the destination, and
// would not be put there.
const (
	VerdictCopied    = report.VerdictCopied
	VerdictUpdated   = report.VerdictUpdated
	VerdictUnchanged = report.VerdictUnchanged
	VerdictPreserved = report.VerdictPreserved
	VerdictDeleted   = report.VerdictDeleted
	VerdictAbsent    = report.VerdictAbsent
)

// The reasons for a refusal, for use with [errors.Is].
var (
	// ErrInvalidSpec is for a bad pattern, option or path, or a destination that is a file.
	ErrInvalidSpec = report.ErrInvalidSpec
	// ErrSourceMissing means that a source that is not optional does not exist. It also matches [fs.ErrNotExist].
	ErrSourceMissing = report.ErrSourceMissing
	// ErrBadSource is for a link that cannot be followed, a damaged archive, or a file
	// that a rename, an expansion or a hook rejects.
	ErrBadSource = report.ErrBadSource
	// ErrOverlap means that a source lies in the destination, or one sync would delete the
	// output or a source of another.
	ErrOverlap = report.ErrOverlap
	// ErrDangerousInto means that the destination is the root, the home directory or an
	// ancestor of it.
	ErrDangerousInto = report.ErrDangerousInto
	// ErrNothingSelected means that the sources select no file, yet something would be deleted.
	ErrNothingSelected = report.ErrNothingSelected
	// ErrTooManyDeletions means that more would be deleted than Spec.MaxDelete allows.
	ErrTooManyDeletions = report.ErrTooManyDeletions
	// ErrLikelyMistake means that the sync is probably not what was meant, such as one that
	// empties an unrelated directory, or has a pattern that just misses. Spec.Allow overrules it.
	ErrLikelyMistake = report.ErrLikelyMistake
	// ErrDuplicate means that two files, or a file and a directory, are given one path.
	ErrDuplicate = report.ErrDuplicate
	// ErrInTheWay means that an entry must change type, but may not be deleted.
	ErrInTheWay = report.ErrInTheWay
	// ErrLimit means that a tree is too deep, an archive too large, or a file too large to transform.
	ErrLimit = report.ErrLimit
	// ErrStrict means that there was a hint or a warning, under Spec.Strict.
	ErrStrict = report.ErrStrict
	// ErrPlanOutdated means that [Plan.Apply] would have to overwrite something that the plan
	// did not list. If other entries had been copied by then, it is in a [*FailureError].
	ErrPlanOutdated = report.ErrPlanOutdated
)

// RefusalError says why a sync was not started. Nothing was changed. Its Reason is
// one of the Err variables. See [report.Refusal].
type RefusalError = report.Refusal

// FailureError lists, in Failures, the entries that could not be read or written. The
// other copies were made. A failure stops the deletions that have not yet begun.
type FailureError = report.FailureError

// ExecError says that the sync succeeded, and Spec.Exec then failed. See [shell.Error].
type ExecError = shell.Error

// TaskError is the error, Err, of one Task of a [Group].
type TaskError = group.Error
