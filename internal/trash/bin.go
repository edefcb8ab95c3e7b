package trash

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/work"
)

// Bin is the folder that one run fills in the trash. Its fields are guarded by the saver's lock.
type Bin struct {
	*Saver
	about Folder
	// lock keeps other runs from pruning the folder.
	lock io.Closer
	// written is nil until the folder is made.
	written     *bufio.Writer
	writtenFile *os.File
}

// NewBin returns the bin for a run into a destination. Nothing is made yet. With a
// nil trash, nothing can be saved.
func NewBin(trash, dest *fsys.Location, flush bool) *Bin {
	b := &Bin{Saver: NewBackup(trash, "", flush), about: Folder{Into: nameOf(dest), Time: time.Now()}}
	b.makeTop = b.open
	return b
}

// open makes the folder, and in it the counterpart of the destination's root.
func (b *Bin) open(w *work.Worker, perm fs.FileMode) (*fsys.DirRef, error) {
	if b.Dir == nil {
		return nil, errors.New("it is no directory of its own")
	}
	if err := os.MkdirAll(b.Dir.Path, ownerAll); err != nil {
		return nil, err
	}
	if b.folder == nil {
		if _, err := b.makeFolder(w, ownerAll); err != nil {
			return nil, err
		}
		b.about.Path = b.folder.RealPath("")
		b.lock, _ = b.Dir.FS.(fsys.Writable).TryLock(b.about.Path) // Only an old folder is in danger.
	}
	if err := b.about.write(b.flush); err != nil {
		return nil, err
	}
	if b.written == nil {
		file, err := os.Create(filepath.Join(b.about.Path, writtenName))
		if err != nil {
			return nil, err
		}
		b.written, b.writtenFile = bufio.NewWriter(file), file
	}
	return b.mkdir(w, b.folder, filesName, perm)
}

// Save is the saver's, for a file or link.
func (b *Bin) Save(w *work.Worker, dir *fsys.DirRef, name string, info fsys.Info) error {
	if err := b.Saver.Save(w, dir, name, info); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.about.Files++
	b.about.Bytes += info.Size
	return nil
}

// Note adds to the list of what the run has written, if it is one that saves something.
func (b *Bin) Note(dir *fsys.DirRef, name string, entry Written) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.written != nil {
		entry.Path = dir.PathOf(name)
		entry.writeTo(b.written)
	}
}

// Close completes the folder, and returns how many entries it holds. Its errors
// cost no file, so none is reported: at worst, an undo removes less.
func (b *Bin) Close() (saved int) {
	if b.folder == nil {
		return 0
	}
	if b.lock != nil {
		defer fsys.CloseQuietly(b.lock)
	}
	if b.written != nil {
		_ = b.written.Flush()
		fsys.CloseQuietly(b.writtenFile)
	}
	if b.about.Files == 0 {
		b.about.Remove()
		return 0
	}
	_ = b.about.write(b.flush)
	b.closeReadOnlyDirs()
	return b.about.Files
}

// closeReadOnlyDirs takes back the permissions that the mirrors needed to be filled.
func (b *Bin) closeReadOnlyDirs() {
	var cursor fsys.Cursor
	defer cursor.Close()
	for _, m := range b.mirrors {
		if m.perm&ownerAll == ownerAll {
			continue
		}
		if dir, err := cursor.EnterToWrite(m.ref); err == nil {
			_ = dir.SetPerm(m.perm | 0o500) // An undo must be able to read it.
		}
	}
}
