package fsys

import "slices"

// This file lets a cursor find its way back up a tree that is deeper than its capacity.

type level struct {
	tree  *string
	depth int
}

type droppedDir struct {
	ref *DirRef
	id  ID
}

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
