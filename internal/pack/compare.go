package pack

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/work"
)

// This file compares the entries with those of the old archive. A file is equal to its
// entry if the record says so, or if the bytes of both are read and found so.

// deletion is an entry of the old archive that the new one lacks.
type deletion struct {
	path string
	kind fsys.Type
}

// maxDeletedText bounds the names of the deletions, each of which also counts for
// its own size. A small archive can hold any number.
const maxDeletedText = 256 << 20

var errTooManyDeleted = errors.New("it has too many entries to list")

// compareEntries sets the change of each entry, and lists the deletions. It fails if the old archive cannot be read.
func (p *Plan) compareEntries(w *work.Worker) (err error) {
	if p.old, err = openOld(w, p.Archive); err != nil {
		return err
	}
	// What is read now may be recorded only if a later write would show.
	archive := p.Archive
	archive.Info.MayBeMapped = fsys.MayBeMapped(p.old.file, &archive.Info, &archive.Volume, !p.tree.NoLeases)

	var next, text int
	// unsure holds the entries of a zip whose contents decide. They are read afterwards, in parallel.
	var unsure []*entry
	err = p.old.scan(w.Context(), p.Format, func(old *oldEntry) error {
		oldPath := cleanPath(old.name)
		at, isWanted := p.find(oldPath, next)
		switch {
		case oldPath == "":
		case !isWanted || (p.entries[at].kind == fsys.Directory) != (old.kind == fsys.Directory):
			p.deleted = append(p.deleted, deletion{strings.Clone(oldPath), old.kind})
			if text += len(oldPath) + 32; text > maxDeletedText {
				return errTooManyDeleted
			}
		case !p.compareHeaders(p.entries[at], old):
		case old.content == nil:
			unsure = append(unsure, p.entries[at])
		default:
			p.compareContent(w, p.entries[at], old.content)
		}
		next = at + 1
		return nil
	})
	if err != nil {
		return err
	}
	p.compareZipContents(w, unsure)
	p.dropVanished()
	return p.old.verify()
}

// cleanPath takes "./a/" for "a", as those who unpack an archive do.
func cleanPath(name string) string {
	clean := strings.TrimPrefix(path.Clean(name), "/")
	if clean == "." {
		return ""
	}
	return clean
}

// find returns the index of the entry with a path, or of the one after it. It tries a guess first.
func (p *Plan) find(path string, guess int) (index int, found bool) {
	if guess < len(p.entries) && p.entries[guess].comparePath(path) == 0 {
		return guess, true
	}
	return slices.BinarySearchFunc(p.entries, path, (*entry).comparePath)
}

// compareHeaders sets an entry's change as far as the old entry's header tells. It
// reports whether the contents must be compared too.
func (p *Plan) compareHeaders(e *entry, old *oldEntry) (isUnsure bool) {
	isRepeated := e.change != created
	if isRepeated || e.kind != old.kind {
		e.change, e.isKnown = updated, false
		return false
	}
	e.change, e.data = unchanged, old.data
	hasOwner := old.user == p.User && old.group == p.Group
	if old.perm != e.perm || old.modified != e.modified || !hasOwner {
		e.change = retouched
	}
	var mayBeEqual bool
	switch {
	case e.kind == fsys.Directory:
		return false
	case e.isKnown:
		e.size = old.size // A transformed file has not been measured.
		return false
	case e.kind == fsys.File:
		mayBeEqual = e.size == old.size || e.size == 0 // The files of /proc claim to be empty.
	case p.Format == option.PackZip:
		mayBeEqual = e.zipSize() == old.size
	case e.linkText() == old.link:
		return false
	}
	if !mayBeEqual {
		e.change = updated
	}
	return mayBeEqual
}

func (p *Plan) compareZipContents(w *work.Worker, unsure []*entry) {
	readers := sync.Pool{New: func() any { return newZipContentReader() }}
	w.Each(len(unsure), func(w *work.Worker, i int) {
		e := unsure[i]
		if e.change == updated {
			return // Its name came again.
		}
		reader := readers.Get().(*zipContentReader)
		defer readers.Put(reader)
		content, err := reader.open(p.old, e.data)
		if err != nil {
			e.change = updated
			return
		}
		p.compareContent(w, e, content)
	})
}

// compareContent makes an entry an update unless it has the old entry's content.
func (p *Plan) compareContent(w *work.Worker, e *entry, old io.Reader) {
	if e.kind == fsys.Symlink {
		if !w.Copier.Equal(strings.NewReader(e.linkText()), old, w.Meter) {
			e.change = updated
		}
		return
	}
	perm, modified := e.perm, e.modified
	file, err := p.open(w, e)
	if err != nil {
		p.failIfUnread(w, e, err)
		return
	}
	defer file.Close()
	content := &countingReader{in: file.Reader}
	isEqual := w.Copier.Equal(content, old, func(bytes int64) error {
		p.Progress.Bytes.Add(bytes)
		return w.Err()
	})
	if !isEqual || file.Verify() != nil {
		e.change = updated
		return
	}
	e.isKnown = true
	if content.count != e.size {
		e.correctSize(content.count)
	}
	if e.perm != perm || e.modified != modified {
		e.change = retouched // It has been changed since the walk.
	}
}

// countingReader counts the bytes that it passes on.
type countingReader struct {
	in    io.Reader
	count int64
}

func (r *countingReader) Read(buffer []byte) (int, error) {
	n, err := r.in.Read(buffer)
	r.count += int64(n)
	return n, err
}

// dropVanished takes out the entries whose files are gone. One that the old archive has becomes a deletion.
func (p *Plan) dropVanished() {
	p.entries = slices.DeleteFunc(p.entries, func(e *entry) bool {
		if e.hasVanished && e.change != created {
			p.deleted = append(p.deleted, deletion{e.path(), e.kind})
		}
		return e.hasVanished
	})
	slices.SortFunc(p.deleted, func(a, b deletion) int { return comparePaths(a.path, b.path) })
}
