package treesync

import (
	"io/fs"

	"github.com/treesync/treesync/internal/group"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
)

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
