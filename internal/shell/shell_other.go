//go:build !unix && !windows

package shell

import (
	"errors"
	"os/exec"
	"time"
)

// This system, such as WASI, starts no processes.

func shellCommand(string) *exec.Cmd { return &exec.Cmd{} }

func checkForShell(Job) error { return nil }

type family struct{}

func start(*exec.Cmd, bool) (*family, error) { return nil, errors.ErrUnsupported }

func (*family) stop(time.Duration) {}
func (*family) exists() bool       { return false }
func (*family) release()           {}
