package taskfile

import (
	"strings"

	"github.com/treesync/treesync/pkg/treesync"
)

// validate lets the library check a spec, and reports a refusal at v's line.
func validate(v value, spec treesync.Spec) error {
	spec.Terms = treesync.TermsKeys
	if err := spec.Validate(); err != nil {
		return errorAt(v.line, "%s", strings.ReplaceAll(err.Error(), "\n", `\n`))
	}
	return nil
}

// validatePart validates a spec that holds just one value, so that a refusal
// can name that value's line and not only its task's.
func validatePart(v value, part treesync.Spec) error {
	part.Into = "into"
	part.From = append(part.From, treesync.Source{Path: "from"})
	return validate(v, part)
}
