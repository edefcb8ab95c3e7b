package glob

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/pathtree"
)

// This file guesses what a pattern that matches nothing was meant to say.

// Respelling is another reading of a pattern.
type Respelling struct {
	*Pattern
	// Of is the pattern as it was written.
	Of *Pattern
	// Except is set for a negation, which leaves it out of Pattern.
	Except string
	// Opposite marks what a negation leaves out. It belongs in the opposite list.
	Opposite   bool
	ignoreCase bool
}

// Surroundings is what a pattern may refer to by mistake.
type Surroundings struct {
	// Roots are the paths of its tree, which it may have in front.
	Roots []string
	// Variable looks up what a shell would have put in for $name.
	Variable func(name string) (string, bool)
}

var (
	variable          = regexp.MustCompile(`\$\w+|\$\{\w+\}`)
	negatedGroup      = regexp.MustCompile(`!\(([^()]*)\)`)
	extendedGroup     = regexp.MustCompile(`[@+?]\([^()]*\)|\*?\([^()]*\|[^()]*\)`)
	spacedAlternative = regexp.MustCompile(`\s*,\s*|\{\s+|\s+\}`)
	braceGroups       = regexp.MustCompile(`\{.*?\}`)
	quotedItem        = regexp.MustCompile(`['"]?,['"]?`)
)

// Respellings returns what the pattern may have been meant to say, the likeliest first.
func (p *Pattern) Respellings(around Surroundings) (all []Respelling) {
	add := func(text string, as Respelling) {
		parsed, err := Parse(text, Dialect{Reach: p.dialect.Reach, IgnoreCase: p.dialect.IgnoreCase || as.ignoreCase})
		if err == nil && (text != p.Text || as.ignoreCase) {
			as.Pattern = parsed
			as.Of = p
			all = append(all, as)
		}
	}
	addLoosened := func(text string, as Respelling) {
		for _, text := range around.placements(text) {
			add(text, as)
			// A plain word in another case and another place is most likely another thing.
			isFarOff := strings.HasPrefix(text, "**/") && !strings.HasPrefix(p.Text, "**/") && !strings.Contains(text, ".")
			if !p.dialect.IgnoreCase && !isFarOff {
				add(text, Respelling{Opposite: as.Opposite, ignoreCase: true})
			}
		}
	}
	if strings.HasPrefix(p.Text, "/") {
		// It is meant as it is written, unless it is the whole path of something in the tree.
		for _, root := range around.Roots {
			if rest, isInside := strings.CutPrefix(p.Text, root+"/"); isInside && path.IsAbs(root) {
				add(rest, Respelling{})
			}
		}
		return all
	}
	repaired := around.repair(p.Text)
	if whole, except, negates := negation(repaired); negates {
		addLoosened(except, Respelling{Opposite: true})
		add(whole, Respelling{Except: except})
		return all
	}
	addLoosened(p.Text, Respelling{})
	if repaired != p.Text {
		addLoosened(repaired, Respelling{})
	}
	return all
}

// repair rewrites the syntax that a shell or another tool would have understood.
func (s Surroundings) repair(text string) string {
	text = strings.Trim(text, " \t\r\n\u00a0'\"‘’“”")
	if rest, isInHome := strings.CutPrefix(text, "~/"); isInHome {
		text = "$HOME/" + rest
	}
	text = variable.ReplaceAllStringFunc(text, func(written string) string {
		if value, isSet := s.Variable(strings.Trim(written, "${}")); isSet && value != "" {
			return value
		}
		return written
	})
	text = extendedGroup.ReplaceAllStringFunc(text, func(group string) string {
		_, choices, _ := strings.Cut(strings.TrimSuffix(group, ")"), "(")
		if group[0] == '?' {
			choices += "|"
		}
		if group[0] == '*' { // As often a star before a group as a repeated group.
			return "*" + asBraces(choices)
		}
		return asBraces(choices)
	})
	text = trimAlternatives(text)
	if strings.Contains(braceGroups.ReplaceAllString(text, ""), ",") {
		text = "{" + quotedItem.ReplaceAllString(text, ",") + "}"
	}
	return text
}

func asBraces(choices string) string {
	if !strings.Contains(choices, "|") {
		return choices
	}
	return "{" + strings.ReplaceAll(choices, "|", ",") + "}"
}

func trimAlternatives(text string) string {
	return spacedAlternative.ReplaceAllStringFunc(text, strings.TrimSpace)
}

// negation reads "!x" and "a!(x)" as all that one pattern matches, except what another does.
func negation(text string) (whole, except string, negates bool) {
	if at := negatedGroup.FindStringSubmatchIndex(text); at != nil {
		before, choices, after := text[:at[0]], text[at[2]:at[3]], text[at[1]:]
		return before + "*" + after, before + asBraces(choices) + after, true
	}
	except, negates = strings.CutPrefix(text, "!")
	return "**", except, negates
}

// IsNegation reports whether other tools would take the pattern to negate something.
func (p *Pattern) IsNegation() bool {
	_, _, negates := negation(p.Text)
	return negates
}

// Anchored returns the pattern with a leading "/", which says that it is meant as it stands.
func (p *Pattern) Anchored() string {
	if strings.HasPrefix(p.Text, "/") {
		return "/." + p.Text // It was taken for an absolute path.
	}
	return "/" + strings.TrimPrefix(p.Text, "./")
}

// HasFixedDepth reports whether a search for the pattern stops at some depth.
func (p *Pattern) HasFixedDepth() bool {
	return !slices.ContainsFunc(p.alternatives, func(segments []*segment) bool {
		first := slices.Index(segments, anyDepth)
		return first >= 0 && first < len(segments)-1
	})
}

// AsIgnoreRules returns lines of Git's syntax that say what some excludes would, if "!" made an exception.
func AsIgnoreRules(excludes []*Pattern) []string {
	var exceptions []string
	for _, p := range excludes {
		if _, except, negates := negation(p.Text); negates {
			exceptions = append(exceptions, plainSpellings(except)...)
		}
	}
	var rules []string
	for _, p := range excludes {
		if p.IsNegation() {
			continue
		}
		for _, spelling := range plainSpellings(p.Text) {
			rules = append(rules, rulesAround(spelling, exceptions)...)
		}
	}
	for _, exception := range exceptions {
		rules = append(rules, "!"+exception)
	}
	return rules
}

// plainSpellings returns a pattern without what Git lacks, or reads in another way.
func plainSpellings(text string) []string {
	spellings, _ := expandBraces(strings.ReplaceAll(text, `\`, "/")) // Parse has found no error in it.
	for i, spelling := range spellings {
		spellings[i] = strings.Join(pathtree.Split(strings.TrimSuffix(spelling, "/**")), "/")
		if strings.HasPrefix(spelling, "/") || strings.HasPrefix(spelling, "./") {
			spellings[i] = "/" + spellings[i]
		}
	}
	return spellings
}

// rulesAround returns the rules for one exclude. Git does not look into an ignored directory,
// so on the way to an exception they ignore each directory's entries instead.
func rulesAround(exclude string, exceptions []string) []string {
	anchored := exclude
	if !strings.HasPrefix(exclude, "/") && !strings.HasPrefix(exclude, "**") {
		anchored = "/" + exclude
	}
	parsed, err := Parse(exclude, Dialect{})
	if err != nil {
		return []string{anchored}
	}
	top := NewSet([]*Pattern{parsed}).Root()
	var openings []string
	rule := anchored
	for _, exception := range exceptions {
		names := pathtree.Split(exception)
		isIgnored := false
		for depth := 1; depth < len(names); depth++ {
			dir := strings.Join(names[:depth], "/")
			isIgnored = isIgnored || top.MatchPath(dir) != nil
			if isIgnored && !slices.Contains(openings, "/"+dir+"/*") {
				openings = append(openings, "!/"+dir, "/"+dir+"/*")
			}
		}
		if len(names) == 1 && top.Match(names[0]) != nil {
			rule = exclude // The two are a pair in Git's syntax, and so for any depth.
		}
	}
	if len(openings) > 0 && openings[0] == "!"+rule {
		return openings[1:]
	}
	return append([]string{rule}, openings...)
}

// placements returns a pattern as it is, without its tree's name in front, and at any depth.
func (s Surroundings) placements(text string) []string {
	texts := []string{text}
	text = strings.ReplaceAll(text, `\`, "/")
	for _, root := range s.Roots {
		if rest, ok := cutRoot(text, root); ok && !slices.Contains(texts, rest) {
			texts = append(texts, rest)
		}
	}
	if first, _, _ := strings.Cut(text, "/"); first != "" && first != "." && first != "**" {
		texts = append(texts, "**/"+text)
	}
	return texts
}

// Doubtful returns the part of the pattern that is in doubt if it matches nothing:
// the brace alternatives that have spaces around them, or else all of it.
func (p *Pattern) Doubtful() *Pattern {
	text := strings.ReplaceAll(Compose(p.Text), `\`, "/")
	if !strings.Contains(text, "{") || trimAlternatives(text) == text {
		return p
	}
	written, _ := expandBraces(text) // Parse has found no error in it.
	trimmed, _ := expandBraces(trimAlternatives(text))
	part := &Pattern{Text: p.Text, dialect: p.dialect}
	for i, segments := range p.alternatives {
		if i >= min(len(written), len(trimmed)) || written[i] != trimmed[i] {
			part.alternatives = append(part.alternatives, segments)
		}
	}
	return part
}

// TextFor returns the respelling as it must be written to match a path.
func (r Respelling) TextFor(example string) string {
	if r.ignoreCase {
		return recase(r.Text, r.Of.dialect, example)
	}
	return r.Text
}

// cutRoot takes a tree's path, or any end of that, off the front of a pattern.
func cutRoot(pattern, root string) (string, bool) {
	pattern = strings.TrimLeft(strings.TrimPrefix(pattern, "./"), "/")
	for names := pathtree.Split(strings.ReplaceAll(root, `\`, "/")); len(names) > 0; names = names[1:] {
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
	names := pathtree.Split(example)
	named := slices.DeleteFunc(pathtree.Split(pattern), func(name string) bool { return name == "**" })
	for _, model := range []string{example, path.Join(names[max(0, len(names)-len(named)):]...)} {
		text := copyCase(pattern, model)
		parsed, err := Parse(text, dialect)
		if err == nil && NewSet([]*Pattern{parsed}).Root().MatchPath(example) != nil {
			return text
		}
	}
	return Quote(example)
}

var plainText = regexp.MustCompile(`[^*?\[\]{},/]+`)

// copyCase gives the plain parts of a pattern the case that they have in a path.
func copyCase(pattern, example string) string {
	return plainText.ReplaceAllStringFunc(pattern, func(part string) string {
		anyCase, err := regexp.Compile("(?i)" + regexp.QuoteMeta(part))
		if err != nil {
			return part
		}
		at := anyCase.FindStringIndex(example)
		if at == nil {
			return part
		}
		part = example[at[0]:at[1]]
		example = example[at[1]:]
		return part
	})
}
