package record

import (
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

// Time adds a time.
func (h Hash) Time(t time.Time) Hash {
	return h.Number(uint64(t.Unix())<<30 ^ uint64(t.Nanosecond()))
}

// Text adds a text, so that "ab" and then "c" differ from "a" and then "bc".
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

// ID adds the identity of a file.
func (h Hash) ID(id fsys.ID) Hash { return h.Number(id.Device).Number(id.Inode) }

// Version adds the size and the times of a file.
func (h Hash) Version(info *fsys.Info) Hash {
	return h.Number(uint64(info.Size)).Time(info.Modified).Time(info.Changed)
}
