package archive

import (
	"fmt"

	"github.com/treesync/treesync/internal/report"
)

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
