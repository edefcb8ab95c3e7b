package record

import (
	"io"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
)

// table is the entries that earlier runs have left. It is safe for concurrent use.
type table interface {
	// find returns the entry with a key. With use, it notes that the run still needs the entry.
	find(key entry, use bool) (found entry, ok bool)
	isEmpty() bool
}

// wholeTable has all entries in memory, and knows which of them the run has used.
type wholeTable struct {
	sorted []entry
	// starts[b] is the index of the first entry whose top bits, high>>shift, are b or more.
	starts []uint32
	shift  uint
	// used has a bit for each entry.
	used []atomic.Uint64
}

func newWholeTable(sorted []entry) *wholeTable {
	// About 16 entries to a bucket make a search short, and the index small.
	indexBits := bits.Len(uint(len(sorted) / 16))
	t := &wholeTable{
		sorted: sorted,
		starts: make([]uint32, 1<<indexBits+1),
		shift:  uint(64 - indexBits),
		used:   make([]atomic.Uint64, len(sorted)/64+1),
	}
	for _, e := range sorted {
		t.starts[e.high>>t.shift+1]++
	}
	for b := 1; b < len(t.starts); b++ {
		t.starts[b] += t.starts[b-1]
	}
	return t
}

func (t *wholeTable) isEmpty() bool { return len(t.sorted) == 0 }

func (t *wholeTable) find(key entry, use bool) (entry, bool) {
	bucket := key.high >> t.shift
	start, end := int(t.starts[bucket]), int(t.starts[bucket+1])
	i := start + search(t.sorted[start:end], key)
	if i == end || t.sorted[i].key() != key {
		return entry{}, false
	}
	if use {
		t.used[i/64].Or(1 << (i % 64))
	}
	return t.sorted[i], true
}

func (t *wholeTable) isUsed(i int) bool { return t.used[i/64].Load()&(1<<(i%64)) != 0 }

// pageEntries is how many entries a pagedTable reads at once.
const pageEntries = 128

// pagedTable reads only the pages of a file that its searches need, so that the cost of a
// run on a few paths does not follow the size of the tree.
//
// It has no checksum to go by. But damage can only make an entry be missed, since no
// accident will produce a fingerprint.
type pagedTable struct {
	file  io.ReaderAt
	count int
	// recent is the file's journal, the latest entry last. It outranks the pages.
	recent []entry

	mu    sync.Mutex
	pages map[int][]entry
}

func (t *pagedTable) isEmpty() bool { return t.count+len(t.recent) == 0 }

func (t *pagedTable) find(key entry, _ bool) (entry, bool) {
	for _, recent := range slices.Backward(t.recent) {
		if recent.key() == key {
			return recent, recent.kind() != erased
		}
	}
	low, high := 0, (t.count+pageEntries-1)/pageEntries
	for low < high {
		middle := (low + high) / 2
		page := t.page(middle)
		i := search(page, key)
		switch {
		case i == len(page):
			low = middle + 1
		case page[i].key() == key:
			return page[i], true
		case i > 0:
			return entry{}, false
		default:
			high = middle
		}
	}
	return entry{}, false
}

// page returns nil if it cannot be read.
func (t *pagedTable) page(number int) []entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	if page, isRead := t.pages[number]; isRead {
		return page
	}
	first := number * pageEntries
	page, _ := readEntries(t.file, first, min(pageEntries, t.count-first))
	t.pages[number] = page
	return page
}
