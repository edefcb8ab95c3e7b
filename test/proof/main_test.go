package proof

import (
	"flag"
	"os"
	"testing"

	"github.com/treesync/treesync/internal/cli"
)

// asCommand, in the environment, makes the test binary be treesync.
const asCommand = "TREESYNC_TEST_AS_COMMAND"

// stride returns 1 or, under -short, a step that thins a long test out. That is
// for Wine, where every call is slow.
func stride(whenShort int) int {
	if testing.Short() {
		return whenShort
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
