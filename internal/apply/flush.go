package apply

import (
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// This file carries out Fsync: a copy is on the device before it gets its name, and
// its name is before anything is deleted. A flush of each file takes ten times as
// long as the copy, so where a whole volume can be flushed, that serves for many.

const (
	// minBatch is the fewest changes for which it is worth flushing what other programs wrote, too.
	minBatch = 32
	// batchBytes bounds the room that copies take beside the files that they will replace.
	batchBytes = 256 << 20
	batchCount = 8 << 10
)

// batch holds the copies that wait under their temporary names for a flush of the volume.
type batch struct {
	root *plan.Dir
	// volume is nil if there are no batches.
	volume fsys.VolumeSyncer

	mu      sync.Mutex
	waiting []installation
	bytes   int64
}

// openBatch precedes the first write, since a flush reports only the errors since its handle was opened.
func (a *applier) openBatch(p *plan.Plan) (closeBatch func()) {
	var cursor fsys.Cursor
	if a.Fsync && p.Root.Volume.SyncsWhole {
		changes, _ := p.Count(plan.Visible)
		if root, err := cursor.Enter(p.Root.Ref); err == nil && changes >= minBatch {
			a.batch.root = p.Root
			a.batch.volume, _ = root.(fsys.VolumeSyncer)
		}
	}
	return cursor.Close
}

func (b *batch) covers(dir *plan.Dir) bool { return b.volume != nil && dir.Volume == b.root.Volume }

// add returns the batch if it is full, and starts another.
func (b *batch) add(in *installation) (full []installation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting, b.bytes = append(b.waiting, *in), b.bytes+in.size
	if len(b.waiting) >= batchCount || b.bytes >= batchBytes {
		full, b.waiting, b.bytes = b.waiting, nil, 0
	}
	return full
}

func (a *applier) revealBatch(w *work.Worker, full []installation) {
	if len(full) > 0 && a.flushVolume(w) {
		w.Each(len(full), func(w *work.Worker, i int) { a.reveal(w, &full[i]) })
	}
	a.discardUnfinished(w, full)
}

func (a *applier) flushVolume(w *work.Worker) bool {
	if a.batch.volume == nil || w.Err() != nil {
		return false
	}
	err := a.batch.volume.SyncVolume()
	if err != nil {
		a.fail(w, "flush", a.batch.root, "", err)
	}
	return err == nil
}

func (a *applier) flushesEach(dir *plan.Dir) bool { return a.Fsync && !a.batch.covers(dir) }

func (a *applier) flush(w *work.Worker, dir *plan.Dir) {
	if !a.flushesEach(dir) {
		return
	}
	handle, err := w.Dest.EnterToWrite(dir.Ref)
	if err == nil {
		err = handle.Sync()
	}
	if err != nil {
		a.fail(w, "flush", dir, "", err)
	}
}
