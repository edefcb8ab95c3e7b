package glob

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Variant is what a pattern may have been meant to say.
type Variant struct {
	*Pattern
	Of         *Pattern
	ignoreCase bool
}

// Variants returns the pattern without a leading root, which is a path as the
// user typed it; at any depth; and in another case.
func (p *Pattern) Variants(roots ...string) (variants []Variant) {
	add := func(text string, ignoreCase bool) {
		parsed, err := Parse(text, Dialect{Reach: p.dialect.Reach, IgnoreCase: p.dialect.IgnoreCase || ignoreCase})
		if err == nil {
			variants = append(variants, Variant{Pattern: parsed, Of: p, ignoreCase: ignoreCase})
		}
	}
	text := strings.ReplaceAll(p.Text, `\`, "/")
	for _, root := range roots {
		if rest, ok := cutRoot(text, root); ok {
			add(rest, false)
		}
	}
	// A leading "/" or "./" says that the top level is meant.
	name := strings.TrimSuffix(strings.TrimSuffix(text, "/**"), "/")
	if !strings.Contains(name, "/") && name != "**" {
		add("**/"+text, false)
	}
	if !p.dialect.IgnoreCase {
		add(text, true)
	}
	return variants
}

// TextFor returns the variant as it must be written to match a path.
func (v Variant) TextFor(example string) string {
	if v.ignoreCase {
		return recase(v.Text, v.Of.dialect, example)
	}
	return v.Text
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

// recase returns a pattern that matches the example without ignoring case, and
// is as like the given one as it can be.
func recase(pattern string, dialect Dialect, example string) string {
	// A name that "**" stands for may resemble the pattern too, so try without those.
	names := splitNames(example)
	named := slices.DeleteFunc(splitNames(pattern), func(name string) bool { return name == "**" })
	for _, model := range []string{example, path.Join(names[max(0, len(names)-len(named)):]...)} {
		text := respell(pattern, model)
		parsed, err := Parse(text, dialect)
		if err == nil && NewSet([]*Pattern{parsed}).Root().MatchPath(example) != nil {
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
