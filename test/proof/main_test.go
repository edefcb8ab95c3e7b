package proof

import (
	"flag"
	"os"
	"testing"

	"github.com/treesync/treesync/internal/cli"
)

// asCommand, in the environment, makes the test binary be treesync.
const asCommand = "TREESYNC_TEST_AS_COMMAND"

// stride thins the longest tests out under -short, for Wine, where every call is slow.
func stride() int {
	if testing.Short() {
		return 13
	}
	return 1
}

// TestMain seeds the properties. -rapid.seed and -rapid.checks still override it, unless -short is given.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(cli.Main())
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	flag.Parse()
	if testing.Short() {
		_ = flag.Set("rapid.checks", "25") // The loop above has shown that there is such a flag.
	}
	os.Exit(m.Run())
}
