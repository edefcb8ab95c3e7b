package glob

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Slips looks out for the classic slips in a list of patterns. It holds the
// obvious variants of each, which a walk steps along with the real patterns.
type Slips struct {
	*Set
	mu       sync.Mutex
	variants []variant
}

type variant struct {
	of         *Pattern
	ignoreCase bool
	example    string
}

// Slip is a pattern that matched nothing, and a variant that would have mattered.
type Slip struct {
	Pattern, Variant string
	// Example is the first path that the variant would have treated otherwise.
	Example string
}

// NewSlips derives the variants: at any depth, in another case, and without a
// leading root, which is a path as the user typed it.
func NewSlips(set *Set, roots ...string) *Slips {
	s := &Slips{}
	var patterns []*Pattern
	for _, of := range set.patterns {
		add := func(text string, ignoreCase bool) {
			parsed, err := Parse(text, Dialect{Reach: of.dialect.Reach, IgnoreCase: of.dialect.IgnoreCase || ignoreCase})
			if err == nil {
				patterns = append(patterns, parsed)
				s.variants = append(s.variants, variant{of: of, ignoreCase: ignoreCase})
			}
		}
		text := strings.ReplaceAll(of.Text, `\`, "/")
		for _, root := range roots {
			if rest, ok := cutRoot(text, root); ok {
				add(rest, false)
			}
		}
		// A leading "/" or "./" says that the top level is meant.
		if name := strings.TrimSuffix(strings.TrimSuffix(text, "/**"), "/"); !strings.Contains(name, "/") && name != "**" {
			add("**/"+text, false)
		}
		if !of.dialect.IgnoreCase {
			add(text, true)
		}
	}
	s.Set = NewSet(patterns)
	return s
}

// cutRoot removes from the front of a pattern the root, or any tail of it.
func cutRoot(pattern, root string) (string, bool) {
	pattern = strings.TrimLeft(strings.TrimPrefix(pattern, "./"), "/")
	for names := splitNames(strings.ReplaceAll(root, `\`, "/")); len(names) > 0; names = names[1:] {
		if rest, ok := strings.CutPrefix(pattern, strings.Join(names, "/")+"/"); ok && rest != "" {
			return rest, true
		}
	}
	return "", false
}

// Note records an entry that a match would have treated otherwise. The state
// is one of s's own, and dir gives the path of its directory.
func (s *Slips) Note(state State, dir interface{ Path() string }, name string) {
	for index := range state.matching(name) {
		if v := &s.variants[index]; !v.of.matched.Load() {
			example := path.Join(dir.Path(), name)
			s.mu.Lock()
			if v.example == "" || example < v.example {
				v.example = example
			}
			s.mu.Unlock()
		}
	}
}

// Unmatched lists the texts of the real patterns, each with whether it has matched nothing.
func (s *Set) Unmatched() map[string]bool {
	unmatched := map[string]bool{}
	for _, pattern := range s.patterns {
		unmatched[pattern.Text] = !pattern.matched.Load()
	}
	return unmatched
}

// Found returns at most one slip for each pattern, and none for a nil s. The
// walk must have ended.
func (s *Slips) Found() []Slip {
	if s == nil {
		return nil
	}
	var found []Slip
	var previous *Pattern
	for i, v := range s.variants {
		if v.example == "" || v.of.matched.Load() || v.of == previous {
			continue
		}
		text := s.patterns[i].Text
		if v.ignoreCase {
			text = recase(text, v.of.dialect, v.example)
		}
		found, previous = append(found, Slip{Pattern: v.of.Text, Variant: text, Example: v.example}), v.of
	}
	return found
}

// recase returns a pattern that matches the example without ignoring case, and
// is as like the given one as it can be.
func recase(pattern string, dialect Dialect, example string) string {
	// A name that "**" stands for may resemble the pattern too, so try without those.
	names := splitNames(example)
	named := slices.DeleteFunc(splitNames(pattern), func(name string) bool { return name == "**" })
	for _, model := range []string{example, path.Join(names[max(0, len(names)-len(named)):]...)} {
		text := respell(pattern, model)
		if parsed, err := Parse(text, dialect); err == nil && NewSet([]*Pattern{parsed}).Root().MatchPath(example) != nil {
			return text
		}
	}
	return Quote(example)
}

var plainText = regexp.MustCompile(`[^*?\[\]{},/]+`)

// respell gives the plain parts of a pattern the case that they have in a path.
func respell(pattern, example string) string {
	return plainText.ReplaceAllStringFunc(pattern, func(part string) string {
		anyCase, err := regexp.Compile("(?i)" + regexp.QuoteMeta(part))
		if err != nil {
			return part
		}
		at := anyCase.FindStringIndex(example)
		if at == nil {
			return part
		}
		part, example = example[at[0]:at[1]], example[at[1]:]
		return part
	})
}
