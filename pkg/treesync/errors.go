package treesync

import (
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/internal/report"
)

// The reasons for a refusal, for use with [errors.Is].
var (
	// ErrInvalidSpec: a bad pattern, option or path, or a destination that is a file.
	ErrInvalidSpec = report.ErrInvalidSpec
	// ErrSourceMissing: a source that is not optional does not exist.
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
	// ErrDuplicate: two files, or a file and a directory, are given one path.
	ErrDuplicate = report.ErrDuplicate
	// ErrInTheWay: an entry must change type, but may not be deleted.
	ErrInTheWay = report.ErrInTheWay
	// ErrLimit: a tree is too deep, or a file too large to transform.
	ErrLimit = report.ErrLimit
)

// RefusalError says why a sync was not started. Nothing was changed.
type RefusalError struct {
	// Reason is one of this package's Err variables.
	Reason error
	// Path is the path in question, if there is one.
	Path string
	// Cause says what is wrong, and Advice the way out. Advice calls an option
	// by its command-line flag: --allow-empty is Spec.AllowEmpty.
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

func (e *FailureError) Error() string {
	if len(e.Failures) == 1 {
		return e.Failures[0].Error()
	}
	return fmt.Sprintf("%v (and %d more)", e.Failures[0], len(e.Failures)-1)
}

// Unwrap returns the failures.
func (e *FailureError) Unwrap() []error {
	errs := make([]error, len(e.Failures))
	for i, failure := range e.Failures {
		errs[i] = failure
	}
	return errs
}

// exported gives a refusal or a lone failure from the engine its public type.
func exported(err error) error {
	switch err := err.(type) { //nolint:errorlint // The engine does not wrap them.
	case *report.Refusal:
		return (*RefusalError)(err)
	case *fs.PathError:
		return &FailureError{Failures: []*fs.PathError{err}}
	}
	return err
}
