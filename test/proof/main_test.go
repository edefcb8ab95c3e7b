package proof

import (
	"flag"
	"os"
	"strconv"
	"testing"

	"github.com/treesync/treesync/internal/cli"
	"github.com/treesync/treesync/test/treetest"
)

// asCommand, in the environment, makes the test binary be treesync.
const asCommand = "TREESYNC_TEST_AS_COMMAND"

// TestMain seeds the properties. -rapid.seed and -rapid.checks override it.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(cli.Main())
	}
	if order := os.Getenv(dieDuring); order != "" {
		runUntilDeath(order)
	}
	flag.Parse()
	settings := map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(treetest.Effort(25, 50, 300)), "rapid.nofailfile": "true"}
	flag.Visit(func(given *flag.Flag) { delete(settings, given.Name) })
	for name, value := range settings {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
