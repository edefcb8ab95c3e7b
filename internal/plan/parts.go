package plan

import (
	"io"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/work"
)

// This file compares a large file with its copy on several cores.

// partSize is how much of the two files one task compares.
const partSize = 32 << 20

// isWorthSplitting reports whether the open files are large, and can be read from any offset at no cost.
func (f *filePair) isWorthSplitting() bool {
	_, sourceSeeks := f.content.Reader.(io.Seeker)
	_, copySeeks := f.copyReader.(io.Seeker)
	isOnDisk := f.file.DiskPath() != "" && !f.file.Transformed()
	return f.copy.Size >= 2*partSize && isOnDisk && sourceSeeks && copySeeks
}

// haveSameParts takes a copy of the pair, so that the usual one need not be on the heap.
func (f filePair) haveSameParts(w *work.Worker, meter fsys.Meter) bool {
	var differ atomic.Bool
	parts := int(f.copy.Size/partSize) + 1 // The last one may be empty, and shows that both end there.
	w.Each(parts, func(w *work.Worker, i int) {
		if !differ.Load() && !f.haveSamePart(w, int64(i)*partSize, meter) {
			differ.Store(true)
		}
	})
	return !differ.Load() && w.Err() == nil
}

// haveSamePart opens the files anew, so each must still be the version that was described.
func (f *filePair) haveSamePart(w *work.Worker, offset int64, meter fsys.Meter) bool {
	part := filePair{file: f.file, dir: f.dir, name: f.name}
	defer part.close()
	if part.describe(w, true) != nil || part.copyReader == nil {
		return false
	}
	if !isSameFileVersion(&part.source, &f.source) || !isSameFileVersion(&part.copy, &f.copy) {
		return false
	}
	var readers [2]io.Reader
	for i, file := range [...]io.Reader{part.content.Reader, part.copyReader} {
		seeker, canSeek := file.(io.Seeker)
		if !canSeek {
			return false
		}
		if _, err := seeker.Seek(offset, io.SeekStart); err != nil {
			return false
		}
		readers[i] = io.LimitReader(file, partSize)
	}
	return w.Copier.Equal(readers[0], readers[1], meter)
}

func isSameFileVersion(a, b *fsys.Info) bool { return a.ID == b.ID && a.SameVersion(*b) }
