package shell

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The system closes the job's handle when this process dies, as release does.
func TestAShellThatIsStillSuspendedEndsWithUs(t *testing.T) {
	r := newTrial(t, "child")
	command := shellCommand(r.Line)
	command.Stdout = r.writer
	processes, err := startSuspended(command)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })

	processes.release()

	r.requireAllEnded()
}
