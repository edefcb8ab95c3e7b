package shell

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"syscall"
)

// Command prepares a line for cmd.exe. It is killed when the context ends.
func Command(ctx context.Context, line string) *exec.Cmd {
	interpreter := cmp.Or(os.Getenv("ComSpec"), "cmd.exe")
	command := exec.CommandContext(ctx, interpreter)
	// cmd.exe does not undo the quoting that os/exec would give the line.
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `"` + interpreter + `" /d /s /c "` + line + `"`}
	return command
}

// killRest does nothing: the command has no group here.
func killRest(*exec.Cmd) {}
