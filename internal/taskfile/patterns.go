package taskfile

import (
	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/pkg/treesync"
)

// filterUse puts patterns in their place in a spec, so that the library calls
// a bad one by its right name.
type filterUse func(include, exclude []string) treesync.Spec

func forCopying(include, exclude []string) treesync.Spec {
	return treesync.Spec{Include: include, Exclude: exclude}
}

func forPreserve(include, exclude []string) treesync.Spec {
	return treesync.Spec{Preserve: treesync.Filter{Include: include, Exclude: exclude}}
}

func forMatching(include, exclude []string) treesync.Spec {
	return treesync.Spec{Matching: []treesync.Matching{{Include: include, Exclude: exclude}}}
}

func readIncludes(use filterUse) reader[[]string] {
	return readPatterns(func(pattern string) treesync.Spec { return use([]string{pattern}, nil) })
}

func readExcludes(use filterUse) reader[[]string] {
	return readPatterns(func(pattern string) treesync.Spec { return use(nil, []string{pattern}) })
}

func readPatterns(specWith func(pattern string) treesync.Spec) reader[[]string] {
	return listOf(func(v value) (string, error) {
		if err := v.expect(yaml.ScalarNode); err != nil {
			return "", err
		}
		pattern, err := readName(v)
		if err != nil {
			return "", err
		}
		return pattern, validatePart(v, specWith(pattern))
	})
}
