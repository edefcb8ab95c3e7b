package transform

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sync"
)

// values is maps of names to replacements, of which the later override the earlier.
type values []map[string]string

func (v values) lookup(name []byte) (string, bool) {
	for _, layer := range slices.Backward(v) {
		if value, ok := layer[string(name)]; ok {
			return value, true
		}
	}
	return "", false
}

type UnknownNameError struct {
	name string
	Line int
}

func (u UnknownNameError) Error() string { return fmt.Sprintf("expand has no value for %q", u.name) }

// reference matches ${name} or $name. Its bound keeps a text full of unclosed
// braces from taking quadratic time, but makes it slow to compile.
var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\$(?:\{([^}\n]{0,256})\}|([A-Za-z_][A-Za-z0-9_]*))`)
})

// expand replaces ${name} and $name, and reads \$ as a dollar.
func expand(text []byte, known values) ([]byte, error) {
	result := make([]byte, 0, len(text))
	for rest := text; len(result) <= MaxSize; {
		at := bytes.IndexByte(rest, '$')
		if at < 0 {
			return append(result, rest...), nil
		}
		if at > 0 && rest[at-1] == '\\' {
			result, rest = append(append(result, rest[:at-1]...), '$'), rest[at+1:]
			continue
		}
		result, rest = append(result, rest[:at]...), rest[at:]
		found := reference().Find(rest)
		if found == nil {
			result, rest = append(result, '$'), rest[1:]
			continue
		}
		name := bytes.TrimSuffix(bytes.TrimPrefix(found[1:], []byte("{")), []byte("}"))
		value, ok := known.lookup(name)
		if !ok {
			return nil, UnknownNameError{name: string(name), Line: 1 + bytes.Count(text[:len(text)-len(rest)], []byte("\n"))}
		}
		result, rest = append(result, value...), rest[len(found):]
	}
	return nil, ErrTooLarge
}

// replaceTokens replaces @NAME@, and leaves a name that it does not know.
func replaceTokens(text []byte, known values) ([]byte, error) {
	marker := []byte("@")
	result := make([]byte, 0, len(text))
	for len(result) <= MaxSize {
		before, after, _ := bytes.Cut(text, marker)
		name, rest, closed := bytes.Cut(after, marker)
		if !closed {
			return append(result, text...), nil
		}
		result = append(result, before...)
		if value, ok := known.lookup(name); ok {
			result, text = append(result, value...), rest
		} else {
			result, text = append(result, '@'), after // The closing marker may open a token.
		}
	}
	return nil, ErrTooLarge
}
