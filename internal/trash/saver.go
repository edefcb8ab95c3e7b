// Package trash saves what a run deletes or overwrites: all of it in a backup, or
// the foreign entries in the trash, which is pruned and can be undone.
package trash

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/work"
)

const ownerAll = 0o700

// Saver fills a folder that mirrors the destination's directories, as far as
// something in them is saved. The folder is made when it is first needed.
type Saver struct {
	// Dir holds the dated folders.
	Dir   *fsys.Location
	label string
	flush bool
	// makeTop makes the counterpart of the destination's root.
	makeTop func(w *work.Worker, perm fs.FileMode) (*fsys.DirRef, error)

	mu      sync.Mutex
	folder  *fsys.DirRef
	mirrors map[*fsys.DirRef]mirror
}

// mirror is the counterpart of a directory, with the mode that the directory had.
type mirror struct {
	ref  *fsys.DirRef
	perm fs.FileMode
}

// NewBackup returns a saver whose dated folder is itself the mirror. Messages call dir by the label.
func NewBackup(dir *fsys.Location, label string, flush bool) *Saver {
	s := &Saver{Dir: dir, label: label, flush: flush, mirrors: map[*fsys.DirRef]mirror{}}
	s.makeTop = s.makeFolder
	return s
}

func (s *Saver) Folder() string {
	if s == nil || s.folder == nil {
		return ""
	}
	return s.folder.Label("")
}

// Save copies an entry of the destination into the folder, and leaves it in
// place: a file that is overwritten must never be missing from its name.
func (s *Saver) Save(w *work.Worker, dir *fsys.DirRef, name string, info fsys.Info) error {
	ref, err := s.Mirror(w, dir)
	if err != nil {
		return err
	}
	into, err := w.Backup.EnterToWrite(ref)
	if err != nil {
		return err
	}
	if info.Type == fsys.Directory {
		err = into.Mkdir(name, info.Perm|ownerAll)
		if errors.Is(err, fs.ErrExist) {
			return nil
		}
	} else {
		err = Original{Cursor: &w.Dest, Dir: dir, Name: name, Info: info}.Clone(w, into, name, s.flush)
	}
	if err == nil && s.flush {
		err = into.Sync()
	}
	return err
}

// Mirror returns the folder's counterpart of a directory, which it makes if need be.
func (s *Saver) Mirror(w *work.Worker, dir *fsys.DirRef) (*fsys.DirRef, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mirror(w, dir)
}

func (s *Saver) mirror(w *work.Worker, dir *fsys.DirRef) (*fsys.DirRef, error) {
	if known, ok := s.mirrors[dir]; ok {
		return known.ref, nil
	}
	original, err := w.Dest.Enter(dir)
	if err != nil {
		return nil, err
	}
	info, err := original.Self()
	if err != nil {
		return nil, err
	}
	var ref *fsys.DirRef
	if dir.Parent == nil {
		ref, err = s.makeTop(w, info.Perm)
	} else if ref, err = s.mirror(w, dir.Parent); err == nil {
		ref, err = s.mkdir(w, ref, dir.Name, info.Perm)
	}
	if err != nil {
		return nil, err
	}
	// What is saved matters more than these, which not every user or volume can set.
	if made, err := w.Backup.EnterToWrite(ref); err == nil {
		_ = made.Chown(".", info.Owner)
		_ = made.SetPerm(info.Perm | ownerAll)
	}
	s.mirrors[dir] = mirror{ref: ref, perm: info.Perm}
	return ref, nil
}

func (s *Saver) makeFolder(w *work.Worker, perm fs.FileMode) (*fsys.DirRef, error) {
	dir, err := fsys.MakeDirs(s.Dir, fs.ModePerm, s.flush)
	if err != nil {
		return nil, err
	}
	root, date := fsys.RootRef(dir, s.label), time.Now().Format("2006-01-02_15-04-05")
	for name, n := date, 2; ; name, n = fmt.Sprintf("%s_%03d", date, n), n+1 {
		folder, err := s.mkdir(w, root, name, perm)
		if err == nil {
			s.folder = folder
		}
		if !errors.Is(err, fs.ErrExist) {
			return folder, err
		}
	}
}

// mkdir shows others no more than the original did.
func (s *Saver) mkdir(w *work.Worker, parent *fsys.DirRef, name string, perm fs.FileMode) (*fsys.DirRef, error) {
	dir, err := w.Backup.EnterToWrite(parent)
	if err == nil {
		err = dir.Mkdir(name, perm|ownerAll)
	}
	if err == nil && s.flush {
		err = dir.Sync()
	}
	return parent.Child(name), err
}

type Original struct {
	Cursor *fsys.WriteCursor
	Dir    *fsys.DirRef
	Name   string
	Info   fsys.Info
}

// Clone gives the entry a second name, which keeps all that it has. Where it cannot,
// it copies the entry with its mode and time and, if it may, its owner.
func (o Original) Clone(w *work.Worker, into fsys.WriteDir, name string, flush bool) error {
	from, err := o.Cursor.EnterToWrite(o.Dir)
	if err != nil {
		return err
	}
	// With other links, it could still change.
	if !o.Info.Shared && from.Link(o.Name, into, name) == nil {
		return nil
	}
	switch o.Info.Type {
	case fsys.File:
		err = o.copyFile(w, into, name, flush)
	case fsys.Symlink:
		var target string
		if target, err = from.ReadLink(o.Name); err == nil {
			err = fsys.WriteLink(into, target, name, func() (fsys.Info, error) { return o.Info, nil })
		}
	default:
		err = errors.New("a FIFO, socket or device cannot be copied")
	}
	if err == nil {
		_ = into.Chown(name, o.Info.Owner)
	}
	return err
}

// copyFile goes by a temporary name, so that a kill leaves no torn file under the real one.
func (o Original) copyFile(w *work.Worker, into fsys.WriteDir, name string, flush bool) error {
	file, err := w.Open(o.Cursor, o.Dir, o.Name)
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(file)
	before, err := file.Info()
	if err != nil {
		return err
	}
	temp := fsys.TempName(o.Dir.Depth)
	perm := fsys.ReadACL(file, ".", before.Perm).Narrow(before.Perm)
	meta := fsys.Meta{Perm: perm, Withheld: fsys.GroupOnly(perm), Modified: before.Modified, Flush: flush}
	err = fsys.WriteFile(into, temp, &meta, func(saved fsys.Writer) error {
		if _, err := w.Copier.Copy(saved, file, before, w.Meter); err != nil {
			return err
		}
		after, err := file.Info()
		if o.Info.Shared { // Deleting another of its names renews its change time.
			after.Changed = before.Changed
		}
		if err == nil && !before.SameVersion(after) {
			return fsys.ErrChanged
		}
		return err
	})
	if err != nil {
		return err
	}
	if err = into.Rename(temp, name); err != nil {
		_ = into.Remove(temp) // The first error says more.
	}
	return err
}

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
		b.lock, _ = b.Dir.Writable().TryLock(b.about.Path) // Only an old folder is in danger.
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
	var cursor fsys.WriteCursor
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
