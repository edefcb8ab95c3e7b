//go:build unix

package shell

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheShellReadsTheLine(t *testing.T) {
	var output strings.Builder
	command := Command(t.Context(), `echo "a  b" | tr a c && exit 3`)
	command.Dir, command.Stdout = t.TempDir(), &output
	var exit *exec.ExitError
	require.ErrorAs(t, Run(command), &exit)
	require.Equal(t, 3, exit.ExitCode())
	require.Equal(t, "c  b\n", output.String())
}

func TestAllThatTheShellStartedEndsWithTheContext(t *testing.T) {
	if inForeground() {
		t.Skip("in a terminal, the command has no group of its own")
	}
	for name, line := range map[string]string{
		"when asked":  "sh -c 'echo began; exec sleep 60' & wait",
		"or by force": "trap '' TERM; sh -c 'echo began; exec sleep 60' & wait",
	} {
		t.Run(name, func(t *testing.T) {
			reader, writer, err := os.Pipe()
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, reader.Close()) })
			require.NoError(t, reader.SetDeadline(time.Now().Add(30*time.Second)))
			ctx, cancel := context.WithCancel(t.Context())
			command := Command(ctx, line)
			command.Dir, command.Stdout = t.TempDir(), writer
			go func() {
				_, _ = bufio.NewReader(reader).ReadString('\n')
				cancel()
			}()
			require.Error(t, Run(command))

			// The pipe ends once no process holds it.
			require.NoError(t, writer.Close())
			_, err = io.ReadAll(reader)
			require.NoError(t, err)
		})
	}
}

func TestWhatIsLeftInTheBackgroundIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	command := Command(t.Context(), "touch alive; while test -e alive; do sleep 0.05; done &")
	command.Dir, command.Stdout = t.TempDir(), &strings.Builder{}
	require.NoError(t, Run(command))
}
