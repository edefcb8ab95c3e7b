package cli

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

// tuned returns what tuneRuntime makes of a process with so many processors and these variables.
func tuned(t *testing.T, processors int, env map[string]string) (gcPercent, maxProcs int, hasBallast bool) {
	for _, name := range []string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS"} {
		t.Setenv(name, env[name])
	}
	oldPercent, oldProcs := debug.SetGCPercent(100), runtime.GOMAXPROCS(processors)
	ballast = nil
	tuneRuntime()
	return debug.SetGCPercent(oldPercent), runtime.GOMAXPROCS(oldProcs), ballast != nil
}

func TestTuningLeavesTheUsersMemorySettings(t *testing.T) {
	percent, _, hasBallast := tuned(t, 1, nil)
	assert.Equal(t, 12, percent)
	assert.True(t, hasBallast)

	for name, value := range map[string]string{"GOGC": "100", "GOMEMLIMIT": "16MiB"} {
		percent, _, hasBallast = tuned(t, 1, map[string]string{name: value})
		assert.Equal(t, 100, percent, name)
		assert.False(t, hasBallast, name)
	}
}

func TestTuningLeavesACPULimit(t *testing.T) {
	cores := runtime.NumCPU()
	_, processors, _ := tuned(t, cores, nil)
	assert.Equal(t, cores+2, processors)

	_, processors, _ = tuned(t, cores, map[string]string{"GOMAXPROCS": "given"})
	assert.Equal(t, cores, processors)

	if cores > 1 {
		_, processors, _ = tuned(t, cores-1, nil)
		assert.Equal(t, cores-1, processors)
	}
}
