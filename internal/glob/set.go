package glob

import (
	"iter"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// Set is a list of patterns, laid out as one automaton. Each segment of each
// alternative is a position, followed by one that marks the alternative's end,
// and a State is the positions that a path has reached, a bit each.
type Set struct {
	patterns  []*Pattern
	positions []position
	// words[i] describes the positions from 64*i on.
	words []masks
}

type position struct {
	segment *segment // nil at an end
	// pattern is the index of the pattern that it belongs to.
	pattern int
}

// masks says, for 64 positions, which have each property.
type masks struct {
	// start and end positions are the first and the last of an alternative.
	start    uint64
	end      uint64
	anyDepth uint64
	// final positions are followed by the end, or by nothing but "**".
	final uint64
	// total positions match every path from here on.
	total uint64
	// byFirst and byLast hold the segments that a name with such a first or last
	// byte could match, so that most patterns cost a name nothing.
	byFirst, byLast [buckets]uint64
}

const buckets = 33

// bucket gives ASCII letters of either case one bucket, and all else that is
// not ASCII the last.
func bucket(b byte) int {
	if b >= utf8.RuneSelf {
		return buckets - 1
	}
	return int(b & 31)
}

// NewSet lays the patterns out. A Set never changes, so it is safe for concurrent use.
func NewSet(patterns []*Pattern) *Set {
	count := 0
	for _, pattern := range patterns {
		for _, segments := range pattern.alternatives {
			count += len(segments) + 1
		}
	}
	s := &Set{patterns: patterns, positions: make([]position, 0, count), words: make([]masks, 0, count/64+1)}
	for index, pattern := range patterns {
		for _, segments := range pattern.alternatives {
			for i := range len(segments) + 1 {
				s.addPosition(index, segments[i:], i == 0)
			}
		}
	}
	return s
}

// addPosition adds the position from which an alternative has these segments left to match.
func (s *Set) addPosition(pattern int, rest []*segment, isStart bool) {
	if len(s.positions)%64 == 0 {
		s.words = append(s.words, masks{})
	}
	word := &s.words[len(s.words)-1]
	bit := uint64(1) << (len(s.positions) % 64)
	if isStart {
		word.start |= bit
	}
	if len(rest) == 0 {
		word.end |= bit
		s.positions = append(s.positions, position{pattern: pattern})
		return
	}
	segment := rest[0]
	s.positions = append(s.positions, position{segment: segment, pattern: pattern})
	if len(rest) == 1 || (len(rest) == 2 && rest[1] == anyDepth) {
		word.final |= bit
	}
	if matchesEveryPath(rest) {
		word.total |= bit
	}
	if segment == anyDepth {
		word.anyDepth |= bit
		return
	}
	admit(&word.byFirst, bit, segment, segment.prefix[:min(1, len(segment.prefix))])
	admit(&word.byLast, bit, segment, segment.suffix[max(0, len(segment.suffix)-1):])
}

// admit marks the buckets of the bytes that can stand at one edge of a name,
// given the byte that the segment has there, or "" for a wildcard.
func admit(table *[buckets]uint64, bit uint64, s *segment, edge string) {
	for b := range table {
		mayFoldToEdge := s.normalise != nil && b == buckets-1
		if edge == "" || b == bucket(edge[0]) || mayFoldToEdge {
			table[b] |= bit
		}
	}
}

// matchesEveryPath reports whether the segments are "**", with at most one "*".
func matchesEveryPath(segments []*segment) bool {
	names := 0
	for _, s := range segments {
		if s == anyName {
			names++
		}
		if names > 1 || (s != anyName && s != anyDepth) {
			return false
		}
	}
	return names < len(segments)
}

// Empty reports whether the set has no pattern.
func (s *Set) Empty() bool { return len(s.patterns) == 0 }

// Patterns returns the set's patterns, which must not be changed.
func (s *Set) Patterns() []*Pattern { return s.patterns }

// Root returns the state at the top of a tree.
func (s *Set) Root() State {
	live := make([]uint64, len(s.words))
	for i := range live {
		live[i] = s.words[i].start
	}
	return s.closure(live)
}

// closure lets each "**" stand for no name at all.
func (s *Set) closure(live []uint64) State {
	var carry, remaining uint64
	for i := range live {
		live[i] |= carry
		skipping := live[i] & s.words[i].anyDepth
		live[i] |= skipping << 1
		carry = skipping >> 63
		remaining |= live[i] &^ s.words[i].end
	}
	if remaining == 0 {
		return State{}
	}
	return State{set: s, live: live}
}

// State is what a Set may still match in one directory. The zero State matches nothing.
type State struct {
	set  *Set
	live []uint64
}

// Dead reports whether nothing in the directory can match, at any depth.
func (s State) Dead() bool { return s.live == nil }

// Total returns a pattern that matches all in the directory, at any depth, or nil.
func (s State) Total() *Pattern {
	for i, live := range s.live {
		for at := range ones(i, live&s.set.words[i].total) {
			return s.set.patterns[s.set.positions[at].pattern]
		}
	}
	return nil
}

// Live yields the indexes of the patterns that may still match in the directory. One may come several times.
func (s State) Live() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, live := range s.live {
			for at := range ones(i, live&^s.set.words[i].end) {
				if !yield(s.set.positions[at].pattern) {
					return
				}
			}
		}
	}
}

// Enter returns the state in a subdirectory.
func (s State) Enter(name string) State {
	if s.Dead() {
		return s
	}
	name = Compose(name)
	next := make([]uint64, len(s.live))
	for i, live := range s.live {
		word := &s.set.words[i]
		next[i] |= live & word.anyDepth
		for at := range ones(i, live&word.candidates(name)) {
			if s.set.positions[at].segment.matches(name) {
				next[(at+1)/64] |= 1 << ((at + 1) % 64)
			}
		}
	}
	return s.set.closure(next)
}

// Or returns the state of a directory that goes by two names.
func (s State) Or(other State) State {
	if s.Dead() {
		return other
	}
	both := append([]uint64(nil), s.live...)
	for i, live := range other.live {
		both[i] |= live
	}
	return State{set: s.set, live: both}
}

// Match returns the first pattern that matches an entry of the directory, or nil.
func (s State) Match(name string) *Pattern {
	for index := range s.Matches(name) {
		return s.set.patterns[index]
	}
	return nil
}

// MatchPath is Match for a slash-separated path below the directory.
func (s State) MatchPath(path string) *Pattern {
	for {
		name, rest, nested := strings.Cut(path, "/")
		if !nested {
			return s.Match(name)
		}
		s = s.Enter(name)
		path = rest
	}
}

// Matches yields the indexes of the patterns that match an entry of the directory, in
// order. One may come several times.
func (s State) Matches(name string) iter.Seq[int] {
	return func(yield func(int) bool) {
		if s.Dead() {
			return
		}
		name := Compose(name)
		for i, live := range s.live {
			word := &s.set.words[i]
			for at := range ones(i, live&word.final&(word.anyDepth|word.candidates(name))) {
				p := s.set.positions[at]
				if (p.segment == anyDepth || p.segment.matches(name)) && !yield(p.pattern) {
					return
				}
			}
		}
	}
}

// candidates returns the positions whose segments could match a name, by its first and last byte.
func (m *masks) candidates(name string) uint64 {
	if name == "" {
		return 0
	}
	return m.byFirst[bucket(name[0])] & m.byLast[bucket(name[len(name)-1])]
}

// ones yields the positions whose bits are set in one word of a state.
func ones(word int, set uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; set != 0; set &= set - 1 { // Each turn clears the lowest bit.
			if !yield(word*64 + bits.TrailingZeros64(set)) {
				return
			}
		}
	}
}
