package glob

import (
	"errors"
	"fmt"
	"strings"
)

// This file expands the braces of a pattern into its alternatives.

var errUnclosedClass = errors.New(`a "[" is not closed (a literal one is "[[]")`)

// piece is text without braces, and the pieces that may follow it.
type piece struct {
	text string
	next []*piece
}

// expandBraces lists what a pattern's braces stand for. It is done once, and
// capped, because matching braces directly takes exponential time. Nothing is
// spelt until all is counted, so each spelling is copied once at most.
func expandBraces(pattern string) ([]string, error) {
	first := &piece{}
	if _, _, _, err := readSequence(first, pattern, "{["); err != nil {
		return nil, err
	}
	var spellings []string
	size := 0
	fits := first.spell(make([]byte, 0, len(pattern)), func(spelling []byte) bool {
		spellings = append(spellings, string(spelling))
		size += len(spelling)
		return size <= MaxExpanded
	})
	if !fits {
		return nil, fmt.Errorf("its braces expand to more than the limit of %d KiB", MaxExpanded>>10)
	}
	return spellings, nil
}

// readSequence reads text into pieces that start at first. It stops at the end or, if
// special holds them, at a comma or closing brace of its own level. It returns the last
// piece, the number of spellings, and the text that is left.
func readSequence(first *piece, text, special string) (last *piece, count int, rest string, err error) {
	last, count = first, 1
	for {
		n, err := plainLength(text, special)
		if err != nil {
			return nil, 0, "", err
		}
		last.text = text[:n]
		text = text[n:]
		if !strings.HasPrefix(text, "{") {
			return last, count, text, nil
		}
		var options int
		last, options, text, err = readGroup(last, text[1:])
		if err != nil {
			return nil, 0, "", err
		}
		count *= options
		if count > MaxAlternatives {
			return nil, 0, "", fmt.Errorf("its braces give more than the limit of %d alternatives", MaxAlternatives)
		}
	}
}

// readGroup reads the text after an opening brace, up to its closing one. Each alternative
// follows before, and is followed by the new piece after.
func readGroup(before *piece, text string) (after *piece, count int, rest string, err error) {
	after = &piece{}
	for {
		first := &piece{}
		last, spellings, rest, err := readSequence(first, text, "{[,}")
		switch {
		case err != nil:
			return nil, 0, "", err
		case rest == "":
			return nil, 0, "", errors.New(`a "{" is not closed (a literal one is "[{]")`)
		}
		before.next = append(before.next, first)
		last.next = []*piece{after}
		count += spellings
		text = rest[1:]
		if rest[0] == '}' {
			return after, count, text, nil
		}
	}
}

// plainLength measures text up to the first special character that is in no class.
func plainLength(text, special string) (int, error) {
	for n := 0; ; {
		at := strings.IndexAny(text[n:], special)
		if at < 0 {
			return len(text), nil
		}
		n += at
		if text[n] != '[' {
			return n, nil
		}
		_, end := classBounds(text[n:])
		if end < 0 {
			return 0, errUnclosedClass
		}
		n += end
	}
}

// spell yields every spelling that starts with head and goes on with p, until told to stop.
func (p *piece) spell(head []byte, yield func([]byte) bool) bool {
	head = append(head, p.text...)
	if p.next == nil {
		return yield(head)
	}
	for _, next := range p.next {
		if !next.spell(head, yield) {
			return false
		}
	}
	return true
}
