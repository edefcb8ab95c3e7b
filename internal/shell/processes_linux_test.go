package shell

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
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
	f := &processTree{shell: command.Process.Pid, targets: []int{-command.Process.Pid}}
	require.False(t, awaitEnd(f, 0))

	require.NoError(t, input.Close())
	require.True(t, awaitEnd(f, 30*time.Second))
	require.NoError(t, syscall.Kill(command.Process.Pid, 0), "it is still a zombie")
	require.Error(t, command.Wait())
}

func TestTheOrphansOfACrashedServerAreStopped(t *testing.T) {
	for name, line := range map[string]string{
		"another session":                     "setsid CHILD &",
		"another group, without our variable": `env -i "` + roleVariable + "=$" + roleVariable + `" timeout 600 CHILD &`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newTrial(t, "child")
			r.Dir = t.TempDir()
			r.Line = strings.Replace(line, "CHILD", r.Line, 1) + " until [ -e crash ]; do sleep 0.01; done; exit 3"
			ended := make(chan error, 1)
			go func() { ended <- r.Serve(t.Context()) }()
			r.awaitChild()
			require.NoError(t, os.WriteFile(r.Dir+"/crash", nil, 0o644))
			require.ErrorContains(t, <-ended, "exit status 3")
			r.requireAllEnded()
		})
	}
}

func TestAServerLeavesAnotherServerAlone(t *testing.T) {
	r := newTrial(t, "child")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- r.Serve(ctx) }()
	r.awaitChild()
	require.ErrorContains(t, Job{Line: "exit 3"}.Serve(ctx), "exit status 3")
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
}

// Other systems have no /proc.
func TestPSListsWhatProcDoes(t *testing.T) {
	if _, err := os.Stat("/bin/ps"); err != nil {
		t.Skip("there is no ps")
	}
	self := process{id: os.Getpid(), parent: os.Getppid(), group: syscall.Getpgrp()}
	require.Contains(t, listFromProc(), self)
	require.Contains(t, listFromPS(), self)
}

// That is where a command runs in a terminal's foreground.
func TestChildrenInOurOwnGroupAreStoppedOneByOne(t *testing.T) {
	r := newTrial(t, "stay child")
	command := shellCommand(r.Line + " & wait")
	command.Stdout, command.Env = r.writer, r.Env
	require.NoError(t, command.Start())
	r.awaitChild()
	f := &processTree{shell: command.Process.Pid, targets: []int{command.Process.Pid}}
	f.stop("", commandGrace)
	require.Error(t, command.Wait())
	r.requireAllEnded()
}

func TestAServerIsStoppedByItsOwnSignal(t *testing.T) {
	r := newTrial(t, "")
	r.Line = `trap 'echo stopped; exit' USR2; echo began; while :; do sleep 0.01; done`
	r.StopSignal = "USR2"
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- r.Serve(ctx) }()
	r.awaitChild()
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.NoError(t, r.writer.Close())
	rest, err := io.ReadAll(r.output)
	require.NoError(t, err)
	require.Equal(t, "stopped\n", string(rest))
}

func TestEverySignalNameIsKnownToTheSystem(t *testing.T) {
	for _, name := range SignalNames {
		require.Positive(t, int(unix.SignalNum("SIG"+name)), name)
	}
}

func TestAServerEndsWithTheProcessThatServesIt(t *testing.T) {
	for name, line := range map[string]string{
		"a grandchild":              "PROGRAM stay child; true",
		"one that ignores TERM":     "PROGRAM stay deaf; true",
		"one in another session":    "setsid PROGRAM stay deaf & wait",
		"one without our variables": `env -i "` + roleVariable + "=$" + roleVariable + `" PROGRAM stay deaf; true`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newTrial(t, "")
			host := exec.Command(os.Args[0], "host", strings.Replace(line, "PROGRAM", r.Line, 1))
			host.Stdout, host.Env = r.writer, append(os.Environ(), r.Env...)
			host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			require.NoError(t, host.Start())
			r.awaitChild()
			require.NoError(t, syscall.Kill(-host.Process.Pid, syscall.SIGKILL))
			require.Error(t, host.Wait())
			r.requireAllEnded()
		})
	}
}
