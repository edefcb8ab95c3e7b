package shell

import (
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAChildInAnotherSessionEndsWithTheServer(t *testing.T) {
	r := newTrial(t, "child & wait")
	r.Line = "setsid " + r.Line
	r.cancelOnceBegun(Job.Serve)
}

func TestAProcessThatNobodyReapsCountsAsEnded(t *testing.T) {
	command := exec.Command("/bin/sh", "-c", "read line")
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := command.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	f := &family{groups: []int{command.Process.Pid}}
	require.False(t, f.awaitEnd(0))

	require.NoError(t, input.Close())
	require.True(t, f.awaitEnd(30*time.Second))
	require.True(t, f.exists())
	require.Error(t, command.Wait())
}
