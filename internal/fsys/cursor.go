package fsys

import (
	"errors"
	"io/fs"
	"iter"
	"slices"
	"strings"
)

// Cursor opens refs for one goroutine. It keeps a few handles, so that the
// next ref is usually one call away, and no more, so that the descriptors in
// use are bounded however deep the tree is.
type Cursor struct {
	// Capacity is the most handles to keep. The zero Cursor keeps one.
	Capacity int
	open     []handle // the most recently used last
	volumes  map[uint64]VolumeCaps
	// dropped knows the directories whose handles had to make room, one for each level.
	dropped map[level]droppedDir
}

type handle struct {
	ref *DirRef
	dir Dir
}

// Enter returns a handle that stays valid until the cursor is used again.
func (c *Cursor) Enter(ref *DirRef) (Dir, error) {
	if last := len(c.open) - 1; last >= 0 && c.open[last].ref == ref {
		return c.open[last].dir, nil
	}
	for i := len(c.open) - 2; i >= 0; i-- {
		if found := c.open[i]; found.ref == ref {
			c.open = append(append(c.open[:i], c.open[i+1:]...), found)
			return found.dir, nil
		}
	}
	dir, err := c.openRef(ref)
	if err != nil {
		return nil, err
	}
	// A walk that turns to this ref has finished with its siblings.
	c.open = slices.DeleteFunc(c.open, func(h handle) bool {
		finished := h.ref.label == ref.label && h.ref.Depth >= ref.Depth
		if finished {
			CloseQuietly(h.dir)
		}
		return finished
	})
	if len(c.open) >= max(c.Capacity, 1) {
		c.dropOldest()
	}
	c.open = append(c.open, handle{ref: ref, dir: dir})
	return dir, nil
}

func (c *Cursor) openRef(ref *DirRef) (Dir, error) {
	if ref.At != nil {
		return openVerified(ref.At)
	}
	if dir := c.climbTo(ref); dir != nil {
		return dir, nil
	}
	parent, err := c.Enter(ref.Parent)
	if err != nil {
		return nil, err
	}
	return parent.OpenDir(ref.Name)
}

// openVerified opens a root, which must still be the one that was located:
// only here is a whole path walked, through whatever links have appeared on it.
func openVerified(at *Location) (Dir, error) {
	dir, err := at.FS.OpenRoot(at.Path)
	if err != nil {
		return nil, err
	}
	info, err := dir.Self()
	if err == nil && info.ID != at.Info.ID && !isRenumbered(at, info.ID) {
		err = ErrReplaced
	}
	if err != nil {
		CloseQuietly(dir)
		return nil, err
	}
	return dir, nil
}

// isRenumbered reports whether a root has merely been given another inode number.
func isRenumbered(at *Location, now ID) bool {
	if at.Volume.IDs.Replaced(at.Info.ID, now) {
		return false
	}
	path, err := at.FS.RealPath(at.Path)
	return err == nil && path == at.Path
}

// Stat describes an entry of a ref.
func (c *Cursor) Stat(ref *DirRef, name string) (Info, error) {
	dir, err := c.Enter(ref)
	if err != nil {
		return Info{}, err
	}
	return dir.Stat(name)
}

// Volume describes the volume of a directory, which is on the given device. It asks
// once for each device, and gives the zero VolumeCaps if it cannot.
func (c *Cursor) Volume(ref *DirRef, device uint64) VolumeCaps {
	if volume, known := c.volumes[device]; known {
		return volume
	}
	if at := ref.At; at != nil && at.Info.ID.Device == device && at.Volume != (VolumeCaps{}) {
		return at.Volume
	}
	dir, err := c.Enter(c.parentIfOn(ref, device))
	if err != nil {
		return VolumeCaps{}
	}
	if c.volumes == nil {
		c.volumes = map[uint64]VolumeCaps{}
	}
	c.volumes[device] = dir.Volume()
	return c.volumes[device]
}

// parentIfOn returns a ref's parent if that is on the device, and else the ref.
// The ref itself may be excluded, and then must not be opened.
func (c *Cursor) parentIfOn(ref *DirRef, device uint64) *DirRef {
	if ref.At != nil {
		return ref
	}
	parent, err := c.Enter(ref.Parent)
	if err != nil {
		return ref
	}
	info, err := parent.Self()
	if err != nil || info.ID.Device != device {
		return ref
	}
	return ref.Parent
}

// Open opens a file of a ref. The Reader stays valid whatever the cursor does next.
func (c *Cursor) Open(ref *DirRef, name string) (Reader, error) {
	dir, err := c.Enter(ref)
	if err != nil {
		return nil, err
	}
	return dir.Open(name)
}

// ReadLink reads a link of a ref.
func (c *Cursor) ReadLink(ref *DirRef, name string) (string, error) {
	dir, err := c.Enter(ref)
	if err != nil {
		return "", err
	}
	return dir.ReadLink(name)
}

// List returns the entries of a ref, sorted by name.
func (c *Cursor) List(ref *DirRef) ([]Entry, error) {
	dir, err := c.Enter(ref)
	if err != nil {
		return nil, err
	}
	entries, err := dir.List()
	return sortEntries(entries), err
}

// Pick is List for just some names, which costs nothing for the others.
func (c *Cursor) Pick(ref *DirRef, names iter.Seq[string]) ([]Entry, error) {
	dir, err := c.Enter(ref)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for name := range names {
		info, err := dir.Stat(name)
		if err == nil {
			entries = append(entries, Entry{Name: name, Type: info.Type})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return sortEntries(entries), nil
}

func sortEntries(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

// Find returns the type of the entry with a name in a sorted listing, or Missing.
func Find(entries []Entry, name string) Type {
	i, found := slices.BinarySearchFunc(entries, name, func(e Entry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return Missing
	}
	return entries[i].Type
}

// Close closes the handles. The cursor can be used again.
func (c *Cursor) Close() {
	for _, h := range c.open {
		CloseQuietly(h.dir)
	}
	c.open, c.dropped = nil, nil
}

// level is a depth in the tree that a label identifies.
type level struct {
	tree  *string
	depth int
}

type droppedDir struct {
	ref *DirRef
	id  ID
}

// dropOldest closes the handle that was used longest ago, and notes its ID for climbTo.
func (c *Cursor) dropOldest() {
	oldest := c.open[0]
	c.open = slices.Delete(c.open, 0, 1)
	defer CloseQuietly(oldest.dir)
	if oldest.ref.Depth < climbDepth {
		return
	}
	info, err := oldest.dir.Self()
	if err != nil {
		return
	}
	if c.dropped == nil {
		c.dropped = map[level]droppedDir{}
	}
	c.dropped[level{oldest.ref.label, oldest.ref.Depth}] = droppedDir{ref: oldest.ref, id: info.ID}
}

// climbDepth is the depth from which a directory is worth reaching from below.
const climbDepth = 16

// climbTo opens a dropped directory again by way of "..", or returns nil. Going
// down from the root each time would make the way back up a deep tree quadratic.
// The ID must be the old one, so this is as safe as having kept the handle.
func (c *Cursor) climbTo(ref *DirRef) Dir {
	known := c.dropped[level{ref.label, ref.Depth}]
	if known.ref != ref {
		return nil
	}
	for _, below := range c.open {
		if !below.ref.liesBelow(ref) {
			continue
		}
		dir, err := climb(below.dir, below.ref.Depth-ref.Depth)
		if err != nil {
			return nil
		}
		if info, err := dir.Self(); err == nil && info.ID == known.id {
			return dir
		}
		CloseQuietly(dir)
		return nil
	}
	return nil
}

func climb(from Dir, levels int) (Dir, error) {
	dir, err := from.OpenDir("..")
	for ; levels > 1 && err == nil; levels-- {
		passed := dir
		dir, err = passed.OpenDir("..")
		CloseQuietly(passed)
	}
	return dir, err
}
