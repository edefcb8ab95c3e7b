package taskfile

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

// This file keeps the value of a variable literal, in each syntax that it can land in.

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
	ignoreRuleText  = textKind{append: appendToIgnoreRule, hasEscapes: true}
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

// appendToPattern also quotes commas and closing braces, if the text lands inside braces.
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

var (
	// ignoreRuleSyntax matches an escape or a whole class in a line of Git's syntax.
	ignoreRuleSyntax = regexp.MustCompile(`\\.|\[[!^]?\]?[^\]]*\]`)
	// "!" and "#" are special only at the start of a rule, and a space at its end.
	quoteInIgnoreRule = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "!", `\!`, "#", `\#`, " ", `\ `)
)

func appendToIgnoreRule(before, text string) (string, error) {
	if strings.Contains(ignoreRuleSyntax.ReplaceAllString(before, ""), "[") {
		return "", errors.New(`inside [ ], where it cannot be plain text; write \[ for a plain [`)
	}
	return before + quoteInIgnoreRule.Replace(text), nil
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

// classMembers spells a text for the inside of a regular expression's [ ].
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
