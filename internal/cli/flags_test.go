package cli

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/option"
)

func TestEveryFlagThatRunLacksHasATaskKey(t *testing.T) {
	out := newConsole(nil, nil)
	run := newRun(out).Flags()
	newSync(out).Flags().VisitAll(func(flag *pflag.Flag) {
		hasKey := option.KeyFor("--"+flag.Name) != ""
		assert.True(t, run.Lookup(flag.Name) != nil || hasKey, flag.Name)
	})
}
