package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/treesync/treesync/internal/report"
)

// This file has the reasons to refuse an archive, its limits among them.

// problem is a reason to refuse an archive.
type problem struct {
	cause, advice string
	// reason is report.ErrBadSource if nil.
	reason error
}

func (p *problem) Error() string { return p.cause }

// ioError is the fault of the system, and says nothing about the archive.
type ioError struct{ err error }

func (e *ioError) Error() string { return e.err.Error() }
func (e *ioError) Unwrap() error { return e.err }

var errChanged = &ioError{errors.New("the archive changed during the run")}

// explain turns an error into a refusal or a failure that names the archive.
func (a *Archive) explain(err error) error {
	if failed, isIO := errors.AsType[*ioError](err); isIO {
		return report.Failure("unpack", a.Label, failed.err)
	}
	p, isProblem := errors.AsType[*problem](err)
	if !isProblem {
		p = damaged(err)
	}
	cause := fmt.Sprintf("cannot unpack %s: %s", report.Quote(a.Label), p.cause)
	return report.Refuse(cmp.Or(p.reason, report.ErrBadSource), a.Label, cause, p.advice)
}

const fetchAgain = "download or build it again"

// damaged describes an error of a parser or a decompressor.
func damaged(err error) *problem {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return &problem{cause: "the archive is cut short", advice: fetchAgain}
	}
	return &problem{cause: fmt.Sprintf("the archive is damaged (%v)", err), advice: fetchAgain}
}

// badEntry refuses an archive for what one of its entries is or does.
func badEntry(name, fault, advice string) *problem {
	const longestShown = 300
	if len(name) > longestShown {
		name = name[:longestShown] + "..."
	}
	return &problem{cause: fmt.Sprintf("the entry %s %s", report.Quote(name), fault), advice: advice}
}

// docs/archives.md states these limits.
const (
	// maxEntries counts repeated entries, and directories that are only implied.
	maxEntries = 2_000_000
	// maxImplied bounds the directories that have no entry of their own, in all the
	// archives of a run. Each costs the archive two bytes, and us hundreds.
	maxImplied = 200_000
	// maxSize bounds the sum of the entries' unpacked sizes.
	maxSize = 256 << 30
	// maxText bounds the sum of the lengths of names and link targets.
	maxText = 512 << 20
	// maxWindow bounds the history that xz and zstd keep in memory.
	maxWindow = 256 << 20
	// maxPadding bounds the zeros after the end of a tar.
	maxPadding = 64 << 20
	// maxNameText bounds one name, and is Linux's limit for the target of a link.
	maxNameText = 4095
)

var (
	errTooManyEntries = overLimit(fmt.Sprintf("it has more than the limit of %d entries", maxEntries))
	errTooManyImplied = overLimit(fmt.Sprintf("its paths take the run past the limit of %d directories that have no entry of their own", maxImplied))
	errTooLarge       = overLimit(fmt.Sprintf("it unpacks to more than the limit of %d GiB", maxSize>>30))
	errTooMuchText    = overLimit(fmt.Sprintf("its names take more than the limit of %d MiB", maxText>>20))
	errWindowTooLarge = overLimit(fmt.Sprintf("its compression window is larger than the limit of %d MiB", maxWindow>>20))
	errTooMuchPadding = overLimit(fmt.Sprintf("its end is padded with more than the limit of %d MiB", maxPadding>>20))
)

func overLimit(cause string) *problem {
	return &problem{reason: report.ErrLimit, cause: cause, advice: useAnotherTool}
}

// totals is what an archive has used of the limits.
type totals struct {
	entries, implied int
	size, text       int64
}

// count adds one entry, by its declared size: the refusal does not wait for the content.
func (t *totals) count(size int64, textLength int) error {
	if size < 0 || size > maxSize-t.size {
		return errTooLarge
	}
	t.entries++
	t.size += size
	t.text += int64(textLength)
	switch {
	case t.entries > maxEntries:
		return errTooManyEntries
	case t.text > maxText:
		return errTooMuchText
	}
	return nil
}

// countImplied adds a directory that has no entry of its own.
func (a *Archive) countImplied() error {
	if a.impliedLeft() <= 0 {
		return errTooManyImplied
	}
	a.implied++
	return a.count(0, 0)
}

func (a *Archive) impliedLeft() int {
	left := maxImplied - a.implied
	for _, other := range a.Beside {
		left -= other.implied
	}
	return left
}
