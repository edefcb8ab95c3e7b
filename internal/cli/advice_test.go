package cli

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
)

func TestEveryFlagThatRunLacksHasATaskKey(t *testing.T) {
	run := newRun(nil).Flags()
	newSync(nil).Flags().VisitAll(func(flag *pflag.Flag) {
		_, hasKey := taskKeys["--"+flag.Name]
		assert.Equal(t, run.Lookup(flag.Name) == nil, hasKey, flag.Name)
	})
}

func TestInTaskTerms(t *testing.T) {
	for text, want := range map[string]string{
		"use --no-delete, or --max-delete 3":     "use delete: false, or maxDelete: 3",
		"add --preserve-exclude":                 "add preserve: {exclude: [...]}",
		`"a \" --exclude b" failed; use --fsync`: `"a \" --exclude b" failed; use fsync: true`,
		"a--exclude, --excluded and --watch":     "a--exclude, --excluded and --watch",
	} {
		assert.Equal(t, want, inTaskTerms(text))
	}
}
