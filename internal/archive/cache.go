package archive

import (
	"context"
	"encoding/binary"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
)

// This file keeps the index of a compressed tar in the cache, since making it takes
// decompressing all of the tar. A run that then reads no entry decompresses nothing.

// indexKind changes whenever a tar comes to be indexed, or its index stored, in another way.
const indexKind = "tar index 4"

// readWithCache is readCompressedTar, put off until an entry is opened if the index is known.
func (a *Archive) readWithCache(ctx context.Context, file *io.SectionReader, format *format) error {
	a.indexFile = a.locateIndex()
	if a.indexFile == nil || !a.restore(a.indexFile.ReadNote()) {
		return a.readCompressedTar(ctx, file, format)
	}
	a.loadContent = sync.OnceValue(func() error {
		fresh := newArchive(a.Options)
		err := fresh.readCompressedTar(ctx, file, format)
		a.content = fresh.content
		a.closers = append(a.closers, fresh.closers...)
		err = a.checkOutcome(ctx, err)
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
	if a.indexFile == nil || a.loadContent != nil { // Reading it has marked it as in use.
		return
	}
	note := binary.AppendUvarint(nil, uint64(a.version))
	note = binary.AppendUvarint(note, uint64(a.Implied))
	a.indexFile.WriteNote(appendEntry(note, a.root))
}

// restore takes the index from a note. It reports whether that is sound, and of this version of the archive.
func (a *Archive) restore(note []byte) bool {
	input := &noteReader{rest: note}
	version := record.Hash(input.number())
	implied := int(input.number())
	if input.isBad || version != a.version || a.ImpliedBeside+implied > maxImplied {
		return false
	}
	root := input.entry(0)
	if input.isBad || len(input.rest) > 0 {
		return false
	}
	a.root, a.Implied = root, implied
	return true
}

// appendEntry appends an entry's numbers, as varints, and its link's text. Then come the
// number of its children and, for each, the name and the entry.
func appendEntry(note []byte, e *entry) []byte {
	var isSparse, hasTime uint64
	if e.isSparse {
		isSparse = 1
	}
	if !e.modified.IsZero() {
		hasTime = 1
	}
	for _, number := range [...]uint64{
		uint64(e.kind), isSparse, uint64(e.perm), uint64(e.dots), uint64(e.number), uint64(e.size), uint64(e.offset),
		hasTime, uint64(e.modified.Unix()), uint64(e.modified.Nanosecond()),
	} {
		note = binary.AppendUvarint(note, number)
	}
	note = appendText(note, e.target)
	note = binary.AppendUvarint(note, uint64(len(e.children)))
	for name, child := range e.children {
		note = appendEntry(appendText(note, name), child)
	}
	return note
}

func appendText(note []byte, text string) []byte {
	return append(binary.AppendUvarint(note, uint64(len(text))), text...)
}

// noteReader reads what appendEntry and appendText have written.
type noteReader struct {
	rest []byte
	// isBad says that the note has ended early, or makes no sense. What is read then means nothing.
	isBad bool
}

func (r *noteReader) number() uint64 {
	number, length := binary.Uvarint(r.rest)
	if length <= 0 {
		r.isBad = true
		return 0
	}
	r.rest = r.rest[length:]
	return number
}

func (r *noteReader) text() string {
	length := r.number()
	if length > uint64(len(r.rest)) {
		r.isBad = true
		return ""
	}
	text := string(r.rest[:length])
	r.rest = r.rest[length:]
	return text
}

// entry reads an entry that lies so many levels below the root, with all that is in it.
func (r *noteReader) entry(depth int) *entry {
	e := &entry{}
	e.kind = fsys.Type(r.number())
	e.isSparse = r.number() != 0
	e.perm = fs.FileMode(r.number())
	e.dots = dotCounts(r.number())
	e.number = int(r.number())
	e.size = int64(r.number())
	e.offset = int64(r.number())
	hasTime := r.number() != 0
	seconds := int64(r.number())
	nanoseconds := int64(r.number())
	if hasTime {
		e.modified = time.Unix(seconds, nanoseconds)
	}
	e.target = r.text()
	if e.kind > fsys.Other || depth > fsys.MaxDepth {
		r.isBad = true
	}
	for left := r.number(); left > 0 && !r.isBad; left-- {
		name := r.text()
		e.setChild(name, r.entry(depth+1))
	}
	return e
}
