package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/treesync/treesync/internal/report"
)

// problem is a reason to refuse an archive.
type problem struct {
	// cause completes "cannot unpack NAME: ", and advice gives the way out.
	cause, advice string
	// reason is report.ErrBadSource if nil.
	reason error
}

func (p *problem) Error() string { return p.cause }

// ioError is the fault of the system, and says nothing about the archive.
type ioError struct{ err error }

func (e *ioError) Error() string { return e.err.Error() }
func (e *ioError) Unwrap() error { return e.err }

// reportable turns an error into a refusal or a failure that names the archive.
func (a *Archive) reportable(err error) error {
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

// badEntry refuses an archive for what one of its entries is or does. The fault
// completes "the entry NAME ".
func badEntry(name, fault, advice string) *problem {
	const longestShown = 300
	if len(name) > longestShown {
		name = name[:longestShown] + "..."
	}
	return &problem{cause: fmt.Sprintf("the entry %s %s", report.Quote(name), fault), advice: advice}
}
