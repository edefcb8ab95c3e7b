package trash

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// This file removes what the trash need not keep any longer. Nothing here reports an
// error: what cannot be removed now is tried again by a later pruning.

const (
	// Lifetime is how long a folder is kept.
	Lifetime = 14 * 24 * time.Hour
	// keptSyncs is how many of a destination's syncs keep their own copies.
	keptSyncs = 20
	// countInterval is how often all folders are read, unless the usage calls for it sooner.
	countInterval = time.Hour
)

// stampPath is a file whose time says when all folders were last read.
func (t *Trash) stampPath() string { return t.ownFile("pruned") }

// Prune removes what is due. The destinations are those that have gained a folder since the
// last call. With none, and nothing due, it makes one system call.
func (t *Trash) Prune(ctx context.Context, grown ...string) {
	for _, into := range grown {
		t.pruneOldSyncs(ctx, t.destDir(into))
	}
	if t.isCountDue(len(grown) > 0) {
		t.pruneAll(ctx)
	}
}

func (t *Trash) isCountDue(hasGrown bool) bool {
	stamp, err := os.Lstat(t.stampPath())
	if err != nil {
		return hasGrown || t.At.Exists()
	}
	if time.Since(stamp.ModTime()).Abs() > countInterval {
		return true
	}
	if !hasGrown {
		return false
	}
	t.compactUsage()
	estimate, isKnown := t.readUsage()
	return !isKnown || estimate.spare > t.spareLimit()
}

// pruneOldSyncs drops the own copies of all but a destination's latest syncs.
func (t *Trash) pruneOldSyncs(ctx context.Context, destDir string) {
	ids := t.runIDs(destDir)
	if len(ids) <= keptSyncs {
		return
	}
	syncs := 0
	for _, id := range ids {
		folder, err := t.readFolder(filepath.Join(destDir, id))
		if err != nil || folder.Undoes != "" {
			continue
		}
		syncs++
		if syncs <= keptSyncs {
			continue
		}
		isPruned := folder.Spare.Files == 0 && folder.Kept.Files > 0
		if ctx.Err() != nil || (isPruned && syncs > 2*keptSyncs) {
			return // The older ones had their turn long ago.
		}
		_ = folder.whileLocked(func() error { return folder.retire(ctx) })
	}
}

// retire drops a folder's own copies, and the folder too unless it holds something else.
func (f *Folder) retire(ctx context.Context) error {
	if err := f.dropSpare(ctx, tooOld); err != nil || f.Kept.Files > 0 {
		return err
	}
	f.noteRetired()
	return f.Remove()
}

// pruneAll removes the folders that have expired, drops the oldest own copies that there
// is no room for, and counts the rest.
func (t *Trash) pruneAll(ctx context.Context) {
	var folders []*Folder
	for _, folder := range t.AllRuns() {
		if ctx.Err() != nil {
			return
		}
		if !folder.hasExpired() || folder.whileLocked(folder.Remove) != nil {
			folders = append(folders, folder)
		}
	}
	spare := usageOf(folders...).spare
	isOverLimit := spare > t.spareLimit()
	for _, folder := range slices.Backward(folders) {
		// Some slack spares the next few runs a count, but not at the cost of the latest run.
		limit := t.spareLimit()
		if isOverLimit && folder != folders[0] {
			limit -= limit / 10
		}
		if spare <= limit || ctx.Err() != nil {
			break
		}
		spare -= folder.Spare.Bytes
		_ = folder.whileLocked(func() error { return folder.dropSpare(ctx, noRoom) })
	}
	if ctx.Err() != nil {
		return
	}
	for _, dir := range t.destDirs() {
		_ = t.removeDebris(dir)
	}
	_ = t.removeDebris(t.At.Path)
	t.setUsage(usageOf(folders...))
	replaceFile(t.stampPath(), nil)
}

func (f *Folder) hasExpired() bool {
	info, err := os.Stat(f.Path)
	if err != nil {
		return false
	}
	isOld := time.Since(info.ModTime()) > Lifetime
	if f.version == 1 {
		return isOld
	}
	return isOld || (!f.lastChange.IsZero() && time.Since(f.lastChange) > Lifetime)
}

// removeDebris removes from a directory what a kill has left of folders that were being
// made or removed. A destination's directory goes too, if it is then empty.
func (t *Trash) removeDebris(dir string) (err error) {
	for _, name := range namesIn(dir) {
		path := filepath.Join(dir, name)
		id, isRetired := strings.CutSuffix(name, retiredSuffix)
		isFolder := runID.MatchString(id) || version1Name.MatchString(id)
		switch {
		case isFolder && isRetired && t.checkOurs(path) == nil:
			err = errors.Join(err, removeTree(path))
		case runID.MatchString(name) && isOlderThan(path, countInterval):
			_ = os.Remove(path) // This fails unless it never got a description.
		}
	}
	if dir != t.At.Path {
		removeIfUnused(dir)
	}
	return err
}

func isOlderThan(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > age
}

// dropSpare removes the folder's own copies, and notes why. The caller holds its lock.
func (f *Folder) dropSpare(ctx context.Context, why string) error {
	if f.Spare.Files == 0 {
		return nil
	}
	before := usageOf(f)
	// The reason goes first, so that it is there after a kill. On a full volume it must wait.
	f.WhyNotKept = why
	_ = f.describe(f.totals(), false)
	if err := f.removeSpareFiles(ctx, why); err != nil {
		return err
	}
	f.trash.addUsage(usageOf(f).minus(before))
	return f.describe(f.totals(), false)
}

// removeSpareFiles keeps a copy that has changed in the trash, which is nobody's own any more.
func (f *Folder) removeSpareFiles(ctx context.Context, why string) error {
	history, err := f.History()
	if err != nil {
		return err
	}
	files, err := f.Files()
	if err != nil {
		return err
	}
	refs := history.NewRefs(files)
	cursor := fsys.WriteCursor{Cursor: fsys.Cursor{Capacity: 8}}
	defer cursor.Close()
	var changed Amount
	for entry := range history.All() {
		if entry.Saved == nil || (!entry.Saved.IsOwn && entry.Was != fsys.Other) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		err := removeUnlessChanged(&cursor, refs.Of(entry.Parent), entry, &changed)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	f.Kept.Files += changed.Files
	f.Kept.Bytes += changed.Bytes
	f.Spare, f.WhyNotKept = Amount{}, why
	return nil
}

func removeUnlessChanged(cursor *fsys.WriteCursor, ref *fsys.DirRef, entry *Entry, changed *Amount) error {
	dir, err := cursor.EnterToWrite(ref)
	if err != nil {
		return err
	}
	info, err := dir.Stat(entry.Name)
	if err != nil {
		return err
	}
	if !entry.Saved.Matches(&info) {
		changed.add(info.Used)
		return nil
	}
	return dir.Remove(entry.Name)
}
