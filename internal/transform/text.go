package transform

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/treesync/treesync/internal/option"
)

// This file has the rules on text. Each gives up once its result is longer than a limit.

var lf, crlf = []byte("\n"), []byte("\r\n")

// editText applies the rules in their fixed order, within so many bytes of room.
func (r *Recipe) editText(text []byte, room int) (_ []byte, err error) {
	if len(r.expand) > 0 {
		text, err = expand(text, r.expand, room)
	}
	if err == nil && len(r.tokens) > 0 {
		text, err = replaceTokens(text, r.tokens, room)
	}
	if err == nil && len(r.replace) > 0 {
		text, err = replaceAll(text, r.replace, room)
	}
	if err == nil && r.eol != "" {
		text = setLineEndings(text, r.eol)
	}
	if err == nil && len(text) > room {
		err = errTooLarge
	}
	return text, err
}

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

// UnknownNameError reports a name for which expand has no value, and the line that it is in.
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
func expand(text []byte, known values, limit int) ([]byte, error) {
	result := make([]byte, 0, len(text))
	for rest := text; len(result) <= limit; {
		at := bytes.IndexByte(rest, '$')
		if at < 0 {
			return append(result, rest...), nil
		}
		if at > 0 && rest[at-1] == '\\' {
			result = append(result, rest[:at-1]...)
			result = append(result, '$')
			rest = rest[at+1:]
			continue
		}
		result = append(result, rest[:at]...)
		rest = rest[at:]
		found := reference().Find(rest)
		if found == nil {
			result = append(result, '$')
			rest = rest[1:]
			continue
		}
		name := bytes.TrimSuffix(bytes.TrimPrefix(found[1:], []byte("{")), []byte("}"))
		value, ok := known.lookup(name)
		if !ok {
			before := text[:len(text)-len(rest)]
			return nil, UnknownNameError{name: string(name), Line: 1 + bytes.Count(before, lf)}
		}
		result = append(result, value...)
		rest = rest[len(found):]
	}
	return nil, errTooLarge
}

// replaceTokens replaces @NAME@, and leaves a name that it does not know.
func replaceTokens(text []byte, known values, limit int) ([]byte, error) {
	marker := []byte("@")
	result := make([]byte, 0, len(text))
	for len(result) <= limit {
		before, after, _ := bytes.Cut(text, marker)
		name, rest, closed := bytes.Cut(after, marker)
		if !closed {
			return append(result, text...), nil
		}
		result = append(result, before...)
		if value, ok := known.lookup(name); ok {
			result = append(result, value...)
			text = rest
		} else {
			result = append(result, '@')
			text = after // The closing marker may open a token.
		}
	}
	return nil, errTooLarge
}

// replaceAll applies the rules in turn, and bounds how far they let the text grow.
func replaceAll(text []byte, rules []Replace, room int) (_ []byte, err error) {
	given := int64(len(text))
	for _, rule := range rules {
		given += int64(len(rule.to))
	}
	limit := int(min(maxGrowth*given+freeGrowth, int64(room)))
	for i := 0; i < len(rules) && err == nil; i++ {
		text, err = rules[i].apply(text, limit, room)
	}
	if errors.Is(err, errTooLarge) && limit < room {
		err = errGrowsTooFar
	}
	return text, err
}

func setLineEndings(text []byte, eol option.EOL) []byte {
	if bytes.Contains(text, crlf) {
		text = bytes.ReplaceAll(text, crlf, lf)
	}
	if eol == option.EOLCRLF {
		return bytes.ReplaceAll(text, lf, crlf)
	}
	return text
}
