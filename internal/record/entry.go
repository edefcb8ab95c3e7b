package record

import (
	"cmp"
	"slices"
)

// entry is what the record knows of one version of a copy, or one fact. Its bits are:
//
//	high: 32 of the directory, 32 of the key
//	low:  16 of the key, 2 for the kind, 46 of the value
//
// Sorting thus keeps a directory's entries together. A changed source passes for the
// recorded one with a chance of 1 in 2^46, and a foreign file for an own copy with a
// chance of n in 2^48, where n is the size of its directory.
type entry struct{ high, low uint64 }

const (
	entrySize = 16
	valueBits = 46
	valueMask = 1<<valueBits - 1
	// keyMask leaves of low what belongs to the key.
	keyMask = uint64(0xffff) << 48
)

// kind says what the value of an entry is.
type kind uint8

const (
	// The zero kind has no value: it is a fact, or a copy that is only known to be our own.
	_ kind = iota
	// checksummed has the checksum of a copy whose edits may not show in its times.
	checksummed
	// paired has the fingerprint of the copy together with the source that it equals.
	paired
	// erased takes an earlier entry back.
	erased
)

// dirTag stands for a directory in its entries.
type dirTag uint32

func tagOf(dir Hash) dirTag { return dirTag(dir >> 32) }

// keyOf returns the plain entry for something in a directory.
func keyOf(dir, what Hash) entry {
	return entry{high: uint64(tagOf(dir))<<32 | uint64(what)>>32, low: uint64(what) << 48}
}

func (e entry) key() entry  { return entry{high: e.high, low: e.low & keyMask} }
func (e entry) dir() dirTag { return dirTag(e.high >> 32) }
func (e entry) kind() kind  { return kind(e.low >> valueBits & 3) }

// with returns the entry that has the same key, and another value.
func (e entry) with(k kind, value Hash) entry {
	return entry{high: e.high, low: e.low&keyMask | uint64(k)<<valueBits | uint64(value)&valueMask}
}

func compareKeys(a, b entry) int {
	if a.high != b.high {
		return cmp.Compare(a.high, b.high)
	}
	return cmp.Compare(a.low&keyMask, b.low&keyMask)
}

// search returns the index of the first entry whose key is not less than the given one.
func search(sorted []entry, key entry) int {
	low, high := 0, len(sorted)
	for low < high {
		middle := int(uint(low+high) >> 1)
		e := sorted[middle]
		if e.high < key.high || (e.high == key.high && e.low < key.low) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// latestOfEach sorts entries that are in the order in which they were made, and keeps the last for each key.
func latestOfEach(entries []entry) []entry {
	slices.Reverse(entries)
	slices.SortStableFunc(entries, compareKeys)
	return slices.CompactFunc(entries, func(a, b entry) bool { return a.key() == b.key() })
}

// mostTellingOfEach sorts one run's entries, and keeps for each key the one that says most.
func mostTellingOfEach(entries []entry) []entry {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(compareKeys(a, b), cmp.Compare(b.low, a.low)) })
	return slices.CompactFunc(entries, func(a, b entry) bool { return a.key() == b.key() })
}

// merge applies sorted changes to sorted entries. It may reuse the changes' memory.
func merge(entries, changes []entry) []entry {
	if len(entries) == 0 {
		return slices.DeleteFunc(changes, func(e entry) bool { return e.kind() == erased })
	}
	if len(changes) == 0 {
		return entries
	}
	merged := make([]entry, 0, len(entries)+len(changes))
	for _, change := range changes {
		before := search(entries, change.key())
		merged = append(merged, entries[:before]...)
		entries = entries[before:]
		if len(entries) > 0 && entries[0].key() == change.key() {
			entries = entries[1:]
		}
		if change.kind() != erased {
			merged = append(merged, change)
		}
	}
	return append(merged, entries...)
}
