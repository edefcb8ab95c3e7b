package archive

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
)

// This file remembers the index of a compressed tar, which otherwise takes
// decompressing all of it. A run that then reads no entry decompresses nothing.

// indexKind changes whenever a tar comes to be indexed in another way.
const indexKind = "tar index 2"

// savedIndex is the index of one version of an archive.
type savedIndex struct {
	Version record.Hash
	Implied int
	Dots    dotCounts
	// Entries has each directory before what is in it.
	Entries []savedEntry
}

type savedEntry struct {
	// Parent counts from 1 in Entries. The root is 0.
	Parent, Number       int
	Name, Target         string
	Kind                 fsys.Type
	Perm                 fs.FileMode
	IsSparse             bool
	Dots                 dotCounts
	Size, Offset         int64
	Seconds, Nanoseconds int64
}

// readWithCache is readCompressedTar, put off until an entry is opened if the index is known.
func (a *Archive) readWithCache(ctx context.Context, file *io.SectionReader, format *format, at *fsys.Location) error {
	a.indexFile = a.locateIndex(at)
	if a.indexFile == nil || !a.restore(a.indexFile.ReadNote()) {
		return a.readCompressedTar(ctx, file, format)
	}
	a.loadContent = sync.OnceValue(func() error {
		fresh := newArchive(a.Options)
		err := fresh.readCompressedTar(ctx, file, format)
		a.content, a.closers = fresh.content, append(a.closers, fresh.closers...)
		err = a.conclude(ctx, at, err)
		if err != nil {
			a.noteFailure("", err)
		}
		return err
	})
	return nil
}

// locateIndex returns nil unless any write to the archive from now on is sure to show in its version.
func (a *Archive) locateIndex(at *fsys.Location) *record.File {
	if a.Cache == nil || !at.Volume.IDs.Unique() || a.changed.IsZero() {
		return nil
	}
	if time.Since(a.changed) <= fsys.StepOf(at.Info.Changed)+record.ClockTick {
		return nil
	}
	key := record.Hash(0).Text(indexKind).Text(at.Path).Number(uint64(a.Strip))
	return &record.File{FS: a.Cache.FS.(fsys.Writable), Dir: a.Cache.Path, Key: key}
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
	saved := savedIndex{Version: a.version, Implied: a.implied, Dots: a.root.dots}
	saved.addChildren(a.root, 0)
	var note bytes.Buffer
	if gob.NewEncoder(&note).Encode(saved) == nil {
		a.indexFile.WriteNote(note.Bytes())
	}
}

func (s *savedIndex) addChildren(dir *entry, position int) {
	for name, e := range dir.children {
		s.Entries = append(s.Entries, savedEntry{
			Parent: position, Number: e.number, Name: name, Target: e.target,
			Kind: e.kind, Perm: e.perm, IsSparse: e.isSparse, Dots: e.dots, Size: e.size, Offset: e.offset,
			Seconds: e.modified.Unix(), Nanoseconds: int64(e.modified.Nanosecond()),
		})
		s.addChildren(e, len(s.Entries))
	}
}

// restore takes the index from a note, if that is of this version of the archive.
func (a *Archive) restore(note []byte) bool {
	var saved savedIndex
	err := gob.NewDecoder(bytes.NewReader(note)).Decode(&saved)
	if err != nil || saved.Version != a.version || saved.Implied > a.impliedLeft() {
		return false
	}
	entries := []*entry{impliedDir()}
	for _, e := range saved.Entries {
		if e.Parent < 0 || e.Parent >= len(entries) {
			return false
		}
		restored := &entry{
			number: e.Number, target: e.Target,
			kind: e.Kind, perm: e.Perm, isSparse: e.IsSparse, dots: e.Dots, size: e.Size, offset: e.Offset,
			modified: time.Unix(e.Seconds, e.Nanoseconds),
		}
		entries[e.Parent].setChild(e.Name, restored)
		entries = append(entries, restored)
	}
	a.root, a.implied = entries[0], saved.Implied
	a.root.dots = saved.Dots
	return true
}
