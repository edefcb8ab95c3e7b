package taskfile

import (
	"regexp"
	"strings"

	"github.com/treesync/treesync/internal/transform"

	"github.com/treesync/treesync/pkg/treesync"
)

// rewriteRule is the {match, to} of "rename" and "replace".
type rewriteRule struct{ Match, To string }

func readRename(v value) (treesync.Rename, error) {
	rule, err := readRewriteRule(v, `in "rename"`, readRenameTo, transform.ParseRename)
	return treesync.Rename(rule), err
}

func readReplace(v value) (treesync.Replace, error) {
	rule, err := readRewriteRule(v, `in "replace"`, readReplaceTo, transform.ParseReplace)
	return treesync.Replace(rule), err
}

func readRewriteRule[T any](v value, place string, readTo reader[string], parse func(match, to string) (T, error)) (rule rewriteRule, err error) {
	if err := rewriteObject(&rule, place, readTo).read(v); err != nil {
		return rule, err
	}
	if err := checkGroups(v, rule); err != nil {
		return rule, err
	}
	if _, err := parse(rule.Match, rule.To); err != nil {
		return rule, errorAt(v.line, "bad replacement of %#q by %#q %s: %v; correct the rule, whose match is a regular expression", rule.Match, rule.To, place, err)
	}
	return rule, nil
}

// readRegexp admits a blank, unlike readString: a space is worth renaming.
func readRegexp(v value) (string, error) {
	if v.node.Value == "" {
		return readString(v)
	}
	filled, err := readSubstituted(v, regexpText)
	if err != nil {
		return "", err
	}
	if filled.uses != nil && filled.text == emptyGroup {
		return "", v.errorf("is the variable %q, which is empty, so it would match everywhere; give the variable a value", filled.uses[0].name)
	}
	return filled.text, nil
}

// emptyGroup is what an empty value becomes in a regular expression.
const emptyGroup = "(?:)"

func readReplaceTo(v value) (string, error) {
	filled, err := readSubstituted(v, replacementText)
	return filled.text, err
}

func readRenameTo(v value) (string, error) {
	filled, err := readSubstituted(v, replacementText)
	if err != nil {
		return "", err
	}
	if strings.Contains(v.node.Value, "/") {
		return filled.text, filled.checkSegments(v)
	}
	return filled.text, filled.checkPrintable(v)
}

// checkGroups refuses a ${name} that could be both a group and a variable, or is neither.
func checkGroups(v value, rule rewriteRule) error {
	match, err := regexp.Compile(rule.Match)
	if err != nil {
		return nil //nolint:nilerr // The rule's parser words this refusal.
	}
	for _, group := range match.SubexpNames() {
		if _, isVariable := v.file.vars[group]; isVariable {
			return v.errorf("has a group named %q, as a variable is; rename one of them", group)
		}
	}
	for _, written := range referenceOrEscape.FindAllString(rule.To, -1) {
		name, isName := referredName(written)
		if isName && variableName.MatchString(name) && match.SubexpIndex(name) < 0 {
			return v.errorf(`uses %s, but there is no group %q and no such variable (a plain $ is \$); %s`,
				written, name, adviseOnVariable(name, v.file.variableNames()))
		}
	}
	return nil
}
