package shell

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"
)

// The system closes the job's handle when this process dies, as release does.
func TestAShellThatIsStillSuspendedEndsWithUs(t *testing.T) {
	r := newTrial(t, "child")
	command := shellCommand(r.Line)
	command.Stdout = r.writer
	job, err := windows.CreateJobObject(nil, nil)
	require.NoError(t, err)
	processes := &processTree{job: job}
	require.NoError(t, processes.startSuspended(command))
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })

	processes.release()

	r.requireAllEnded()
}

func TestWhatCmdWouldRunWronglyIsFound(t *testing.T) {
	require.ErrorContains(t, Job{Line: "echo 1\necho 2"}.Check(), "first line")
	require.ErrorContains(t, Job{Line: "echo 1\r\necho 2\r\n"}.Check(), "first line")
	require.ErrorContains(t, Job{Line: "echo", Dir: `\\server\share\dir`}.Check(), "drive letter")
	require.ErrorContains(t, Job{Line: "echo", Dir: `//server/share`}.Check(), "drive letter")
	require.NoError(t, Job{Dir: `\\server\share`}.Check(), "there is no command")
}

// YAML's block style leaves them there.
func TestLineEndsAroundOneLineDoNoHarm(t *testing.T) {
	var output strings.Builder
	job := Job{Line: "\necho 1&& echo 2\r\n", Stdout: &output}
	require.NoError(t, job.Check())
	require.NoError(t, job.Run(t.Context()))
	require.Equal(t, "1\r\n2\r\n", output.String())
}
