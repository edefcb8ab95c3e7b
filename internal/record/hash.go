package record

import (
	"math/bits"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// Hash is a 64-bit fingerprint, which is built up one value at a time. It is the
// same in every process, as hash/maphash's is not, and needs no buffer.
type Hash uint64

// Number adds a number. For a given hash, no two numbers give the same result.
func (h Hash) Number(n uint64) Hash {
	x := (uint64(h) ^ n) + 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return Hash(x ^ x>>32)
}

func (h Hash) Time(t time.Time) Hash {
	return h.Number(uint64(t.Unix())<<30 ^ uint64(t.Nanosecond()))
}

func (h Hash) Text(text string) Hash {
	var word uint64
	for i := range len(text) {
		word = word<<8 | uint64(text[i])
		if i%8 == 7 {
			h, word = h.Number(word), 0
		}
	}
	return h.Number(word<<8 | uint64(len(text)%8))
}

func (h Hash) ID(id fsys.ID) Hash { return h.Number(id.Device).Number(id.Inode) }

func (h Hash) Version(info *fsys.Info) Hash {
	return h.Number(uint64(info.Size)).Time(info.Modified).Time(info.Changed)
}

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

// checksumMask is the bits of an entry that a checksum takes the place of. The entry
// can then be found without the checksum, so only a likely file is read.
const checksumMask = 1<<24 - 1

func (h Hash) withChecksum(sum uint32) Hash { return h&^checksumMask | Hash(sum)&checksumMask }

// withAnyChecksum returns the set's entry that is the hash with some checksum, or else the hash.
func (s *set) withAnyChecksum(hash Hash) Hash {
	i, _ := s.find(hash.withChecksum(0))
	if i < len(s.sorted) && s.sorted[i].withChecksum(0) == hash.withChecksum(0) {
		return s.sorted[i]
	}
	return hash
}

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
