package record

import (
	"math/bits"
	"slices"
)

// groupBits is how many of an entry's top bits come from its directory. That puts
// the entries which a worker looks up in a row into the same few cache lines.
// A changed file then passes for a recorded one with a chance of n in 2^52, where
// n is the size of its group: about its directory, plus a 4,096th of the tree.
const groupBits = 12

// inGroup gives an entry the top bits of its directory's key.
func (h Hash) inGroup(dir Hash) Hash {
	const ownBits = 1<<(64-groupBits) - 1
	return dir&^ownBits | h&ownBits
}

func (h Hash) group() uint64 { return uint64(h) >> (64 - groupBits) }

// set is an unchanging set of hashes.
type set struct {
	sorted []Hash
	// starts[g] is the index of the first hash whose group is g or more.
	starts [1<<groupBits + 1]uint32
}

func newSet(sorted []Hash) *set {
	s := &set{sorted: sorted}
	for _, hash := range sorted {
		s.starts[hash.group()+1]++
	}
	for g := 1; g < len(s.starts); g++ {
		s.starts[g] += s.starts[g-1]
	}
	return s
}

func (s *set) has(hash Hash) bool {
	_, found := s.find(hash)
	return found
}

// find starts from a guess: a group's hashes are evenly spread, so the value of
// one says nearly where it is.
func (s *set) find(hash Hash) (index int, found bool) {
	start, end := int(s.starts[hash.group()]), int(s.starts[hash.group()+1])
	guess, _ := bits.Mul64(uint64(hash)<<groupBits, uint64(end-start))
	i := start + int(guess)
	for i > start && s.sorted[i] > hash {
		i--
	}
	for i < end && s.sorted[i] < hash {
		i++
	}
	return i, i < end && s.sorted[i] == hash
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
