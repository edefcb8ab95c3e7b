// Package identity decides whether two paths lead to one thing, through whatever
// view each is reached: a link, a mount, or an afero.Fs.
//
// Inode numbers settle that only on volumes that keep them. Elsewhere they may
// repeat, change or differ between views. There, a temporary name is made in one
// directory and looked for in the other. This probe is the only write that can
// precede the check of a plan.
package identity

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
)

// Dir is a directory as one view shows it.
type Dir struct {
	FS   fsys.Filesystem
	Ref  *fsys.DirRef
	Info fsys.Info
	IDs  fsys.IDKind

	listOnce sync.Once
	entries  []fsys.Entry
	listErr  error
}

func At(at *fsys.Location) *Dir {
	return &Dir{FS: at.FS, Ref: fsys.RootRef(at, at.Path), Info: at.Info, IDs: at.Volume.IDs}
}

// Method is how Same decides where IDs and paths cannot.
type Method uint8

// These methods write nothing, and each says yes more readily than the one before.
const (
	// Certain says no.
	Certain Method = iota
	// ByLooks says yes if the two have one inode number and the same times.
	ByLooks
	// Cautious also takes an equal ID for a yes. It suits a guard.
	Cautious
	// ByNames says yes wherever one of the methods below could.
	ByNames
)

// These methods may probe, and each does so more readily than the one before.
const (
	// ProbeAlike probes what ByLooks would accept.
	ProbeAlike Method = ByNames + 1 + iota
	// ProbeSimilar also probes if they share an inode number, or hold the same
	// names and share their own name or a time.
	ProbeSimilar
	// BeforeWriting probes any that hold the same names.
	BeforeWriting
	// BeforeDeleting also probes what may be one layer of the other, and says yes in doubt.
	BeforeDeleting
)

// Same reports whether two directories are one. The second is one that the sync
// writes in, and so gets the probe.
func Same(other, ours *Dir, method Method) bool {
	if known := compare(other, ours); known != unknown {
		return known == same
	}
	alike := looksAlike(&other.Info, &ours.Info)
	switch {
	case method == Certain:
		return false
	case method == ByLooks:
		return alike
	case method == Cautious:
		return alike || other.Info.ID == ours.Info.ID
	case method == BeforeDeleting && alike:
		return true // At most it is a snapshot, and keeping that loses nothing.
	case !alike && !isWorthProbing(other, ours, method):
		return false
	case method == ByNames:
		return true
	}
	isLikely := alike || (method == BeforeDeleting && sameTime(other, ours))
	found := probe(ours, other)
	if found == different && isLikely && method == BeforeDeleting && other.IDs == fsys.IDsUnsure {
		// A view that caches its listings shows only what was made through it.
		return probe(other, ours) == same
	}
	return found == same || (found == unknown && isLikely)
}

// SameFile reports whether two files are certainly one. The second is on a volume with such IDs.
func SameFile(a, b *fsys.Info, ids fsys.IDKind) bool { return a.ID == b.ID && ids.Unique() }

type verdict uint8

const (
	different verdict = iota
	same
	unknown
)

// compare judges by IDs and paths. It reads nothing.
func compare(a, b *Dir) verdict {
	idsAreUnique := a.Info.ID.Device == b.Info.ID.Device && (a.IDs.Unique() || b.IDs.Unique())
	switch {
	case a.Info.Type == fsys.Missing || b.Info.Type == fsys.Missing:
		return different
	case idsAreUnique && a.Info.ID == b.Info.ID:
		return same
	case idsAreUnique && !a.mayBeOverlay():
		return different
	case a.IDs == fsys.IDsStable && b.IDs == fsys.IDsStable:
		return different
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
func sameTime(a, b *Dir) bool {
	timeA, timeB := a.Info.Modified, b.Info.Modified
	if timeA.Nanosecond() == 0 || timeB.Nanosecond() == 0 {
		return timeA.Unix() == timeB.Unix()
	}
	return timeA.Equal(timeB)
}

func isWorthProbing(other, ours *Dir, method Method) bool {
	switch {
	case method == ProbeAlike:
		return false
	case sameInode(&other.Info, &ours.Info):
		return true
	case method == ProbeSimilar && other.name() != ours.name() && !sameTime(other, ours):
		return false
	}
	// An overlay holds the names of all its layers.
	mayHaveMore := method == ByNames || method == BeforeDeleting || other.mayBeOverlay()
	return holdsNames(other, ours, mayHaveMore)
}

// holdsNames reports whether a directory has the names of another and, unless it
// may have more, no others. Types do not count, since a view may show a link as
// its target, and nor do temporary names.
func holdsNames(dir, other *Dir, mayHaveMore bool) bool {
	entries, err := dir.list()
	if err != nil {
		return false
	}
	wanted, err := other.list()
	if err != nil {
		return false
	}
	found := 0
	for _, entry := range wanted {
		if isLasting(entry) {
			if fsys.Find(entries, entry.Name) == fsys.Missing {
				return false
			}
			found++
		}
	}
	if mayHaveMore && found > 0 {
		return true
	}
	for i := 0; i < len(entries) && found >= 0; i++ {
		if isLasting(entries[i]) {
			found--
		}
	}
	return found == 0
}

func isLasting(entry fsys.Entry) bool { return !fsys.IsTempName(entry.Name) }

// probe makes a temporary name in one directory, and looks for it in another.
func probe(writeIn, lookIn *Dir) verdict {
	var writing, looking fsys.Cursor
	defer writing.Close()
	defer looking.Close()
	handle, err := writing.Enter(writeIn.Ref)
	if err != nil {
		return unknown
	}
	dir, isWritable := handle.(fsys.WriteDir)
	name := fsys.TempName(writeIn.Ref.Depth)
	if !isWritable || dir.Mkdir(name, 0o700) != nil {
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
func (d *Dir) mayBeOverlay() bool { return d.FS != nil && !d.FS.Caps().Disk && !d.IDs.Unique() }

func (d *Dir) name() string {
	if d.Ref.At != nil {
		return filepath.Base(d.Ref.At.Path)
	}
	return d.Ref.Name
}

// SetEntries spares the directory a second listing. They must be sorted.
func (d *Dir) SetEntries(entries []fsys.Entry) { d.listOnce.Do(func() { d.entries = entries }) }

func (d *Dir) list() ([]fsys.Entry, error) {
	d.listOnce.Do(func() {
		var cursor fsys.Cursor
		defer cursor.Close()
		d.entries, d.listErr = cursor.List(d.Ref)
	})
	return d.entries, d.listErr
}

// Within returns the slash-separated path of a location below dir, or "" if it is
// dir itself. It says yes only if that is certain.
func Within(at, dir *fsys.Location) (string, bool) { return within(at, dir, Certain) }

// MayBeWithin is Within for a guard, where a wrong yes does less harm than a wrong no.
func MayBeWithin(at, dir *fsys.Location) (string, bool) { return within(at, dir, Cautious) }

func within(at, dir *fsys.Location, method Method) (string, bool) {
	if at.FS == dir.FS {
		if below, ok := pathBelow(at.Path, dir.Path); ok {
			return below, true
		}
	}
	if !dir.Exists() {
		if len(dir.Ancestors) == 0 {
			return "", false
		}
		parent, name := dir.Parent()
		belowParent, inParent := within(at, parent, method)
		below, inDir := pathtree.Cut(belowParent, name)
		if !inParent || !inDir {
			return "", false
		}
		return below, true
	}
	isDir := func(info fsys.Info) bool {
		return Same(&Dir{Info: info, IDs: idsOf(at, &info)}, &Dir{Info: dir.Info, IDs: dir.Volume.IDs}, method)
	}
	if isDir(at.Info) {
		return "", true
	}
	below := ""
	for _, ancestor := range slices.Backward(at.Ancestors) {
		below = path.Join(ancestor.Name, below)
		if isDir(ancestor.Dir) {
			return below, true
		}
	}
	return "", false
}

// idsOf knows the IDs of only those directories above a location that share its volume.
func idsOf(at *fsys.Location, above *fsys.Info) fsys.IDKind {
	if above.ID.Device == at.Info.ID.Device {
		return at.Volume.IDs
	}
	return fsys.IDsUnsure
}

func pathBelow(at, dir string) (string, bool) {
	below, err := filepath.Rel(dir, at)
	if err != nil || below == ".." || strings.HasPrefix(below, ".."+string(filepath.Separator)) {
		return "", false
	}
	return strings.Join(pathtree.Split(filepath.ToSlash(below)), "/"), true
}

// Loops reports whether following a link in a directory to its target would lead
// back to the link, by the way that was walked or by the real way.
func Loops(dir *fsys.DirRef, target *fsys.Location) bool {
	// Where a path keeps its links, the target shows among its own ancestors.
	isTarget := func(above fsys.Ancestor) bool {
		return above.Dir.ID == target.Info.ID && looksAlike(&above.Dir, &target.Info)
	}
	if target.FS.Caps().LinksInPaths && slices.ContainsFunc(target.Ancestors, isTarget) {
		return true
	}
	for ; dir != nil; dir = dir.Parent {
		if _, isBelow := pathBelow(dir.RealPath(""), target.Path); isBelow {
			return true
		}
		for dir.At == nil { // The directories up to here are on the same real path.
			dir = dir.Parent
		}
	}
	return false
}
