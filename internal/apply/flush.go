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
	waiting []*draft
	bytes   int64
}

// openBatch precedes the first write, since a flush reports only the errors since its handle was opened.
func (a *applier) openBatch() (closeBatch func()) {
	p := a.plan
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
func (b *batch) add(d *draft) (full []*draft) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, d)
	b.bytes += d.size
	if len(b.waiting) >= batchCount || b.bytes >= batchBytes {
		full, b.waiting, b.bytes = b.waiting, nil, 0
	}
	return full
}

// takeRest returns the drafts that still wait, once nobody adds to them.
func (b *batch) takeRest() (rest []*draft) {
	rest, b.waiting, b.bytes = b.waiting, nil, 0
	return rest
}

// placeBatch flushes the volume, and then gives the drafts their names.
func (a *applier) placeBatch(w *work.Worker, full []*draft) {
	if len(full) > 0 && a.flushVolume(w) {
		w.Each(len(full), func(w *work.Worker, i int) { a.renameIntoPlace(w, full[i]) })
	}
	a.discardUnplaced(w, full)
}

// flushVolume reports whether it flushed the volume.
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

// flushDir puts the names in a directory on the device, unless a flush of the volume will.
func (a *applier) flushDir(w *work.Worker, t *target) {
	dir := t.dir
	if !a.flushesEach(dir) {
		return
	}
	handle, err := w.Dest.EnterToWrite(t.ref)
	if err == nil {
		err = handle.Sync()
	}
	if err != nil {
		a.fail(w, "flush", dir, "", err)
	}
}
