package engine

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/review"
	"github.com/treesync/treesync/internal/source"
)

// This file remembers where volumes were mounted, so that a later run sees that one is gone.
// The note goes by the destination's path alone, since it is needed when the volume is not there.

// maxMounts bounds each list of a note. The oldest mount points go first.
const maxMounts = 1024

// mounts has the real paths of some mount points.
type mounts struct {
	// ofDest has those at, above and below the destination, and ofSources those of its sources.
	ofDest, ofSources []string
}

func (m *mounts) encode() string {
	return strings.Join(m.ofDest, "\x00") + "\x00\x00" + strings.Join(m.ofSources, "\x00")
}

func decodeMounts(note string) mounts {
	split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == 0 }) }
	ofDest, ofSources, _ := strings.Cut(note, "\x00\x00")
	return mounts{ofDest: split(ofDest), ofSources: split(ofSources)}
}

// mountWatch is one run's view of the mount points.
type mountWatch struct {
	// known has those that earlier runs saw, and lost those among them that bear on this run, and are gone.
	known, lost mounts

	mu sync.Mutex
	// inDest has those that the planner has met below the destination.
	inDest []string
}

func (m *mountWatch) noteInDest(dir *fsys.DirRef) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inDest = append(m.inDest, dir.RealPath(""))
}

func (r *Run) mountsNote() *record.File {
	return r.cacheFile(record.Hash(0).Text("mounts").Text(r.dest.Path))
}

// mountPointOf returns where a location's volume is mounted, or "" for the filesystem's root.
func mountPointOf(at *fsys.Location) string {
	if !at.FS.Caps().Disk {
		return ""
	}
	for ; len(at.Ancestors) > 0; at, _ = at.Parent() {
		if at.IsMountPoint() {
			return at.Path
		}
	}
	return ""
}

// isMounted says yes if it cannot tell, since the run will then fail by itself.
func isMounted(on fsys.Filesystem, mountPoint string) bool {
	at, err := fsys.Locate(on, mountPoint)
	if err != nil {
		return !fsys.Absent(err)
	}
	return at.IsMountPoint()
}

// pathBelow returns the slash-separated path of one real path below another, or "" if they are equal.
func pathBelow(path, dir string) (below string, isWithin bool) {
	return pathtree.Cut(filepath.ToSlash(path), strings.TrimSuffix(filepath.ToSlash(dir), "/"))
}

// history returns what earlier runs tell about the finished plan.
func (r *Run) history() review.History {
	history := review.History{IsReversed: r.isReversed}
	if !r.remembers() || !r.dest.FS.Caps().Disk {
		return history
	}
	r.mounts.known = r.job.mounts
	if note := r.mountsNote(); note != nil {
		r.mounts.known = decodeMounts(string(note.ReadNote()))
	}
	for _, mountPoint := range r.mounts.known.ofDest {
		if r.writesOn(mountPoint) && !isMounted(r.dest.FS, mountPoint) {
			r.mounts.lost.ofDest = append(r.mounts.lost.ofDest, mountPoint)
			history.LostVolume = mountPoint
		}
	}
	if len(r.mounts.known.ofSources) == 0 || r.Policy.NoRemovals {
		return history
	}
	for _, from := range r.job.Sources.Sources {
		history.LostSources = append(history.LostSources, r.lostMountsOf(from)...)
	}
	return history
}

// writesOn reports whether the plan changes anything at or below a mount point.
func (r *Run) writesOn(mountPoint string) bool {
	below, isInDest := pathBelow(mountPoint, r.root.Path)
	if isInDest && below != "" {
		return r.plan.ChangesBelow(below)
	}
	return r.plan.Top.Op != 0 || r.plan.Root.Below != 0
}

// lostMountsOf also looks at an optional source that is missing, since its volume may be why.
func (r *Run) lostMountsOf(from *source.Source) (lost []review.LostMount) {
	at, err := fsys.Locate(from.FS, from.Path)
	if err != nil || !from.FS.Caps().Disk {
		return nil
	}
	for _, mountPoint := range r.mounts.known.ofSources {
		below, isBelow := pathBelow(mountPoint, at.Path)
		_, isAbove := pathBelow(at.Path, mountPoint)
		if !isBelow {
			below = ""
		}
		if (isBelow || isAbove) && !isMounted(from.FS, mountPoint) {
			r.mounts.lost.ofSources = append(r.mounts.lost.ofSources, mountPoint)
			lost = append(lost, review.LostMount{Source: from, MountPoint: mountPoint, Below: below})
		}
	}
	return lost
}

// saveMounts follows a sync. It forgets a volume once a run has gone ahead without it.
func (r *Run) saveMounts(succeeded bool) {
	if !r.dest.FS.Caps().Disk {
		return
	}
	known, lost := r.mounts.known, r.mounts.lost
	sawAllStale := succeeded && r.Scope == nil && !r.job.NoDelete && !r.plan.HasDropped
	wentAhead := r.job.Allowed().Has(option.Unmounted) && r.plan.Root.Below&plan.Delete != 0
	if !sawAllStale || (r.plan.Preserved > 0 && !wentAhead) { // The volume's copies may still be there.
		lost.ofSources = nil
	}
	now := mounts{
		ofDest:    updateMounts(known.ofDest, lost.ofDest, append(r.mounts.inDest, mountPointOf(r.root))),
		ofSources: updateMounts(known.ofSources, lost.ofSources, r.sources.MountPoints()),
	}
	r.job.mounts = now
	if note := r.mountsNote(); note != nil && now.encode() != known.encode() {
		note.WriteNote([]byte(now.encode()))
	}
}

func updateMounts(known, lost, seen []string) []string {
	list := slices.DeleteFunc(slices.Clone(known), func(path string) bool { return slices.Contains(lost, path) })
	for _, path := range seen {
		isRoot := filepath.Dir(path) == path
		if path != "" && !isRoot && !slices.Contains(list, path) {
			list = append(list, path)
		}
	}
	return list[max(0, len(list)-maxMounts):]
}
