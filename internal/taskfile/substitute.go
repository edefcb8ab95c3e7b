package taskfile

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/treesync/treesync/pkg/treesync"
)

// This file replaces ${name} in values. quoting.go knows each kind of value's syntax.

var (
	// reference matches $${ and ${name}, or the start of one that is never closed.
	reference = regexp.MustCompile(`\$\$\{|\$\{[^{}]*\}?`)
	// referenceOrEscape also matches a backslash and what it escapes, which is passed over.
	referenceOrEscape = regexp.MustCompile(`\\(?s:.)|` + reference.String())
)

// substitution is a value with its variables put in.
type substitution struct {
	text string
	uses []variableUse
}

// variableUse is a variable, and the part of the text that it became.
type variableUse struct {
	variable
	start, end int
}

// substitute replaces each ${name} in the written text. In a file without "vars"
// it changes nothing, and notes a hint.
func (v value) substitute(written string, kind textKind) (substitution, error) {
	pattern := reference
	if kind.hasEscapes {
		pattern = referenceOrEscape
	}
	if v.file.vars == nil {
		v.noteLackOfVars(pattern.FindAllString(written, -1), kind)
		return substitution{text: written}, nil
	}

	var result substitution
	done := 0
	for _, at := range pattern.FindAllStringIndex(written, -1) {
		result.text += written[done:at[0]]
		done = at[1]
		if err := v.appendReference(&result, written[at[0]:at[1]], kind); err != nil {
			return substitution{}, err
		}
		v.file.work += len(result.text)
		if v.file.work > maxSubstitutionWork {
			return substitution{}, v.errorf("makes the file too large, with its variables written out; use fewer or shorter ones")
		}
	}
	result.text += written[done:]
	return result, nil
}

// maxSubstitutionWork bounds the bytes that are copied to fill in one file's values.
const maxSubstitutionWork = 8 * MaxText

func (v value) appendReference(result *substitution, written string, kind textKind) error {
	name, isName := referredName(written)
	found, isKnown := v.file.vars[name]
	switch {
	case written == "$${":
		found.text = "${"
	case strings.HasPrefix(written, `\`), isName && !isKnown && kind.hasGroups:
		result.text += written
		return nil
	case !isName:
		return v.errorf("has a ${ that is never closed; add the }, or write $${ for a plain ${")
	case !isKnown:
		return v.errorf("uses the unknown variable %.60q (a plain ${ is written $${); %s", name, adviseOnVariable(name, v.file.variableNames()))
	}
	start := len(result.text)
	text, err := kind.append(result.text, found.text)
	if err != nil {
		return v.errorf("has %s %v", written, err)
	}
	result.text = text
	if isKnown {
		result.uses = append(result.uses, variableUse{variable: found, start: start, end: len(text)})
	}
	return nil
}

func referredName(written string) (name string, isName bool) {
	inner, opens := strings.CutPrefix(written, "${")
	name, closes := strings.CutSuffix(inner, "}")
	return name, opens && closes
}

// noteLackOfVars notes a ${name} in a file that would have to have "vars" to replace it.
func (v value) noteLackOfVars(references []string, kind textKind) {
	for _, written := range references {
		name, isName := referredName(written)
		if isName && !kind.hasGroups && variableName.MatchString(name) && v.file.mistake == nil {
			v.file.mistake = &treesync.RefusalError{
				Reason: treesync.ErrLikelyMistake,
				Cause:  fmt.Sprintf(`%s on line %d is not replaced, since the task file has no "vars"`, written, v.line),
				Advice: fmt.Sprintf(`define it there, or add "vars: {}" and write $%s to keep it`, written),
			}
		}
	}
}

// climber names the variable that makes this use lead to or above the directory
// before it, as ".." does in out/${name}. At the start of a path, any value is fine.
func (u variableUse) climber() string {
	below := path.Clean("./" + strings.ReplaceAll(u.text, `\`, "/"))
	leadsBack := below == "." || below == ".." || strings.HasPrefix(below, "../")
	if u.start > 0 && u.empty != u.name && leadsBack {
		return u.name
	}
	return u.climbs
}

func (u variableUse) checkInPath(v value) error {
	climber := u.climber()
	switch {
	case u.empty != "":
		return v.errorf("uses the variable %q, which is empty, so it would mean another path; give the variable a value", u.empty)
	case climber != "":
		return v.errorf("uses the variable %q, whose value %.80q leads out of its place in the path; give a name there", climber, v.file.vars[climber].text)
	}
	return nil
}

// checkPath refuses the values that would aim a path at a wider directory than was written.
func (s substitution) checkPath(v value) error {
	for _, use := range s.uses {
		if err := use.checkInPath(v); err != nil {
			return err
		}
	}
	return s.checkPrintable(v)
}

// checkSegments refuses a value that leaves a segment with no name in it, as an
// empty one does in ${dir}/** or *${suffix}. A pattern would then match far more.
func (s substitution) checkSegments(v value) error {
	for _, use := range s.uses {
		start := strings.LastIndexAny(s.text[:use.start], `/\`) + 1
		after, _, _ := strings.Cut(strings.ReplaceAll(s.text[use.end:], `\`, "/"), "/")
		touched := strings.Split(s.text[start:use.end]+after, "/")
		if !slices.ContainsFunc(touched, isNameless) {
			continue
		}
		if err := use.checkInPath(v); err != nil {
			return err
		}
	}
	return s.checkPrintable(v)
}

func isNameless(segment string) bool { return strings.Trim(segment, "*?.{,} ") == "" }

// checkPrintable catches the line ending that stays on a value which was read from a file.
func (s substitution) checkPrintable(v value) error {
	for _, use := range s.uses {
		if strings.ContainsFunc(use.text, isUnprintable) {
			return v.errorf("uses the variable %q, whose value %.80q holds a control character; remove it", use.name, use.text)
		}
	}
	return nil
}

// textKind is the syntax of a value, which a variable's text must not become part of.
type textKind struct {
	// append adds text to the start of a value so that it stands for itself.
	append func(before, text string) (string, error)
	// hasEscapes says that a backslash escapes the next character, so \${a} is no reference.
	hasEscapes bool
	// hasGroups says that ${name} may be a group of a regular expression.
	hasGroups bool
}

var (
	plainText       = textKind{append: appendPlain}
	patternText     = textKind{append: appendToPattern}
	regexpText      = textKind{append: appendToRegexp, hasEscapes: true}
	replacementText = textKind{append: appendToReplacement, hasEscapes: true, hasGroups: true}
)

func appendPlain(before, text string) (string, error) { return before + text, nil }

var (
	patternClass = regexp.MustCompile(`\[[!^]?\]?[^\]]*\]`)
	// A backslash stays, since it is a separator and no escape.
	quoteOutsideBraces = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", "{", "[{]")
	quoteInsideBraces  = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", "{", "[{]", "}", "[}]", ",", "[,]")
)

func appendToPattern(before, text string) (string, error) {
	syntaxSoFar := patternClass.ReplaceAllString(before, "")
	if strings.Contains(syntaxSoFar, "[") {
		return "", errors.New("inside [ ], where it cannot be plain text; write [[] for a plain [")
	}
	depth := 0
	for _, char := range syntaxSoFar {
		switch char {
		case '{':
			depth++
		case '}':
			depth = max(0, depth-1)
		}
	}
	if depth > 0 {
		return before + quoteInsideBraces.Replace(text), nil
	}
	return before + quoteOutsideBraces.Replace(text), nil
}

// appendToRegexp makes the text a group, so that a ? or * after it is for all of it.
func appendToRegexp(before, text string) (string, error) {
	_, err := syntax.Parse(before, syntax.Perl)
	unfinished, _ := errors.AsType[*syntax.Error](err)
	isInClass := unfinished != nil && unfinished.Code == syntax.ErrMissingBracket
	switch {
	case isInClass && text == "":
		return "", errors.New("inside [ ], where it cannot be empty; give the variable a value")
	case isInClass:
		return before + classMembers(text), nil
	case strings.LastIndex(before, `\Q`) > strings.LastIndex(before, `\E`):
		return before + `\E(?:` + regexp.QuoteMeta(text) + `)\Q`, nil
	}
	return before + "(?:" + regexp.QuoteMeta(text) + ")", nil
}

func classMembers(text string) string {
	var members strings.Builder
	for _, char := range text {
		fmt.Fprintf(&members, `\x{%x}`, char)
	}
	return members.String()
}

var (
	quoteReplacement = strings.NewReplacer(`\`, `\\`, "$", `\$`)
	// trailingGroup matches a replacement that ends in a group such as $1.
	trailingGroup = regexp.MustCompile(`^((?:\\(?s:.)|[^\\])*)\$(\d)$`)
)

// appendToReplacement closes a group that comes just before, or else $1 and the value 0 would make $10.
func appendToReplacement(before, text string) (string, error) {
	parts := trailingGroup.FindStringSubmatch(before)
	if parts != nil {
		before = parts[1] + "${" + parts[2] + "}"
	}
	return before + quoteReplacement.Replace(text), nil
}
