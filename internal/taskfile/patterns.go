package taskfile

import (
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/pkg/treesync"
)

// filterUse says what a pair of pattern lists is for.
type filterUse uint8

const (
	forCopying filterUse = iota
	forPreserve
	forMatching
)

// spec puts patterns in their place, so that the library calls a bad one by its right name.
func (u filterUse) spec(filter treesync.Filter) treesync.Spec {
	switch u {
	case forPreserve:
		return treesync.Spec{Preserve: filter}
	case forMatching:
		return treesync.Spec{Matching: []treesync.Matching{{Include: filter.Include, Exclude: filter.Exclude}}}
	}
	return treesync.Spec{Include: filter.Include, Exclude: filter.Exclude}
}

func readIncludes(use filterUse) reader[[]string] {
	return listOf(func(v value) (string, error) {
		filled, err := readPattern(v)
		if err != nil {
			return "", err
		}
		pattern := filled.text
		// An include that ends in a wildcard leaves out a directory's contents. The
		// brackets that quote a value, as in [[]id], must not count as one.
		if use == forCopying && endsInWildcard(pattern) && !endsInWildcard(v.node.Value) {
			pattern += "/"
		}
		return pattern, validatePart(v, use.spec(treesync.Filter{Include: []string{pattern}}))
	})
}

func readExcludes(use filterUse) reader[[]string] {
	return listOf(func(v value) (string, error) {
		filled, err := readPattern(v)
		if err != nil {
			return "", err
		}
		return filled.text, validatePart(v, use.spec(treesync.Filter{Exclude: []string{filled.text}}))
	})
}

func readPattern(v value) (substitution, error) {
	if err := v.expect(yaml.ScalarNode); err != nil {
		return substitution{}, err
	}
	written, err := readName(v)
	if err != nil {
		return substitution{}, err
	}
	filled, err := v.substitute(written, patternText)
	if err != nil {
		return substitution{}, err
	}
	return filled, filled.checkSegments(v)
}

func endsInWildcard(pattern string) bool {
	last := path.Base(strings.ReplaceAll(pattern, `\`, "/"))
	return strings.ContainsAny(last, "*?[")
}
