package trash

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// This file has the format of a run's folder in the trash. Users keep such folders,
// so every later release must read this version. A folder holds:
const (
	// filesName mirrors the destination. It is all that is needed to get files back by hand.
	filesName = "files"
	// aboutName has the aboutFormat. A run that was killed leaves the totals at zero.
	aboutName   = "about.txt"
	aboutFormat = "treesync trash 1\ninto %q\ntime %d\nfiles %d\nbytes %d\n"
	// writtenName has a line in the writtenFormat for each entry that the run wrote.
	writtenName   = "written.txt"
	writtenFormat = "%s %q target %q size %d modified %d changed %d inode %d\n"
)

const (
	// Lifetime is how long a folder is kept, and Capacity how much all may hold.
	Lifetime = 14 * 24 * time.Hour
	Capacity = 2 << 30
	RunLimit = 1 << 30
)

var folderName = regexp.MustCompile(`^\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(_\d+)?$`)

// Folder is what one run has saved in the trash.
type Folder struct {
	// Path is the folder, in which "files" mirrors the destination.
	Path string
	// Into is the absolute path of the destination.
	Into  string
	Time  time.Time
	Files int
	Bytes int64
}

// nameOf keeps a destination on an afero.Fs from passing for the path on disk that is spelt alike.
func nameOf(dest *fsys.Location) string {
	if dest.FS.Caps().Disk {
		return dest.Path
	}
	return "afero:" + dest.Path
}

// write replaces the description whole, since a folder without one is not found.
func (f *Folder) write(flush bool) error {
	temp := filepath.Join(f.Path, aboutName+".new")
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if flush {
		flags |= os.O_SYNC
	}
	file, err := os.OpenFile(temp, flags, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, aboutFormat, f.Into, f.Time.UnixNano(), f.Files, f.Bytes)
	if err = cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(temp, filepath.Join(f.Path, aboutName))
}

// readFolder reports whether a directory of the trash is a run's folder, and describes it.
func readFolder(path string) (f Folder, ok bool) {
	text, err := os.ReadFile(filepath.Join(path, aboutName))
	if err != nil {
		return Folder{}, false
	}
	var nanoseconds int64
	_, err = fmt.Sscanf(string(text), aboutFormat, &f.Into, &nanoseconds, &f.Files, &f.Bytes)
	f.Path, f.Time = path, time.Unix(0, nanoseconds)
	if err == nil && f.Files == 0 {
		f.count()
	}
	return f, err == nil
}

func (f *Folder) count() {
	_ = filepath.WalkDir(f.FilesDir(), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), fsys.TempPrefix) {
			return nil
		}
		f.Files++
		if info, err := entry.Info(); err == nil {
			f.Bytes += info.Size()
		}
		return nil
	})
}

// FilesDir returns the counterpart of the destination's root.
func (f *Folder) FilesDir() string { return filepath.Join(f.Path, filesName) }

// Remove removes the description last, so that a later pruning finds whatever is left.
func (f *Folder) Remove() {
	_ = filepath.WalkDir(f.FilesDir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, ownerAll)
		}
		return nil
	})
	if os.RemoveAll(f.FilesDir()) == nil {
		_ = os.RemoveAll(f.Path)
	}
}

// candidates yields the directories of the trash that may be this user's folders, with their times.
func candidates(trash *fsys.Location) iter.Seq2[string, time.Time] {
	return func(yield func(string, time.Time) bool) {
		entries, _ := os.ReadDir(trash.Path) // A trash that cannot be read is an empty one.
		for _, entry := range entries {
			if !entry.IsDir() || !folderName.MatchString(entry.Name()) {
				continue
			}
			path := filepath.Join(trash.Path, entry.Name())
			info, err := trash.FS.Stat(path)
			isAnothers := trash.Volume.IDs.Unique() && info.Owner.HasUser && int(info.Owner.User) != os.Geteuid()
			if err == nil && !isAnothers && !yield(path, info.Modified) {
				return
			}
		}
	}
}

// List returns the folders that hold something, the latest first.
func List(trash *fsys.Location) (folders []Folder) {
	for path := range candidates(trash) {
		if folder, ok := readFolder(path); ok && folder.Files > 0 {
			folders = append(folders, folder)
		}
	}
	slices.SortFunc(folders, func(a, b Folder) int { return b.Time.Compare(a.Time) })
	return folders
}

// Latest returns the last folder that was saved from a destination, if there is one.
func Latest(trash, dest *fsys.Location) (Folder, bool) {
	for _, folder := range List(trash) {
		if folder.Into == nameOf(dest) {
			return folder, true
		}
	}
	return Folder{}, false
}

// Prune removes the folders that are too old and, if the trash has grown, the oldest
// of those that it has no room for. It never removes the latest for its size.
func Prune(trash *fsys.Location, hasGrown bool) {
	for path, modified := range candidates(trash) {
		if time.Since(modified) <= Lifetime {
			continue
		}
		if folder, ok := readFolder(path); ok {
			removeUnlessInUse(trash, folder)
		}
	}
	if !hasGrown {
		return
	}
	var total int64
	for i, folder := range List(trash) {
		total += folder.Bytes
		if total > Capacity && i > 0 {
			removeUnlessInUse(trash, folder)
		}
	}
}

func removeUnlessInUse(trash *fsys.Location, folder Folder) {
	if lock, err := trash.Writable().TryLock(folder.Path); err == nil {
		defer fsys.CloseQuietly(lock)
		folder.Remove()
	}
}

// Written is an entry that a run has put into the destination.
type Written struct {
	Action Action
	// Path is slash-separated and relative to the destination.
	Path string
	// Target is the text of a link, and Info the version of a file.
	Target string
	Info   fsys.Info
}

// Action says whether there was something under a written entry's name before.
type Action string

const (
	Created  Action = "created"
	Replaced Action = "replaced"
)

func (e Written) writeTo(out io.Writer) {
	info := &e.Info
	fmt.Fprintf(out, writtenFormat, e.Action, e.Path, e.Target, info.Size, info.Modified.UnixNano(), info.Changed.UnixNano(), info.ID.Inode)
}

// Written returns what the run wrote. If it was killed, the list may end early.
func (f *Folder) Written() (entries []Written) {
	file, err := os.Open(filepath.Join(f.Path, writtenName))
	if err != nil {
		return nil
	}
	defer fsys.CloseQuietly(file)
	for lines := bufio.NewReader(file); ; {
		var e Written
		var modified, changed int64
		_, err := fmt.Fscanf(lines, writtenFormat, &e.Action, &e.Path, &e.Target, &e.Info.Size, &modified, &changed, &e.Info.ID.Inode)
		if err != nil {
			return entries
		}
		e.Info.Modified, e.Info.Changed = time.Unix(0, modified), time.Unix(0, changed)
		entries = append(entries, e)
	}
}
