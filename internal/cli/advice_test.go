package cli

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/option"
)

func TestEveryFlagThatRunLacksHasATaskKey(t *testing.T) {
	run := newRun(nil).Flags()
	newSync(nil).Flags().VisitAll(func(flag *pflag.Flag) {
		hasKey := option.KeyOf("--"+flag.Name) != ""
		assert.True(t, run.Lookup(flag.Name) != nil || hasKey, flag.Name)
	})
}
