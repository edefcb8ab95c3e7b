package taskfile

import (
	"regexp"
	"strings"

	"github.com/treesync/treesync/pkg/treesync"
)

// rewriteRule is the {match, to} of "rename" and "replace".
type rewriteRule struct{ Match, To string }

func readRename(v value) (treesync.Rename, error) {
	read, err := readRewriteRule(v, `in "rename"`, readRenameTo)
	if err != nil {
		return treesync.Rename{}, err
	}
	rule := treesync.Rename(read)
	return rule, validatePart(v, treesync.Spec{Rename: []treesync.Rename{rule}})
}

func readReplace(v value) (treesync.Replace, error) {
	read, err := readRewriteRule(v, `in "replace"`, readReplaceTo)
	if err != nil {
		return treesync.Replace{}, err
	}
	rule := treesync.Replace(read)
	return rule, validatePart(v, treesync.Spec{Replace: []treesync.Replace{rule}})
}

func readRewriteRule(v value, place string, readTo reader[string]) (rule rewriteRule, err error) {
	if err := rewriteObject(&rule, place, readTo).read(v); err != nil {
		return rule, err
	}
	return rule, checkGroups(v, rule)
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
		return nil //nolint:nilerr // The library words this refusal.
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
