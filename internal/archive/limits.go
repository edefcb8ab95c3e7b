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
	// maxText bounds the sum of the lengths of paths and link targets.
	maxText = 512 << 20
	// maxWindow bounds the history that xz and zstd keep in memory.
	maxWindow = 256 << 20
	// maxPadding bounds the zeros after the end of a tar.
	maxPadding = 64 << 20
	// maxNameText bounds one name, and is Linux's limit for the target of a link.
	maxNameText = 4095
)

var (
	errTooManyEntries = overLimit("it has more than the limit of %d entries", maxEntries)
	errWindowTooLarge = overLimit("its compression window is larger than the limit of %d MiB", maxWindow>>20)
)

// overLimit refuses an archive for its size. The text completes "cannot unpack NAME: ".
func overLimit(format string, values ...any) *problem {
	return &problem{reason: report.ErrLimit, cause: fmt.Sprintf(format, values...), advice: useAnotherTool}
}

// count adds one entry, by its declared size: the refusal does not wait for the content.
func (a *Archive) count(size int64, textLength int) error {
	if size < 0 || size > maxSize-a.size {
		return overLimit("it unpacks to more than the limit of %d GiB", maxSize>>30)
	}
	a.entries++
	a.size += size
	a.text += int64(textLength)
	switch {
	case a.entries > maxEntries:
		return errTooManyEntries
	case a.ImpliedBeside+a.Implied > maxImplied:
		return overLimit("its paths take the run past the limit of %d directories that have no entry of their own", maxImplied)
	case a.text > maxText:
		return overLimit("its names take more than the limit of %d MiB", maxText>>20)
	}
	return nil
}
