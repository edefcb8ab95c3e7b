package cli

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/taskfile"
)

func TestEveryFlagThatRunLacksHasATaskKey(t *testing.T) {
	run := newRun(nil).Flags()
	newSync(nil).Flags().VisitAll(func(flag *pflag.Flag) {
		hasKey := taskfile.KeyFor("--"+flag.Name) != ""
		assert.True(t, run.Lookup(flag.Name) != nil || hasKey, flag.Name)
	})
}
