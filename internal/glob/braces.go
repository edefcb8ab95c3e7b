package glob

import (
	"errors"
	"fmt"
	"strings"
)

var (
	errUnclosedBrace       = errors.New(`a "{" is not closed (a literal one is "[{]")`)
	errUnclosedClass       = errors.New(`a "[" is not closed (a literal one is "[[]")`)
	errTooManyAlternatives = fmt.Errorf("its braces give more than the limit of %d alternatives", MaxAlternatives)
)

// expandBraces lists what a pattern's braces stand for. It is done once, and
// capped, because matching braces directly takes exponential time.
func expandBraces(pattern string) ([]string, error) {
	spellings, _, err := expandSequence(pattern, "{[")
	return spellings, err
}

// expandSequence expands text up to its end or, if special holds them, up to a
// comma or closing brace of its own level.
func expandSequence(text, special string) (spellings []string, rest string, err error) {
	spellings = []string{""}
	for text != "" {
		var options []string
		switch at := strings.IndexAny(text, special); {
		case at < 0:
			options, text = []string{text}, ""
		case at > 0:
			options, text = []string{text[:at]}, text[at:]
		case text[0] == '[':
			end := strings.IndexByte(text, ']')
			if end < 0 {
				return nil, "", errUnclosedClass
			}
			options, text = []string{text[:end+1]}, text[end+1:]
		case text[0] == '{':
			if options, text, err = expandGroup(text[1:]); err != nil {
				return nil, "", err
			}
		default:
			return spellings, text, nil
		}
		if len(spellings)*len(options) > MaxAlternatives {
			return nil, "", errTooManyAlternatives
		}
		spellings = product(spellings, options)
	}
	return spellings, "", nil
}

// expandGroup expands the text after an opening brace, up to its closing one.
func expandGroup(text string) (options []string, rest string, err error) {
	for {
		spellings, rest, err := expandSequence(text, "{[,}")
		options = append(options, spellings...)
		switch {
		case err != nil:
			return nil, "", err
		case rest == "":
			return nil, "", errUnclosedBrace
		case len(options) > MaxAlternatives:
			return nil, "", errTooManyAlternatives
		case rest[0] == '}':
			return options, rest[1:], nil
		}
		text = rest[1:]
	}
}

func product(heads, tails []string) []string {
	all := make([]string, 0, len(heads)*len(tails))
	for _, head := range heads {
		for _, tail := range tails {
			all = append(all, head+tail)
		}
	}
	return all
}
