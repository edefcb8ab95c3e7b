package taskfile

import (
	"path"
	"strings"

	"github.com/treesync/treesync/internal/glob"

	"go.yaml.in/yaml/v3"
)

func readPattern(v value) (string, error) {
	if err := v.expect(yaml.ScalarNode); err != nil {
		return "", err
	}
	written, err := readName(v)
	if err != nil {
		return "", err
	}
	filled, err := v.substitute(written, patternText)
	if err != nil {
		return "", err
	}
	if err := filled.checkSegments(v); err != nil {
		return "", err
	}
	if _, err := glob.Parse(filled.text, glob.Dialect{}); err != nil {
		return "", v.errorf("is the bad pattern %.80q: %v; correct or remove it", filled.text, err)
	}
	return filled.text, nil
}

// readSourceInclude minds that an include that ends in a wildcard leaves out a directory's
// contents. The brackets that quote a variable's value, as in [[]id], must not count as one.
func readSourceInclude(v value) (string, error) {
	pattern, err := readPattern(v)
	if endsInWildcard(pattern) && !endsInWildcard(v.node.Value) {
		pattern += "/"
	}
	return pattern, err
}

func endsInWildcard(pattern string) bool {
	last := path.Base(strings.ReplaceAll(pattern, `\`, "/"))
	return strings.ContainsAny(last, "*?[")
}
