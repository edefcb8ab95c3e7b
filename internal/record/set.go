package record

import (
	"math/bits"
	"slices"
)

// set is an unchanging set of hashes. They are evenly spread, so their top bits
// say nearly where each one is.
type set struct {
	sorted []Hash
	// starts[b] is the index of the first hash whose top bits are b or more.
	starts []uint32
	shift  int
}

func newSet(sorted []Hash) *set {
	topBits := max(1, bits.Len(uint(len(sorted)))-3)
	s := &set{sorted: sorted, starts: make([]uint32, 1<<topBits+1), shift: 64 - topBits}
	for _, hash := range sorted {
		s.starts[hash>>s.shift+1]++
	}
	for b := 1; b < len(s.starts); b++ {
		s.starts[b] += s.starts[b-1]
	}
	return s
}

func (s *set) find(hash Hash) (index int, found bool) {
	bucket := hash >> s.shift
	start, end := s.starts[bucket], s.starts[bucket+1]
	i := slices.Index(s.sorted[start:end], hash)
	return int(start) + i, i >= 0
}

// merge returns the union of two sorted lists.
func merge(a, b []Hash) []Hash {
	if len(a) == 0 {
		return slices.Compact(b)
	}
	union := make([]Hash, 0, len(a)+len(b))
	for _, hash := range b {
		before, _ := slices.BinarySearch(a, hash)
		union = append(union, a[:before]...)
		union = append(union, hash)
		a = a[before:]
	}
	return slices.Compact(append(union, a...))
}
