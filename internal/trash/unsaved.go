package trash

import (
	"os"
	"path/filepath"
	"time"
)

// A sync that gets no folder, or loses it early, leaves a mark after the run before it.
// Otherwise an undo would take that run for the latest, and mix its files into a later state.

// unsavedName is the file, in a destination's directory, that holds the latest mark.
const unsavedName = "unsaved.txt"

// NoteUnsavedSync marks a sync into a destination. It writes nothing unless that has runs.
func (t *Trash) NoteUnsavedSync(into string) {
	destDir := t.destDir(into)
	if ids := t.runIDs(destDir); len(ids) > 0 {
		markUnsaved(destDir, serialOf(ids[0]), time.Now())
	}
}

// noteRetired marks a sync whose folder goes while older ones stay.
func (f *Folder) noteRetired() {
	if _, hasLaterMark := f.UnsavedSyncSince(); !hasLaterMark {
		markUnsaved(filepath.Dir(f.Path), serialOf(f.ID)-1, f.Time)
	}
}

func markUnsaved(destDir string, afterSerial int, when time.Time) {
	replaceFile(filepath.Join(destDir, unsavedName), line{}.word("after").number(int64(afterSerial)).time(when).end())
}

// UnsavedSyncSince returns the time of a sync without a folder that followed the run, if one did.
func (f *Folder) UnsavedSyncSince() (when time.Time, hasFollowed bool) {
	if f.version == 1 {
		return time.Time{}, false
	}
	// A mark that cannot be read is none.
	_ = readLines(filepath.Join(filepath.Dir(f.Path), unsavedName), func(_ string, rest *fields) {
		hasFollowed = rest.number() >= int64(serialOf(f.ID))
		when = rest.time()
	})
	return when, hasFollowed
}

// removeIfUnused removes a destination's directory that has no runs left, with its mark.
func removeIfUnused(destDir string) {
	if names := namesIn(destDir); len(names) == 1 && names[0] == unsavedName {
		_ = os.Remove(filepath.Join(destDir, unsavedName))
	}
	_ = os.Remove(destDir) // This fails if there are runs.
}
