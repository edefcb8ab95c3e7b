package trash

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/work"
)

// Backup is a dated folder that mirrors the destination, and receives all that one run
// deletes or overwrites. It is made when it is first needed.
type Backup struct {
	// Dir holds the dated folders.
	Dir    *fsys.Location
	label  string
	mirror mirror
	folder *fsys.DirRef
}

// NewBackup returns the backup, in dir, of one run into dest. Messages call dir by the
// label. With flush, each entry is on the device before its original goes.
func NewBackup(dest, dir *fsys.Location, label string, flush bool) *Backup {
	b := &Backup{Dir: dir, label: label}
	b.mirror.makeTop = b.makeFolder
	b.mirror.flush = flush
	b.mirror.isPrivate = hasOwnPrivateAncestor(dest, dir)
	return b
}

// hasOwnPrivateAncestor reports whether some directory keeps people out of the destination, but
// not out of dir. It goes by paths, since not every filesystem has IDs.
func hasOwnPrivateAncestor(dest, dir *fsys.Location) bool {
	const searchByAll = 0o011
	isAboveBoth := true
	for depth, above := range dest.Ancestors {
		if !isAboveBoth && above.Dir.Perm&searchByAll != searchByAll {
			return true
		}
		isAboveBoth = isAboveBoth && depth < len(dir.Ancestors) && above.Name == dir.Ancestors[depth].Name
	}
	return false
}

// Folder returns the path of the dated folder, or "" if nothing was saved. It is called after the run.
func (b *Backup) Folder() string {
	if b == nil || b.folder == nil {
		return ""
	}
	return b.folder.Label("")
}

// Save saves an entry of the destination, and leaves it in place: a file that is
// overwritten must never be missing from its name.
func (b *Backup) Save(w *work.Worker, entry Original) error {
	into, err := b.mirror.enter(w, entry.Dir)
	if err != nil {
		return err
	}
	if err := entry.keepSafe(w, into, b.mirror.flush); err != nil || !b.mirror.flush {
		return err
	}
	return into.Sync()
}

// SaveDir saves a directory of the destination, without its entries.
func (b *Backup) SaveDir(w *work.Worker, dir *fsys.DirRef) error {
	_, err := b.mirror.enter(w, dir)
	return err
}

// Unsave is for an entry that has stayed in the destination after all.
func (b *Backup) Unsave(w *work.Worker, dir *fsys.DirRef, name string) { b.mirror.remove(w, dir, name) }

func (b *Backup) makeFolder(w *work.Worker) (*fsys.DirRef, error) {
	if b.folder != nil {
		return b.folder, nil
	}
	dir, err := fsys.MakeDirs(b.Dir, fs.ModePerm, b.mirror.flush)
	if err != nil {
		return nil, err
	}
	root := fsys.RootRef(dir, b.label)
	date := time.Now().Format("2006-01-02_15-04-05")
	name := date
	for n := 2; ; n++ {
		err := b.mirror.mkdir(w, root, name)
		if err == nil {
			b.folder = root.Child(name)
		}
		if !errors.Is(err, fs.ErrExist) {
			return b.folder, err
		}
		name = fmt.Sprintf("%s_%03d", date, n)
	}
}
