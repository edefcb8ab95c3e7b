package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/test/treetest"
)

const (
	ctrlC   = "\x03"
	letters = 12
)

// terminal runs a shell line on a terminal of its own, beside a destination full of unrelated files.
type terminal struct {
	t        *testing.T
	box      *treetest.Sandbox
	keyboard *os.File
	process  *exec.Cmd
	drained  chan struct{}

	mu     sync.Mutex
	screen strings.Builder
}

func startInTerminal(t *testing.T, line string) *terminal {
	t.Parallel()
	term := &terminal{t: t, box: treetest.New(t, treetest.Native), drained: make(chan struct{})}
	term.box.Write(treetest.Tree{"src/page": "", "treesync.yaml": "tasks:\n  site: {from: src, into: dst}\n"})
	for i := range letters {
		term.box.Write(treetest.Tree{fmt.Sprint("dst/letter", i): ""})
	}
	var device *os.File
	term.keyboard, device = openTerminal(t)
	defer func() { _ = device.Close() }()

	term.process = exec.Command("sh", "-c", line)
	term.process.Dir = term.box.Root
	term.process.Env = append(os.Environ(), "TREESYNC_CACHE="+term.box.Path("cache"), "TREESYNC_TRASH="+term.box.Path("trash"), "GORACE=atexit_sleep_ms=0")
	term.process.Stdin, term.process.Stdout, term.process.Stderr = device, device, device
	term.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(t, term.process.Start())
	t.Cleanup(func() { _ = term.process.Process.Kill() })
	go func() {
		defer close(term.drained)
		_, _ = io.Copy(term, term.keyboard) // It ends in an error when the process does.
	}()
	return term
}

func openTerminal(t *testing.T) (keyboard, device *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	return keyboard, device
}

func (term *terminal) Write(text []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.Write(text)
}

func (term *terminal) shown() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.String()
}

// answer waits for a text, and then types.
func (term *terminal) answer(text, keys string) {
	require.Eventually(term.t, func() bool { return strings.Contains(term.shown(), text) }, scriptPatience, 5*time.Millisecond, text)
	_, err := term.keyboard.WriteString(keys)
	require.NoError(term.t, err)
}

// ends checks the exit code and how many files the destination is left with, and returns the screen.
func (term *terminal) ends(code, files int) string {
	defer time.AfterFunc(scriptPatience, func() { _ = term.process.Process.Kill() }).Stop()
	_ = term.process.Wait()
	<-term.drained
	assert.Equal(term.t, code, term.process.ProcessState.ExitCode(), term.shown())
	assert.Len(term.t, term.box.Read("dst"), files)
	return term.shown()
}

func TestALikelyMistakeIsRefusedInATerminalToo(t *testing.T) {
	for _, arguments := range []string{"sync src dst", "sync src dst --watch", "run", "run --watch"} {
		t.Run(arguments, func(t *testing.T) {
			assert.Contains(t, startInTerminal(t, "exec treesync "+arguments).ends(2, letters), "12 of the 12 files")
		})
	}
}

func TestAYesLetsALikelyMistakeThrough(t *testing.T) {
	term := startInTerminal(t, "exec treesync sync src dst -i --quiet")
	term.answer("[y/N]", "y\n")
	assert.Regexp(t, `likely mistake: .*12 of the 12 files.*\s+Make these changes`, term.ends(0, 1))
}

func TestCtrlCAtTheQuestion(t *testing.T) {
	term := startInTerminal(t, "exec treesync sync src dst -i")
	term.answer("[y/N]", ctrlC)
	assert.Contains(t, term.ends(130, letters), "nothing was changed")
}
