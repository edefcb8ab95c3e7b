package trash

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

// What a run's folder holds.
const (
	// filesName mirrors the destination. It is all that is needed to get files back by hand.
	filesName = "files"
	// aboutName describes the run. A later line replaces an earlier one with its keyword.
	aboutName = "about.txt"
	// listName has what the run was about to change, and what it did.
	listName = "changes.txt"
)

// About is what is known of a run before it starts.
type About struct {
	// Into is the destination, as NameOf gives it. IsArchive says that it is a file,
	// so that the folder mirrors the directory that holds it.
	Into      string
	IsArchive bool
	// From has the absolute paths of the sources.
	From []string
	// Undoes, unless empty, is the ID of the run that this one took back.
	Undoes string
	// Redoes, unless empty, is the ID of the undo that this run took back. It then counts as a sync.
	Redoes string
	// MountPoint is where the destination's volume was mounted, and Volume its identity.
	// Either may be zero.
	MountPoint string
	Volume     uint64
	// InnerMounts has the mount points in the destination at or below which the run changes something.
	InnerMounts []string
}

// Amount measures saved files and links. Bytes counts the blocks in use.
type Amount struct {
	Files int
	Bytes int64
}

func (a *Amount) add(bytes int64) {
	a.Files++
	a.Bytes += bytes
}

// Folder is what the trash holds of one run.
type Folder struct {
	About
	// Path is the folder itself, and ID its name.
	Path, ID string
	// Time is when the run began to write.
	Time time.Time
	// Kept measures what stays for the folder's whole life: the foreign files, and all
	// that an undo saved. Spare measures the own copies, which may go sooner.
	Kept, Spare Amount
	// WhyNotKept, unless empty, says why some of the run's own copies are not there.
	WhyNotKept string

	trash   *Trash
	version int64
	// lastChange is when the run's last pass began.
	lastChange time.Time
}

// FilesDir returns the counterpart of the destination's root.
func (f *Folder) FilesDir() string { return filepath.Join(f.Path, filesName) }

// header returns the lines that a new folder's description starts with.
func (f *Folder) header() line {
	l := line{}.word("treesync trash 2").end()
	l = l.word("into").text(f.Into).end()
	if f.IsArchive {
		l = l.word("archive").end()
	}
	for _, from := range f.From {
		l = l.word("from").text(from).end()
	}
	if f.Undoes != "" {
		l = l.word("undoes").text(f.Undoes).end()
	}
	if f.Redoes != "" {
		l = l.word("redoes").text(f.Redoes).end()
	}
	l = l.word("volume").text(f.MountPoint).number(int64(f.Volume)).end()
	return l.word("time").number(f.Time.UnixNano()).end()
}

// Describe returns the folder as the library's callers see it.
func (f *Folder) Describe() report.TrashFolder {
	return report.TrashFolder{
		Path: f.FilesDir(), ID: f.ID, Into: f.Into, From: strings.Join(f.From, ", "), Undoes: f.Undoes, Time: f.Time,
		Files: f.Kept.Files + f.Spare.Files, Trashed: f.Kept.Files, Bytes: f.Kept.Bytes + f.Spare.Bytes,
	}
}

func (f *Folder) whyNotKept() (l line) {
	if f.WhyNotKept == "" {
		return nil
	}
	return l.word("not-kept").text(f.WhyNotKept).end()
}

// totals returns the lines that end a pass, or a pruning.
func (f *Folder) totals() line {
	l := f.whyNotKept()
	l = l.word("totals").number(int64(f.Kept.Files)).number(f.Kept.Bytes)
	return l.number(int64(f.Spare.Files)).number(f.Spare.Bytes).end()
}

func (f *Folder) describe(lines line, flush bool) error {
	return appendLines(filepath.Join(f.Path, aboutName), lines, flush)
}

var errNoFolder = errors.New("it is not the folder of a run")

// readFolder reads the description of either version of the format.
func (t *Trash) readFolder(path string) (*Folder, error) {
	f := &Folder{Path: path, ID: filepath.Base(path), trash: t}
	hasTotals := false
	err := readLines(filepath.Join(path, aboutName), func(keyword string, rest *fields) {
		switch keyword {
		case "treesync":
			rest.word()
			f.version = rest.number()
		case "into":
			f.Into = rest.text()
		case "archive":
			f.IsArchive = true
		case "from":
			f.From = append(f.From, rest.text())
		case "undoes":
			f.Undoes = rest.text()
		case "redoes":
			f.Redoes = rest.text()
		case "volume":
			f.MountPoint = rest.text()
			f.Volume = uint64(rest.number())
		case "mount":
			f.InnerMounts = append(f.InnerMounts, rest.text())
		case "time":
			f.Time = time.Unix(0, rest.number())
		case "pass":
			f.lastChange = time.Unix(0, rest.number())
			hasTotals = false
		case "not-kept":
			f.WhyNotKept = rest.text()
		case "totals":
			f.Kept = Amount{Files: int(rest.number()), Bytes: rest.number()}
			f.Spare = Amount{Files: int(rest.number()), Bytes: rest.number()}
			hasTotals = !rest.isDamaged
		case "files": // This and the next are version 1's totals.
			f.Kept.Files = int(rest.number())
			hasTotals = f.Kept.Files > 0
		case "bytes":
			f.Kept.Bytes = rest.number()
		}
	})
	if err != nil {
		return nil, err
	}
	if f.version < 1 || f.version > 2 || f.Time.IsZero() {
		return nil, errNoFolder
	}
	if !hasTotals {
		f.Kept, f.Spare = f.measure(), Amount{}
	}
	return f, nil
}

// measure counts what a run that was killed, or is still going on, has saved.
func (f *Folder) measure() (saved Amount) {
	_ = filepath.WalkDir(f.FilesDir(), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || fsys.IsTempName(entry.Name()) {
			return nil // What cannot be read is not counted.
		}
		if info, err := entry.Info(); err == nil {
			saved.add(info.Size())
		}
		return nil
	})
	return saved
}

// Lock keeps the folder from being pruned or emptied. It returns fsys.ErrLocked if
// someone else is using the folder.
func (f *Folder) Lock() (io.Closer, error) { return f.trash.FS.TryLock(f.Path) }

func (f *Folder) whileLocked(do func() error) error {
	lock, err := f.Lock()
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(lock)
	return do()
}

// retiredSuffix ends the name of a folder that is being removed.
const retiredSuffix = ".removed"

// Remove retires the folder by one rename, so that nobody finds a part of it, and then
// deletes it. The caller holds its lock.
func (f *Folder) Remove() error {
	retired := f.Path + retiredSuffix
	if err := os.Rename(f.Path, retired); err != nil {
		return err
	}
	f.trash.addUsage(usage{kept: -f.Kept.Bytes, spare: -f.Spare.Bytes})
	return removeTree(retired)
}

// removeTree copes with the read-only directories that version 1 has.
func removeTree(top string) error {
	if os.RemoveAll(top) == nil {
		return nil
	}
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, ownerAll) // The removal says what is wrong.
		}
		return nil
	})
	return os.RemoveAll(top)
}

// Files returns a ref to the counterpart of the destination's root, which may be missing.
func (f *Folder) Files() (*fsys.DirRef, error) {
	at, err := fsys.Locate(f.trash.FS, f.Path)
	if err != nil {
		return nil, err
	}
	return fsys.RootRef(at, f.Path).Child(filesName), nil
}
