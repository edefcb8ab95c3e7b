package shell

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The jobs run this program itself, which every system's shell can.
const roleVariable = "SHELL_TEST_ROLE"

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) == "" {
		os.Exit(m.Run())
	}
	switch role := os.Args[1]; role {
	case "print":
		fmt.Println(strings.Join(os.Args[2:], "|"), os.Getenv(roleVariable))
		os.Exit(3)
	case "read":
		fmt.Println("began")
		_, _ = io.Copy(io.Discard, os.Stdin)
		fmt.Println("input ended")
	case "host":
		panic(Job{Line: os.Args[2], Stdout: os.Stdout}.Serve(context.Background()))
	case "deaf":
		signal.Ignore(syscall.SIGTERM)
		fallthrough
	case "child":
		fmt.Println("began")
		waitWhileAlive()
	default:
		actAsParent(role, os.Args[2])
	}
}

// actAsParent starts a child, and then stays, leaves or crashes.
func actAsParent(role, childRole string) {
	child := exec.Command(os.Args[0], childRole)
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	if err := child.Start(); err != nil {
		panic(err)
	}
	switch role {
	case "stay":
		waitWhileAlive()
	case "crash":
		os.Exit(3)
	}
}

// waitWhileAlive lets no process outlive its test, whose file it watches.
func waitWhileAlive() {
	for {
		if _, err := os.Stat(os.Getenv(roleVariable)); err != nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// trial is a job whose output is a pipe, which ends once no process holds it.
type trial struct {
	Job
	t      *testing.T
	alive  string
	output *bufio.Reader
	writer *os.File
}

func newTrial(t *testing.T, words string) *trial {
	t.Parallel()
	program, err := os.Executable()
	require.NoError(t, err)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, reader.Close()) })
	alive := t.TempDir()
	job := Job{Line: `"` + program + `" ` + words, Env: []string{roleVariable + "=" + alive}, Stdout: writer}
	return &trial{Job: job, t: t, alive: alive, output: bufio.NewReader(reader), writer: writer}
}

func (r *trial) awaitChild() {
	line, err := r.output.ReadString('\n')
	require.NoError(r.t, err)
	require.Equal(r.t, "began\n", line)
}

func (r *trial) requireAllEnded() {
	require.NoError(r.t, r.writer.Close())
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, r.output)
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(30 * time.Second):
		require.Fail(r.t, "a process is left")
	}
}

// cancelOnceBegun runs a job until its child has begun, and checks that nothing is left of it then.
func (r *trial) cancelOnceBegun(run func(Job, context.Context) error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- run(r.Job, ctx) }()
	r.awaitChild()
	cancel()
	require.ErrorIs(r.t, <-ended, context.Canceled)
	r.requireAllEnded()
}

func TestTheShellReadsTheLine(t *testing.T) {
	r := newTrial(t, `print "a  b" c || exit 4`)
	var output strings.Builder
	r.Stdout = &output
	failure := new(*Error)
	require.ErrorAs(t, r.Run(t.Context()), failure)
	var exit *exec.ExitError
	require.ErrorAs(t, (*failure).Err, &exit)
	require.Equal(t, 4, exit.ExitCode())
	require.Equal(t, "a  b|c "+r.alive+"\n", output.String())
}

func TestAllThatACommandStartedEndsWithTheContext(t *testing.T) {
	for _, words := range []string{"stay child", "stay deaf"} {
		t.Run(words, func(t *testing.T) { newTrial(t, words).cancelOnceBegun(Job.Run) })
	}
}

func TestAllThatAServerStartedEndsWithTheContext(t *testing.T) {
	for _, words := range []string{"stay child", "stay deaf", "leave child"} {
		t.Run(words, func(t *testing.T) { newTrial(t, words).cancelOnceBegun(Job.Serve) })
	}
}

func TestAServerThatCrashesLeavesNothingBehind(t *testing.T) {
	r := newTrial(t, "crash child")
	require.ErrorAs(t, r.Serve(t.Context()), new(*Error))
	r.requireAllEnded()
}

func TestAServerInTheBackgroundIsWaitedFor(t *testing.T) {
	r := newTrial(t, "leave child")
	ended := make(chan error, 1)
	go func() { ended <- r.Serve(t.Context()) }()
	r.awaitChild()
	require.Empty(t, ended)
	require.NoError(t, os.Remove(r.alive))
	require.ErrorContains(t, <-ended, "has ended by itself")
}

func TestAServerThatEndsWithoutFailingIsReported(t *testing.T) {
	err := Job{Line: "exit 0"}.Serve(t.Context())
	require.ErrorAs(t, err, new(*Error))
	require.EqualError(t, err, `the server "exit 0" has ended by itself, with exit status 0`)
}

func TestOnlyAServersInputStaysOpen(t *testing.T) {
	r := newTrial(t, "read")
	var output strings.Builder
	command := r.Job
	command.Stdout = &output
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- r.Serve(ctx) }()
	r.awaitChild()

	// The same program, started later, has seen its input end by the time it exits.
	require.NoError(t, command.Run(ctx))
	require.Equal(t, "began\ninput ended\n", output.String())
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.NoError(t, r.writer.Close())
	rest, err := io.ReadAll(r.output)
	require.NoError(t, err)
	require.Empty(t, rest)
}

func TestWhatACommandLeavesInTheBackgroundIsNeitherAwaitedNorStopped(t *testing.T) {
	r := newTrial(t, "leave child")
	r.Stderr = &strings.Builder{}
	require.NoError(t, r.Run(t.Context()))
	r.awaitChild()
}

func TestNothingStartsOnceTheContextHasEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	require.ErrorIs(t, Job{Line: "echo ran>ran", Dir: dir}.Run(ctx), context.Canceled)
	require.NoFileExists(t, dir+"/ran")
}

func TestParseSignal(t *testing.T) {
	for name, want := range map[string]string{"": "TERM", "HUP": "HUP", "usr2": "USR2", "SIGINT": "INT"} {
		signal, err := ParseSignal(name)
		require.NoError(t, err)
		require.Equal(t, want, signal.String())
	}
	for _, name := range []string{"SIG", "STOP", "15", "HUP "} {
		_, err := ParseSignal(name)
		require.ErrorContains(t, err, "expected one of TERM, INT", name)
	}
}
