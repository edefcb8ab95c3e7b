// Package identity decides whether two paths lead to one thing, through whatever
// view each is reached: a link, a mount, or an afero.Fs.
//
// Inode numbers settle that only on volumes that keep them. Elsewhere they may
// repeat, change or differ between views. There, a temporary name is made in one
// directory and looked for in the other. This probe is the only write that can
// precede the check of a plan.
//
// There are three questions. Same says yes only if IDs or paths prove it. MayBeSame
// also says yes on a clue. ProbeSame and ProbeBeforeDeleting follow a clue up with a
// probe; no function without Probe in its name writes.
package identity

import (
	"path/filepath"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
)

// DirView is a directory as one view shows it.
type DirView struct {
	FS fsys.Filesystem
	// Ref may be nil if only Same and the clues up to ByID are asked.
	Ref  *fsys.DirRef
	Info fsys.Info
	// IDs is the kind that its volume has.
	IDs fsys.IDKind

	listOnce sync.Once
	entries  []fsys.Entry
	listErr  error
}

// At returns the directory at a location.
func At(at *fsys.Location) *DirView {
	return &DirView{FS: at.FS, Ref: fsys.RootRef(at, at.Path), Info: at.Info, IDs: at.Volume.IDs}
}

// Clue is a likeness that proves nothing, but makes two directories worth a closer
// look. Each includes those before it. From BySimilarity on, both may be listed.
type Clue uint8

const (
	// ByLooks means that they have one inode number and the same times, as most views show them.
	ByLooks Clue = iota
	// ByID means that they have one ID, on a volume where IDs may repeat.
	ByID
	// BySimilarity means that they have one inode number, or hold the same names and share
	// their own name or their time.
	BySimilarity
	// ByNames means that they hold the same names.
	ByNames
	// ByLayer means that the first holds all the names of the second, as an overlay does of a layer.
	ByLayer
)

// Same reports whether IDs or paths prove that two directories are one. It reads nothing.
func Same(a, b *DirView) bool { return compare(a, b) == same }

// MayBeSame is Same, but also says yes if nothing is proved and the clue fits.
func MayBeSame(other, ours *DirView, clue Clue) bool {
	if known := compare(other, ours); known != unknown {
		return known == same
	}
	return clue.fits(other, ours)
}

// ProbeSame is Same, but probes if nothing is proved and the clue fits. The probe is
// made in ours, which the sync writes in. If it cannot be, ByLooks decides.
func ProbeSame(other, ours *DirView, clue Clue) bool {
	if known := compare(other, ours); known != unknown {
		return known == same
	}
	if !clue.fits(other, ours) {
		return false
	}
	if found := probe(ours, other); found != unknown {
		return found == same
	}
	return ByLooks.fits(other, ours)
}

// ProbeBeforeDeleting is ProbeSame where a wrong no would delete ours. It follows
// every clue, and says yes in doubt.
func ProbeBeforeDeleting(other, ours *DirView) bool {
	if known := compare(other, ours); known != unknown {
		return known == same
	}
	if ByLooks.fits(other, ours) {
		return true // At most it is a snapshot, and keeping that loses nothing.
	}
	if !ByLayer.fits(other, ours) {
		return false
	}
	switch found := probe(ours, other); {
	case found == same:
		return true
	case !sameTime(other, ours):
		return false
	case found == unknown:
		return true
	}
	// A view that caches its listings shows only what was made through it.
	return other.IDs == fsys.IDsUnsure && probe(other, ours) == same
}

func (c Clue) fits(other, ours *DirView) bool {
	switch {
	case looksAlike(&other.Info, &ours.Info):
		return true
	case c == ByLooks:
		return false
	case other.Info.ID == ours.Info.ID:
		return true
	case c == ByID:
		return false
	case sameInode(&other.Info, &ours.Info):
		return true
	case c == BySimilarity && other.name() != ours.name() && !sameTime(other, ours):
		return false
	}
	mayHaveMore := c == ByLayer || other.mayBeOverlay()
	return holdsNames(other, ours, mayHaveMore)
}

// SameFile reports whether two files are certainly one. The second is on a volume with such IDs.
func SameFile(a, b *fsys.Info, ids fsys.IDKind) bool { return a.ID == b.ID && ids.Unique() }

// verdict is what is known of two directories.
type verdict uint8

const (
	different verdict = iota
	same
	unknown
)

// compareIDs judges two directories by their IDs, which are of the given kinds.
func compareIDs(a, b *fsys.Info, idsOfA, idsOfB fsys.IDKind) verdict {
	idsAreUnique := a.ID.Device == b.ID.Device && (idsOfA.Unique() || idsOfB.Unique())
	switch {
	case a.Type == fsys.Missing || b.Type == fsys.Missing:
		return different
	case idsAreUnique && a.ID == b.ID:
		return same
	case idsAreUnique, idsOfA == fsys.IDsStable && idsOfB == fsys.IDsStable:
		return different
	}
	return unknown
}

// compare judges by IDs and paths. It reads nothing.
func compare(a, b *DirView) verdict {
	byIDs := compareIDs(&a.Info, &b.Info, a.IDs, b.IDs)
	bothExist := a.Info.Type != fsys.Missing && b.Info.Type != fsys.Missing
	// An overlay has the ID of one layer, and may show another.
	mayShowIt := byIDs == different && bothExist && a.mayBeOverlay()
	switch {
	case byIDs != unknown && !mayShowIt:
		return byIDs
	case a.Ref == nil || b.Ref == nil:
		return unknown
	case a.FS.Caps().Immutable || b.FS.Caps().Immutable:
		return different
	case a.FS == b.FS && a.name() == b.name() && a.Ref.RealPath("") == b.Ref.RealPath(""):
		return same
	}
	return unknown
}

// looksAlike proves nothing, but a view mostly changes only the device.
func looksAlike(a, b *fsys.Info) bool {
	return sameInode(a, b) && a.Changed.Equal(b.Changed) && a.Modified.Equal(b.Modified)
}

// sameInode leaves out made-up numbers, which come without a change time.
func sameInode(a, b *fsys.Info) bool { return a.ID.Inode == b.ID.Inode && !a.Changed.IsZero() }

// sameTime allows for a view that keeps only whole seconds.
func sameTime(a, b *DirView) bool {
	timeA, timeB := a.Info.Modified, b.Info.Modified
	if timeA.Nanosecond() == 0 || timeB.Nanosecond() == 0 {
		return timeA.Unix() == timeB.Unix()
	}
	return timeA.Equal(timeB)
}

// holdsNames reports whether a directory has the names of another and, unless it
// may have more, no others. Types do not count, since a view may show a link as
// its target, and nor do temporary names.
func holdsNames(dir, other *DirView, mayHaveMore bool) bool {
	entries, err := dir.list()
	if err != nil {
		return false
	}
	wanted, err := other.list()
	if err != nil {
		return false
	}
	for _, entry := range wanted {
		if !fsys.IsTempName(entry.Name) && fsys.Find(entries, entry.Name) == fsys.Missing {
			return false
		}
	}
	shared := countLasting(wanted)
	return (mayHaveMore && shared > 0) || countLasting(entries) == shared
}

// countLasting counts the entries that are not temporary.
func countLasting(entries []fsys.Entry) (count int) {
	for _, entry := range entries {
		if !fsys.IsTempName(entry.Name) {
			count++
		}
	}
	return count
}

// probe makes a temporary name in one directory, and looks for it in another.
//
// Accepted race: a run that sweeps the directory just then may remove the name first.
func probe(writeIn, lookIn *DirView) verdict {
	var writing fsys.WriteCursor
	var looking fsys.Cursor
	defer writing.Close()
	defer looking.Close()
	dir, err := writing.EnterToWrite(writeIn.Ref)
	name := fsys.TempName(writeIn.Ref.Depth)
	if err != nil || dir.Mkdir(name, 0o700) != nil {
		return unknown
	}
	_, err = looking.Stat(lookIn.Ref, name)
	_ = dir.RemoveDir(name) // Otherwise the next run sweeps it.
	switch {
	case err == nil:
		return same
	case fsys.Absent(err):
		return different
	}
	return unknown
}

// mayBeOverlay reports whether the directory may show several, under the ID of the first.
func (d *DirView) mayBeOverlay() bool { return !d.FS.Caps().Disk && !d.IDs.Unique() }

func (d *DirView) name() string {
	if d.Ref.At != nil {
		return filepath.Base(d.Ref.At.Path)
	}
	return d.Ref.Name
}

// SetEntries spares the directory a second listing. They must be sorted.
func (d *DirView) SetEntries(entries []fsys.Entry) { d.listOnce.Do(func() { d.entries = entries }) }

func (d *DirView) list() ([]fsys.Entry, error) {
	d.listOnce.Do(func() {
		var cursor fsys.Cursor
		defer cursor.Close()
		d.entries, d.listErr = cursor.List(d.Ref)
	})
	return d.entries, d.listErr
}
