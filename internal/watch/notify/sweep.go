package notify

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/gitfiles"
	"github.com/treesync/treesync/internal/record"
)

// This file finds the changes that send no event, by comparing fingerprints.

const (
	pollPause = 250 * time.Millisecond
	// A round works for about a slice, and then rests many times as long, so that
	// it takes well under a hundredth of a core.
	slice       = 2 * time.Millisecond
	restPerWork = 250
	// maxEntryCost keeps a slice in which the process was suspended from earning hours of rest.
	maxEntryCost = 100 * time.Microsecond
	// auditDelay lets one audit cover many removed watches.
	auditDelay = 50 * time.Millisecond
)

// round is a slow walk, which starts again after a pause.
type round struct {
	// isSweep says that it covers all directories, and not just the polled ones.
	isSweep bool
	pause   time.Duration
	timer   *time.Timer
	todo    []*dir
}

// advance does the next slice of a round.
func (t *Tracker) advance(r *round) {
	began := time.Now()
	t.entriesRead = 0
	switch {
	case len(r.todo) > 0:
	case r.isSweep:
		t.audit()
		r.todo = slices.Clone(t.tops)
	default:
		r.todo = slices.Collect(maps.Keys(t.polled))
	}
	for hasTime := true; hasTime && len(r.todo) > 0; hasTime = time.Since(began) < slice {
		d := pop(&r.todo)
		t.check(d)
		if r.isSweep {
			r.todo = slices.AppendSeq(r.todo, maps.Values(d.children))
		}
	}
	rest := restPerWork * min(time.Since(began), time.Duration(t.entriesRead)*maxEntryCost)
	if len(r.todo) == 0 {
		rest = max(rest, r.pause)
	}
	r.timer.Reset(rest)
}

// check passes over a directory that is known to have changed, since a full pass is owed for it.
func (t *Tracker) check(d *dir) {
	t.entriesRead++
	if !t.changed[d] && t.scan(d) {
		t.renew(d)
	}
}

// renew is for a directory whose watch has missed a change, or is about to.
func (t *Tracker) renew(d *dir) {
	t.changes.NeedsFull = true
	t.noteChanged(d)
	_ = t.notifier.Remove(d.path)
	t.watch(d.path)
	t.auditSoon()
}

// noteChanged also has the directory polled for a while, since what was just written may
// be written again without an event, through a map.
func (t *Tracker) noteChanged(d *dir) {
	if d.file != "" && d.parent != nil {
		t.noteChanged(d.parent) // The link may now lead to something of another kind.
	}
	if !d.isDropped {
		t.changed[d] = true
		t.polled[d] = time.Now().Add(t.system.Recent)
	}
}

func (t *Tracker) auditSoon() {
	if t.auditDue == nil {
		t.auditDue = time.After(auditDelay)
	}
}

// audit looks for a lost watch. One goes silently when its volume is unmounted. And if a
// directory is found at its new path before the event of its move is read, both paths
// share one watch, which goes with the old.
func (t *Tracker) audit() {
	t.auditDue = nil
	live := t.notifier.WatchList()
	if len(live) == len(t.watches)-len(t.unwatched) {
		return
	}
	slices.Sort(live)
	for path := range t.watches {
		if _, isLive := slices.BinarySearch(live, path); isLive || t.unwatched[path] {
			continue
		}
		if _, err := os.Lstat(path); err == nil { // Otherwise its event is on the way.
			t.changes.Outdated = true
			return
		}
	}
}

// version adds an entry to a fingerprint. A directory's times change with excluded
// entries too, so they do not count, and neither does the growth of our own log.
func (t *Tracker) version(h record.Hash, in *fsys.DirRef, name string, info fsys.Info) record.Hash {
	t.entriesRead++
	h = h.Text(name).Number(uint64(info.Perm))
	switch {
	case info.Type == fsys.Directory, t.logs.mayHave(info) && t.logs.Has(in.RealPath(name)):
		return h
	case t.hasWriters(in, name, info):
		h++ // Not every write through a map moves the times, so the close must count as a change.
	}
	return h.Version(&info)
}

// hasWriters opens a file only if the answer could be yes.
func (t *Tracker) hasWriters(in *fsys.DirRef, name string, info fsys.Info) bool {
	if runtime.GOOS != "linux" || info.Type != fsys.File || time.Since(info.Changed) > fsys.WritebackTime {
		return false
	}
	file, err := t.cursor.Open(in, name)
	if err != nil {
		return false
	}
	defer fsys.CloseQuietly(file)
	return fsys.HasWriters(file, &info)
}

// Fingerprint changes with where a path on the disk leads and, if asked, with the
// version of a file there. It is zero for a path that leads nowhere.
func Fingerprint(on fsys.Filesystem, path string, ofVersion bool) record.Hash {
	if !on.Caps().Disk {
		return 0
	}
	resolved, err := on.RealPath(path)
	if err != nil {
		return 0
	}
	info, _ := on.Stat(resolved) // What has just gone is described by zeros.
	h := record.Hash(info.Type).Text(resolved)
	if info.Type == fsys.File && ofVersion {
		h = h.ID(info.ID).Version(&info)
	}
	if info.Type == fsys.File { // It is watched through its directory.
		info, _ = on.Stat(filepath.Dir(resolved))
	}
	return h.ID(info.ID)
}

// RepositoryFingerprint changes with the files outside a directory that decide what Git lists in it.
func RepositoryFingerprint(on fsys.Filesystem, dir string) (h record.Hash) {
	dir, err := on.RealPath(dir)
	if err != nil {
		return 0
	}
	for _, path := range gitfiles.Inputs(dir) {
		h = h.Number(uint64(Fingerprint(on, path, true)))
	}
	return h
}

// Logs is the regular files that this process's output, or the command's, goes to.
// Writing to them counts as no change.
type Logs []fs.FileInfo

func FindLogs(outputs ...io.Writer) (logs Logs) {
	for _, output := range outputs {
		file, isFile := output.(*os.File)
		if !isFile {
			continue
		}
		info, err := file.Stat()
		if err == nil && info.Mode().IsRegular() {
			logs = append(logs, info)
		}
	}
	return logs
}

func (logs Logs) Has(path string) bool {
	if len(logs) == 0 || path == "" {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && slices.ContainsFunc(logs, func(log fs.FileInfo) bool { return os.SameFile(log, info) })
}

// mayHave rules out, without a system call, a file that is older than all of them.
func (logs Logs) mayHave(file fsys.Info) bool {
	return slices.ContainsFunc(logs, func(log fs.FileInfo) bool { return !file.Modified.Before(log.ModTime()) })
}
