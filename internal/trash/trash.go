// Package trash saves what a run deletes or overwrites, with a list of all that the
// run changes, so that it can be taken back. It also makes backups, which have no list.
//
// The trash has a directory for each destination and user, and in that a folder for
// each run. Users keep these folders, so every later release must read them.
// docs/trash.md has the format.
package trash

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

const ownerAll = 0o700

// Trash is a directory on disk that holds runs' folders. It need not exist. A Trash serves one run.
type Trash struct {
	// FS is the disk.
	FS fsys.Writable
	At *fsys.Location

	makingRoom sync.Once
	finding    sync.Once
	nearest    *fsys.Location
}

// New returns the trash at a location on the disk.
func New(at *fsys.Location) *Trash { return &Trash{FS: at.Writable(), At: at} }

// NameOf returns what the trash calls a destination. One on an afero.Fs must not pass
// for the path on disk that is spelt alike.
func NameOf(dest *fsys.Location) string {
	if dest.FS.Caps().Disk {
		return dest.Path
	}
	return "afero:" + dest.Path
}

var (
	// destDirName matches the directory of a destination, and runID a run's folder in
	// that: a serial number, and random digits that make it unique in the trash.
	destDirName = regexp.MustCompile(`^into-[0-9a-f]{16}$`)
	runID       = regexp.MustCompile(`^\d{1,9}-[0-9a-f]{6}$`)
)

// destDir returns the directory that holds this user's runs into a destination.
func (t *Trash) destDir(into string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", os.Geteuid(), into))
	return filepath.Join(t.At.Path, fmt.Sprintf("into-%x", sum[:8]))
}

// checkOurs returns an error unless a path is a directory of this user. Several users may
// share a trash, and another's directory must be neither filled nor believed.
func (t *Trash) checkOurs(path string) error {
	link, err := os.Lstat(path)
	if err != nil {
		return err
	}
	info, err := t.FS.Stat(path)
	if err != nil {
		return err
	}
	// Other volumes may show every entry as someone else's.
	ownersCount := t.At.Volume.IDs.Unique() && info.Owner.HasUser
	if !link.IsDir() || (ownersCount && int(info.Owner.User) != os.Geteuid()) {
		return fs.ErrPermission
	}
	return nil
}

// namesIn returns the names in a directory. One that cannot be read counts as empty.
func namesIn(dir string) []string {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer fsys.CloseQuietly(file)
	names, _ := file.Readdirnames(-1)
	return names
}

// runIDs is readRunIDs for a caller that can take a directory which cannot be read for an empty one.
func (t *Trash) runIDs(destDir string) []string {
	ids, _ := t.readRunIDs(destDir)
	return ids
}

// readRunIDs returns the IDs of the runs in a destination's directory, the latest first.
// The serial numbers order them, whatever the clock has done.
func (t *Trash) readRunIDs(destDir string) (ids []string, err error) {
	if err := t.checkOurs(destDir); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(destDir)
	for _, entry := range entries {
		if runID.MatchString(entry.Name()) {
			ids = append(ids, entry.Name())
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(serialOf(b), serialOf(a)) })
	return ids, err
}

func serialOf(id string) int {
	digits, _, _ := strings.Cut(id, "-")
	serial, _ := strconv.Atoi(digits) // The ID has matched runID.
	return serial
}

func (t *Trash) foldersIn(destDir string) (folders []*Folder) {
	for _, id := range t.runIDs(destDir) {
		if folder, err := t.readFolder(filepath.Join(destDir, id)); err == nil {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (t *Trash) destDirs() (dirs []string) {
	for _, name := range namesIn(t.At.Path) {
		path := filepath.Join(t.At.Path, name)
		if destDirName.MatchString(name) && t.checkOurs(path) == nil {
			dirs = append(dirs, path)
		}
	}
	return dirs
}

// Runs returns the folders of one destination, the latest first.
func (t *Trash) Runs(into string) []*Folder {
	old := slices.DeleteFunc(t.version1Folders(), func(f *Folder) bool { return f.Into != into })
	return append(t.foldersIn(t.destDir(into)), old...)
}

// AllRuns returns the folders of every destination, the latest first.
func (t *Trash) AllRuns() []*Folder {
	var folders []*Folder
	for _, dir := range t.destDirs() {
		folders = append(folders, t.foldersIn(dir)...)
	}
	folders = append(folders, t.version1Folders()...)
	slices.SortStableFunc(folders, latestFirst)
	return folders
}

func latestFirst(a, b *Folder) int { return b.Time.Compare(a.Time) }

// Empty removes folders, and returns those that it could. One that a run is using stays.
// The error is a *report.FailureError.
func (t *Trash) Empty(folders []*Folder) (removed []*Folder, err error) {
	var log report.Log
	for _, folder := range folders {
		if err := folder.whileLocked(folder.Remove); err != nil {
			log.Fail("remove", folder.Path, err)
			continue
		}
		removed = append(removed, folder)
	}
	for _, dir := range append(t.destDirs(), t.At.Path) {
		if err := t.removeDebris(dir); err != nil {
			log.Fail("remove", dir, err)
		}
	}
	t.forgetUsage()
	return removed, log.Err()
}
