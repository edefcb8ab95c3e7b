package report

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/treesync/treesync/internal/option"
)

// This file has the errors that a run ends with. Package treesync exports them.

// The reasons for a refusal. The public package documents them.
var (
	ErrInvalidSpec      = errors.New("invalid spec")
	ErrSourceMissing    = error(missingError{})
	ErrBadSource        = errors.New("source cannot be used")
	ErrOverlap          = errors.New("paths overlap")
	ErrDangerousInto    = errors.New("dangerous destination")
	ErrNothingSelected  = errors.New("nothing is selected")
	ErrTooManyDeletions = errors.New("too many deletions")
	ErrLikelyMistake    = errors.New("likely mistake")
	ErrDuplicate        = errors.New("one path is given twice")
	ErrInTheWay         = errors.New("a kept entry is in the way")
	ErrLimit            = errors.New("limit passed")
	ErrPlanOutdated     = errors.New("the destination has changed since the plan was made")
	ErrStrict           = errors.New("a warning is not allowed")
)

type missingError struct{}

func (missingError) Error() string { return "source is missing" }
func (missingError) Unwrap() error { return fs.ErrNotExist }

// Refusal says why a sync was not started. Nothing was changed.
type Refusal struct {
	// Reason is one of the Err variables.
	Reason error
	// Path is the path in question, if there is one.
	Path string
	// Cause says what is wrong, and Advice the way out. Spec.Terms says how
	// they spell an option.
	Cause, Advice string
	// Allow, unless empty, is the value of Spec.Allow that lets the sync through.
	Allow option.Mistake
}

// Refuse returns a refusal that no option overrules.
func Refuse(reason error, path, cause, advice string) *Refusal {
	return &Refusal{Reason: reason, Path: path, Cause: cause, Advice: advice}
}

func (r *Refusal) Error() string {
	if r.Advice == "" {
		return r.Cause
	}
	return r.Cause + "; " + r.Advice
}

// Is reports whether the reason is exactly this one.
func (r *Refusal) Is(reason error) bool { return r.Reason == reason }

// Unwrap returns the reason, which may hold the error of a hook.
func (r *Refusal) Unwrap() error { return r.Reason }

// FailureError lists the entries that could not be read or written. The other
// copies were made. A failure stops the deletions that have not yet begun.
type FailureError struct {
	// Failures are in path order. There is at least one.
	Failures []*fs.PathError
}

// Failure returns the error of a run that failed at one path.
func Failure(op, path string, err error) *FailureError {
	return &FailureError{Failures: []*fs.PathError{pathError(op, path, err)}}
}

func pathError(op, path string, err error) *fs.PathError {
	return &fs.PathError{Op: op, Path: path, Err: Cause(err)}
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

// Cause strips the operation and path that the os package adds to an error,
// since they would name a temporary file or repeat our own.
func Cause(err error) error {
	switch wrapped := err.(type) { //nolint:errorlint // Deeper wrapping adds context worth keeping.
	case *fs.PathError:
		return Cause(wrapped.Err)
	case *os.LinkError:
		return Cause(wrapped.Err)
	}
	return err
}
