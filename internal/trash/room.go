package trash

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/plan"
)

// This file decides whether the trash has room, without reading all its folders.

const (
	// CopyLimit is the most that one run copies into the trash.
	CopyLimit = 1 << 30
	// capacity bounds the own copies. Foreign files may always take as much, and more on a large volume.
	capacity = 2 << 30
)

// existing returns the trash or, while that is missing, the nearest directory above it.
func (t *Trash) existing() *fsys.Location {
	t.finding.Do(func() {
		t.nearest = t.At
		for !t.nearest.Exists() && len(t.nearest.Ancestors) > 0 {
			t.nearest, _ = t.nearest.Parent()
		}
	})
	return t.nearest
}

// tenthOfFree returns a tenth of the volume's free space.
// Where the volume does not tell, it returns the capacity.
func (t *Trash) tenthOfFree() int64 {
	free, isKnown := disk.FreeSpace(t.existing().Path)
	if !isKnown {
		return capacity
	}
	return free / 10
}

func (t *Trash) spareLimit() int64 { return min(capacity, t.tenthOfFree()) }

// SharesVolume reports whether a file in a directory of the destination can be renamed into the trash.
func (t *Trash) SharesVolume(dir *plan.Dir) bool {
	at := t.existing()
	return dir.ID.Device == at.Info.ID.Device && dir.Volume.Mount == at.Volume.Mount
}

// MakeRoom drops every own copy in the trash, for a run that has found its destination's
// volume full. The run's Saver may be nil. It reports whether a write is worth trying again.
func (t *Trash) MakeRoom(ctx context.Context, dest *plan.Dir, own *Saver) bool {
	if t.existing().Info.ID.Device != dest.Ref.At.Info.ID.Device {
		return false
	}
	t.makingRoom.Do(func() {
		for _, folder := range t.AllRuns() {
			if folder.Spare.Files > 0 {
				_ = folder.whileLocked(func() error { return folder.dropSpare(ctx, noRoom) }) // The write will fail again.
			}
		}
		if own != nil {
			own.dropSpare(ctx)
		}
	})
	return true
}

// Need measures what a plan must save for good. It is safe for concurrent use.
type Need struct {
	files, bytes, copied atomic.Int64
}

// Files counts the files and links.
func (n *Need) Files() int { return int(n.files.Load()) }

// Cost returns how many bytes saving an entry of a directory would add to the trash, and
// how many of those would have to be copied. The trash may be nil.
func (t *Trash) Cost(dir *plan.Dir, entry *fsys.Info) (bytes, copied int64) {
	if t != nil && t.SharesVolume(dir) && !entry.Shared {
		return entry.Used, 0
	}
	return entry.Used, entry.Used
}

// In returns a function that counts an entry of a directory as one to save in a trash, which may be nil.
func (n *Need) In(t *Trash) func(*plan.Dir, *fsys.Info) {
	return func(dir *plan.Dir, entry *fsys.Info) {
		bytes, copied := t.Cost(dir, entry)
		n.files.Add(1)
		n.bytes.Add(bytes)
		n.copied.Add(copied)
	}
}

// RoomForKept returns how many more bytes of foreign files the trash takes. It reads every folder.
func (t *Trash) RoomForKept() int64 {
	return t.keptLimit() - usageOf(t.AllRuns()...).kept
}

func (t *Trash) keptLimit() int64 { return max(capacity, t.tenthOfFree()) }

// WhyNoRoom says why the trash cannot take what a plan needs, or returns "" if it can.
func (t *Trash) WhyNoRoom(need *Need) string {
	bytes, copied := need.bytes.Load(), need.copied.Load()
	if copied > CopyLimit {
		return fmt.Sprintf("%d MiB would have to be copied to the trash, over the limit of %d", copied>>20, CopyLimit>>20)
	}
	if free, isKnown := disk.FreeSpace(t.existing().Path); isKnown && copied > free+t.spareBytes() {
		return fmt.Sprintf("%d MiB would have to be copied to the trash, whose volume has room for %d", copied>>20, free>>20)
	}
	if estimate, isKnown := t.readUsage(); isKnown && estimate.kept+bytes <= t.keptLimit() {
		return ""
	}
	if room := t.RoomForKept(); bytes > max(room, 0) {
		return fmt.Sprintf("that is %d MiB, and the trash has room for %d", bytes>>20, max(room, 0)>>20)
	}
	return ""
}

// spareBytes estimates what MakeRoom could free.
func (t *Trash) spareBytes() int64 {
	estimate, _ := t.readUsage()
	return estimate.spare
}

// usage is the bytes of a Folder's Kept and Spare, or of many.
type usage struct{ kept, spare int64 }

func usageOf(folders ...*Folder) (u usage) {
	for _, folder := range folders {
		u.kept += folder.Kept.Bytes
		u.spare += folder.Spare.Bytes
	}
	return u
}

func (u usage) minus(other usage) usage { return usage{u.kept - other.kept, u.spare - other.spare} }

func (u usage) line(keyword string) line {
	return line{}.word(keyword).number(u.kept).number(u.spare).end()
}

// The usage file is a cache of the whole trash's usage: a total, from when the folders were
// last counted, and then a line for each change. Accepted race: a line that is added while
// the file is replaced may be lost. The next count mends that, and nothing is refused or pruned on the
// file's word alone.
func (t *Trash) usagePath() string { return t.ownFile("usage") }

// ownFile returns a file at the top of the trash that no other user has.
func (t *Trash) ownFile(name string) string {
	return filepath.Join(t.At.Path, fmt.Sprintf("%s-%d.txt", name, max(os.Geteuid(), 0)))
}

func (t *Trash) readUsage() (u usage, isKnown bool) {
	err := readLines(t.usagePath(), func(keyword string, rest *fields) {
		isKnown = isKnown || keyword == "total"
		u.kept += rest.number()
		u.spare += rest.number()
	})
	return u, isKnown && err == nil
}

// compactUsage sums the file up once it is long, since every run that saves something reads it.
func (t *Trash) compactUsage() {
	const longFile = 1 << 10
	if info, err := os.Lstat(t.usagePath()); err != nil || info.Size() < longFile {
		return
	}
	if total, isKnown := t.readUsage(); isKnown {
		t.setUsage(total)
	}
}

// addUsage does nothing before the first count.
func (t *Trash) addUsage(change usage) {
	if info, err := os.Lstat(t.usagePath()); err == nil && info.Mode().IsRegular() && change != (usage{}) {
		_ = appendLines(t.usagePath(), change.line("add"), false)
	}
}

func (t *Trash) setUsage(total usage) {
	replaceFile(t.usagePath(), total.line("total"))
}

// replaceFile writes a new file, so that it follows no link that another user has put there.
func replaceFile(path string, content []byte) {
	_ = os.Remove(path)
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_, _ = file.Write(content) // Without it, the folders are counted again.
		fsys.CloseQuietly(file)
	}
}

func (t *Trash) forgetUsage() {
	_ = os.Remove(t.usagePath())
	_ = os.Remove(t.stampPath())
}
