package archive

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
)

// indexKind changes whenever a tar comes to be indexed in another way.
const indexKind = "tar index 3"

// savedIndex is the index of one version of a compressed tar, which otherwise takes
// decompressing all of it. A run that then reads no entry decompresses nothing.
type savedIndex struct {
	Version record.Hash
	Implied int
	Root    *entry
}

// readWithCache is readCompressedTar, put off until an entry is opened if the index is known.
func (a *Archive) readWithCache(ctx context.Context, file *io.SectionReader, format *format) error {
	a.indexFile = a.locateIndex()
	if a.indexFile == nil || !a.restore(a.indexFile.ReadNote()) {
		return a.readCompressedTar(ctx, file, format)
	}
	a.loadContent = sync.OnceValue(func() error {
		fresh := newArchive(a.Options)
		err := fresh.readCompressedTar(ctx, file, format)
		a.content, a.closers = fresh.content, append(a.closers, fresh.closers...)
		err = a.conclude(ctx, err)
		if err != nil {
			a.noteFailure("", err)
		}
		return err
	})
	return nil
}

// locateIndex returns nil unless any write to the archive from now on is sure to show in its version.
func (a *Archive) locateIndex() *record.File {
	isSettled := !a.changed.IsZero() && a.at.Volume.ShowsNextChange(&a.at.Info, fsys.FileClock())
	if a.Cache == nil || !a.at.Volume.IDs.Unique() || !isSettled {
		return nil
	}
	key := record.Hash(0).Text(indexKind).Text(a.at.Path).Number(uint64(a.Strip))
	return &record.File{FS: a.Cache.Writable(), Dir: a.Cache.Path, Key: key}
}

// SaveIndex keeps the index for later runs, if it is one that is worth keeping.
func (a *Archive) SaveIndex() {
	if a.indexFile == nil {
		return
	}
	if a.loadContent != nil {
		a.indexFile.KeepAlive()
		return
	}
	var note bytes.Buffer
	if gob.NewEncoder(&note).Encode(savedIndex{a.version, a.Implied, a.root}) == nil {
		a.indexFile.WriteNote(note.Bytes())
	}
}

// restore takes the index from a note, if that is of this version of the archive.
func (a *Archive) restore(note []byte) bool {
	var saved savedIndex
	err := gob.NewDecoder(bytes.NewReader(note)).Decode(&saved)
	if err != nil || saved.Version != a.version || a.ImpliedBeside+saved.Implied > maxImplied {
		return false
	}
	a.root, a.Implied = saved.Root, saved.Implied
	return true
}
