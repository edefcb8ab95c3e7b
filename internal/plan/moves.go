package plan

import (
	"slices"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/work"
)

// This file finds the new files whose bytes a stale own copy already holds. Sizes and
// names only say where to look: the record or a reading must show that the bytes are equal.

const (
	// minReadSize is the size below which copying a file costs no more than comparing it.
	minReadSize = 64 << 10
	// A new file is tried against at most so many copies by the record, and by reading.
	maxLookups = 32
	maxReads   = 3
)

// candidate is a stale file, or a new one.
type candidate struct {
	Place
	// info has the type Missing if the file cannot be part of a move.
	info fsys.Info
	// size is that of the copy.
	size int64
	// isTaken marks a stale file that some new one has got.
	isTaken atomic.Bool
}

type moveFinder struct {
	Options
	mayLease bool
	// byName and bySize have the stale own copies, in path order.
	byName map[nameAndSize][]*candidate
	bySize map[int64][]*candidate
}

type nameAndSize struct {
	name string
	size int64
}

// FindMoves turns into a move each creation for which a deletion has the bytes. With
// mayLease it may ask whether a file is mapped.
func (p *Plan) FindMoves(w *work.Worker, options Options, mayLease bool) {
	hasBoth := p.Root.Below&Create != 0 && p.Root.Below&Delete != 0
	if !hasBoth || options.Record.IsEmpty() || !p.Root.Ref.At.FS.Caps().Disk {
		return
	}
	var stale, fresh []*candidate
	p.Root.collectCandidates(&stale, &fresh)
	if len(stale) == 0 || len(fresh) == 0 {
		return
	}
	m := &moveFinder{Options: options, mayLease: mayLease}
	w.Each(len(fresh), func(w *work.Worker, i int) { describeFresh(w, fresh[i]) })
	sizes := map[int64]bool{}
	for _, c := range fresh {
		sizes[c.size] = true
	}
	w.Each(len(stale), func(w *work.Worker, i int) { m.describeStale(w, stale[i], sizes) })
	m.index(stale)
	for _, to := range fresh {
		m.findInRecord(w, to)
	}
	w.Each(len(fresh), func(w *work.Worker, i int) { m.findByReading(w, fresh[i]) })
	p.HasMoves = slices.ContainsFunc(fresh, func(c *candidate) bool { return c.Node.Moved })
}

// collectCandidates leaves out what is in the way of something, and volumes that may have no hard links.
func (d *Dir) collectCandidates(stale, fresh *[]*candidate) {
	for i := range d.Nodes {
		node := &d.Nodes[i]
		isPlainFile := node.Type == fsys.File && node.Detail == nil && d.Volume.IDs.Unique()
		switch {
		case node.Dir != nil:
			node.Dir.collectCandidates(stale, fresh)
		case isPlainFile && node.Op == Delete:
			*stale = append(*stale, &candidate{Place: Place{d, node}})
		case isPlainFile && node.Op == Create:
			*fresh = append(*fresh, &candidate{Place: Place{d, node}})
		}
	}
}

// describeStale leaves a candidate empty unless it is an own copy, and has one of the sizes.
func (m *moveFinder) describeStale(w *work.Worker, c *candidate, sizes map[int64]bool) {
	info, err := w.Dest.Stat(c.Dir.Ref, c.Node.Name)
	if err != nil || info.Type != fsys.File || info.Shared || info.OtherOwner || !sizes[info.Size] {
		return
	}
	if !c.Dir.IsForeign(w, m.Record, c.Node.Name, &info) {
		c.info, c.size = info, info.Size
	}
}

func describeFresh(w *work.Worker, c *candidate) {
	file := c.Node.File()
	info, err := file.Stat(w)
	if err != nil {
		return // The copy will report it.
	}
	c.info, c.size = info, info.Size
	if file.Transformed() {
		c.size = c.Node.Size
	}
}

func (m *moveFinder) index(stale []*candidate) {
	m.byName, m.bySize = map[nameAndSize][]*candidate{}, map[int64][]*candidate{}
	for _, c := range stale {
		if c.info.Type == fsys.File {
			key := nameAndSize{c.Node.Name, c.size}
			m.byName[key] = append(m.byName[key], c)
			m.bySize[c.size] = append(m.bySize[c.size], c)
		}
	}
}

func pairOf(from, to *candidate) filePair {
	return filePair{file: to.Node.File(), dir: from.Dir, name: from.Node.Name, source: to.info, copy: from.info}
}

// findInRecord finds a file whose directory was renamed, which leaves its identity and
// its change time as they were. It is called in path order, in which the first copy of
// that name and size is most likely the one.
func (m *moveFinder) findInRecord(w *work.Worker, to *candidate) {
	if to.info.Type != fsys.File || m.Compare == option.CompareContent {
		return
	}
	key := nameAndSize{to.Node.Name, to.size}
	rivals := m.byName[key]
	for i, from := range rivals[:min(len(rivals), maxLookups)] {
		files := pairOf(from, to)
		if files.isRecorded(w, m.Record) && m.join(from, to, &files) {
			copy(rivals[1:], rivals[:i])
			m.byName[key] = rivals[1:]
			return
		}
	}
}

// findByReading finds a file that was renamed by itself, which renews its change time.
func (m *moveFinder) findByReading(w *work.Worker, to *candidate) {
	if to.Node.Moved || to.info.Type != fsys.File || to.size < minReadSize || to.info.Sparse {
		return
	}
	for _, from := range m.likeliest(to) {
		if !from.isTaken.Load() && m.joinIfEqual(w, from, to) {
			return
		}
	}
}

// likeliest returns the few copies that are worth reading for a new file. Those with its time or name come first.
func (m *moveFinder) likeliest(to *candidate) []*candidate {
	const maxLooks = 1024 // Bounds the work if very many files have one size.
	var likely, others []*candidate
	rivals := m.bySize[to.size]
	named := m.byName[nameAndSize{to.Node.Name, to.size}]
	for _, from := range slices.Concat(named[:min(len(named), maxLooks)], rivals[:min(len(rivals), maxLooks)]) {
		switch {
		case from.isTaken.Load() || slices.Contains(likely, from):
		case from.info.Modified.Equal(to.info.Modified) || from.Node.Name == to.Node.Name:
			likely = append(likely, from)
		case len(others) < maxReads:
			others = append(others, from)
		}
		if len(likely) == maxReads {
			break
		}
	}
	likely = append(likely, others...)
	return likely[:min(len(likely), maxReads)]
}

func (m *moveFinder) joinIfEqual(w *work.Worker, from, to *candidate) bool {
	files := pairOf(from, to)
	defer files.close()
	if !m.suits(from, to, m.wantedFor(&files)) {
		return false
	}
	isEqual, _ := files.haveSameBytes(w, m.mayLease, func(bytes int64) error { // The copy will report an error.
		m.Progress.Bytes.Add(bytes)
		return w.Err()
	})
	return isEqual && files.content.Verify() == nil && m.join(from, to, &files)
}

func (m *moveFinder) wantedFor(files *filePair) WantedMeta {
	return m.Attributes.Wanted(&files.source, &fsys.Info{})
}

// suits reports whether a copy lies on the new file's volume, and has the mode and owner
// that it should have. Only its time may be set afterwards.
func (m *moveFinder) suits(from, to *candidate, wanted WantedMeta) bool {
	diff := wanted.DiffFrom(&from.info, from.Dir.Volume)
	isUnknownMode := m.Attributes.NoPerms && m.Attributes.Chmod != nil
	return from.Dir.Volume == to.Dir.Volume && !diff.Mode && !diff.Owner && !isUnknownMode
}

// join makes a move of two files with equal bytes, and reports whether it could.
func (m *moveFinder) join(from, to *candidate, files *filePair) bool {
	wanted := m.wantedFor(files)
	if !m.suits(from, to, wanted) || from.isTaken.Swap(true) {
		return false
	}
	from.Node.Moved = true
	to.Node.Moved, to.Node.Size = true, 0
	to.Node.Detail = &Detail{MovedFrom: &from.Place, Source: files.source, Dest: files.copy, Wanted: wanted}
	return true
}
