package glob

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file is a second reading of both syntaxes, slow and plain, which shares
// no code with the first.

// step matches one item or, if nil, any number of them.
type step[T any] func(T) bool

func matchSteps[T any](steps []step[T], items []T) bool {
	reached := make([]bool, len(items)+1)
	reached[0] = true
	for _, accepts := range steps {
		next := make([]bool, len(reached))
		for i := range next {
			if accepts == nil {
				next[i] = reached[i] || i > 0 && next[i-1]
			} else {
				next[i] = i > 0 && reached[i-1] && accepts(items[i-1])
			}
		}
		reached = next
	}
	return reached[len(items)]
}

func anything[T any](T) bool { return true }

// characters gives each byte that is not UTF-8 a value that no character has.
func characters(text string) (all []rune) {
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			r = unicode.MaxRune + rune(text[i])
		}
		all = append(all, r)
	}
	return all
}

// naiveClassEnd finds the "]" of the class that opens at an index of a valid pattern.
func naiveClassEnd[T byte | rune](text []T, open int) int {
	first := open + 1
	if text[first] == '!' || text[first] == '^' {
		first++
	}
	return first + 1 + slices.Index(text[first+1:], ']')
}

func naiveBraces(text string) []string {
	var cuts []int // the first group's braces and commas
	for i, depth := 0, 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '[':
			i = naiveClassEnd([]byte(text), i)
		case c == '{':
			if depth++; depth == 1 {
				cuts = append(cuts, i)
			}
		case c == '}' && depth > 1:
			depth--
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth == 1:
			var all []string
			for n, end := range append(cuts[1:], i) {
				all = append(all, naiveBraces(text[:cuts[0]]+text[cuts[n]+1:end]+text[i+1:])...)
			}
			return all
		}
	}
	return []string{text}
}

func naiveName(pattern string, ignoreCase bool) step[string] {
	within := func(c, low, high rune) bool {
		if ignoreCase && low == high {
			return unicode.ToLower(unicode.ToUpper(c)) == unicode.ToLower(unicode.ToUpper(low))
		}
		spellings := []rune{c}
		if upper := unicode.ToUpper(c); ignoreCase {
			spellings = []rune{unicode.ToLower(upper), unicode.ToUpper(unicode.ToLower(upper))}
		}
		return slices.ContainsFunc(spellings, func(c rune) bool { return low <= c && c <= high })
	}
	var steps, literal []step[rune]
	text := characters(pattern)
	for _, want := range text {
		literal = append(literal, func(c rune) bool { return within(c, want, want) })
	}
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '*':
			steps = append(steps, nil)
		case '?':
			steps = append(steps, anything[rune])
		case '[':
			end := naiveClassEnd(text, i)
			members, negated := text[i+1:end], text[i+1] == '!' || text[i+1] == '^'
			if i = end; negated {
				members = members[1:]
			}
			steps = append(steps, func(c rune) bool {
				for m := 0; m < len(members); m++ {
					low, high := members[m], members[m]
					if m+2 < len(members) && members[m+1] == '-' && low != ']' {
						high, m = max(low, members[m+2]), m+2
					}
					if within(c, low, high) {
						return !negated
					}
				}
				return negated
			})
		default:
			steps = append(steps, literal[i])
		}
	}
	return func(name string) bool {
		return matchSteps(steps, characters(name)) || matchSteps(literal, characters(name))
	}
}

// naivePattern takes a pattern that Parse accepts.
func naivePattern(text string, dialect Dialect) func(names []string) bool {
	text = strings.ReplaceAll(text, `\`, "/")
	var alternatives [][]step[string]
	for _, spelling := range append(naiveBraces(text), text) {
		var steps []step[string]
		var last string
		for name := range strings.SplitSeq(spelling, "/") {
			switch name {
			case "", ".":
				continue
			case "**":
				steps = append(steps, nil)
			default:
				steps = append(steps, naiveName(name, dialect.IgnoreCase))
			}
			last = name
		}
		covers := dialect.Reach == Contents || dialect.Reach == ContentsIfNamed && !strings.ContainsAny(last, "*?[")
		if spelling != "" && (covers || last == "" || strings.HasSuffix(spelling, "/")) {
			steps = append(steps, nil)
		}
		alternatives = append(alternatives, steps)
	}
	return func(names []string) bool {
		return slices.ContainsFunc(alternatives, func(steps []step[string]) bool { return matchSteps(steps, names) })
	}
}

var naivePosix = map[string]func(rune) bool{
	"alpha": unicode.IsLetter, "digit": unicode.IsDigit, "lower": unicode.IsLower, "upper": unicode.IsUpper,
	"cntrl": unicode.IsControl, "print": unicode.IsPrint,
	"alnum":  func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) },
	"graph":  func(c rune) bool { return unicode.IsPrint(c) && c != ' ' },
	"punct":  func(c rune) bool { return unicode.IsPunct(c) || unicode.IsSymbol(c) },
	"blank":  func(c rune) bool { return c == ' ' || c == '\t' },
	"space":  func(c rune) bool { return strings.ContainsRune(" \t\r\n", c) },
	"xdigit": func(c rune) bool { return strings.ContainsRune("0123456789abcdefABCDEF", c) },
}

// naiveIgnoreClass tests a byte against the class that opens at an index, and
// finds its end, which is -1 if it is not well formed.
func naiveIgnoreClass(line string, i int, c byte) (matched bool, end int) {
	negated := strings.HasPrefix(line[i:], "[!") || strings.HasPrefix(line[i:], "[^")
	if i++; negated {
		i++
	}
	for first, low := i, -1; i < len(line); i++ {
		inner, _, closed := strings.Cut(line[i:], "]")
		switch {
		case line[i] == ']' && i > first:
			return matched != negated, i
		case closed && len(inner) > 2 && inner[:2] == "[:" && inner[len(inner)-1] == ':':
			is := naivePosix[inner[2:len(inner)-1]]
			if is == nil {
				return false, -1
			}
			matched, low, i = matched || c < utf8.RuneSelf && is(rune(c)), -1, i+len(inner)
			continue
		}
		isRange := line[i] == '-' && low > 0 && i+1 < len(line) && line[i+1] != ']' // In Git, a NUL starts none.
		if isRange {
			i++
		}
		if line[i] == '\\' {
			if i++; i == len(line) {
				break
			}
		}
		if isRange {
			matched, low = matched || low <= int(c) && c <= line[i], -1
		} else {
			matched, low = matched || c == line[i], int(line[i])
		}
	}
	return false, -1
}

func naiveIgnorePattern(line string, names []string) bool {
	var steps []step[string]
	if !strings.Contains(line, "/") {
		steps = append(steps, nil)
	}
	line = strings.TrimPrefix(line, "/")
	segments := [][]step[byte]{nil}
	for i := 0; i < len(line); i++ {
		var next step[byte]
		switch open := i; line[i] {
		case '*':
		case '?':
			next = anything
		case '[':
			if _, i = naiveIgnoreClass(line, open, 0); i < 0 {
				return false
			}
			next = func(c byte) bool { matched, _ := naiveIgnoreClass(line, open, c); return matched }
		default:
			if line[i] == '\\' {
				if i++; i == len(line) {
					return false
				}
			}
			want := line[i]
			if want == '/' {
				segments = append(segments, nil)
				continue
			}
			next = func(c byte) bool { return c == want }
		}
		segments[len(segments)-1] = append(segments[len(segments)-1], next)
	}
	for i, segment := range segments {
		switch {
		case len(segment) < 2 || slices.ContainsFunc(segment, func(s step[byte]) bool { return s != nil }):
			steps = append(steps, func(name string) bool { return matchSteps(segment, []byte(name)) })
		case i == len(segments)-1:
			steps = append(steps, anything[string], nil)
		default:
			steps = append(steps, nil)
		}
	}
	return matchSteps(steps, names)
}

// naiveIgnore returns the number of the line that ignores a path, or 0.
func naiveIgnore(text string, names []string, isDir bool) (number int) {
	text = strings.TrimSuffix(text, "\r") // Git drops it from a last line that has no LF.
	text = Compose(text)
	names = strings.Split(Compose(strings.Join(names, "/")), "/")
	for n, line := range strings.Split(text, "\n") {
		end := 0
		for i := 0; i < len(line); i++ {
			if line[i] == '\\' {
				i++
			} else if line[i] == ' ' {
				continue
			}
			end = min(i+1, len(line))
		}
		pattern, negated := strings.CutPrefix(line[:end], "!")
		pattern, dirOnly := strings.CutSuffix(pattern, "/")
		if !strings.HasPrefix(line, "#") && (isDir || !dirOnly) && naiveIgnorePattern(pattern, names) {
			if number = n + 1; negated {
				number = 0
			}
		}
	}
	return number
}
