package proof

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

const nobody = 65534

// process runs the command in a sandbox.
type process struct {
	*treetest.Sandbox
	t *testing.T
	// wrapper is what the command is run through.
	wrapper []string
	user    *syscall.Credential
}

func newProcess(t *testing.T) *process {
	return &process{Sandbox: treetest.New(t, treetest.Native), t: t}
}

// command runs the test binary through an open descriptor, since its directory
// is closed to other users.
func (p *process) command(args ...string) *exec.Cmd {
	self, err := os.Open("/proc/self/exe")
	require.NoError(p.t, err)
	p.t.Cleanup(func() { require.NoError(p.t, self.Close()) })
	line := append(append(p.wrapper, "/proc/self/fd/3", "sync"), args...)
	command := exec.Command(line[0], line[1:]...)
	command.Dir, command.ExtraFiles = p.Root, []*os.File{self}
	command.Env = append(os.Environ(), asCommand+"=1", "HOME="+p.Path("home"), "GORACE=atexit_sleep_ms=0",
		"TREESYNC_CACHE="+p.Path("cache"), "TREESYNC_TRASH="+p.Path("trash"))
	command.SysProcAttr = &syscall.SysProcAttr{Credential: p.user}
	return command
}

// sync checks the exit code of "treesync sync src dst", and returns all that it printed.
func (p *process) sync(wantCode int, flags ...string) string {
	p.t.Helper()
	command := p.command(append([]string{"src", "dst"}, flags...)...)
	output, err := command.CombinedOutput()
	require.NotNil(p.t, command.ProcessState, "%v", err)
	require.Equal(p.t, wantCode, command.ProcessState.ExitCode(), "%s", output)
	return string(output)
}

// dropRoot gives the sandbox to an unprivileged user, and runs the command as
// that user from now on. Root would meet no permission fault.
func (p *process) dropRoot() {
	if os.Geteuid() == 0 {
		p.tool("chown", "-hR", "65534:65534", p.Root)
		p.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}

// tool runs another program, and skips the test if it is not installed.
func (p *process) tool(name string, args ...string) string {
	p.t.Helper()
	treetest.NeedProgram(p.t, name)
	output, err := exec.Command(name, args...).CombinedOutput()
	require.NoError(p.t, err, "%s: %s", name, output)
	return strings.TrimSpace(string(output))
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		treetest.Skip(t, "this needs root")
	}
}
