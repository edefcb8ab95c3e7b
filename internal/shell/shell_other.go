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

type processTree struct{}

func startCommand(*exec.Cmd) (*processTree, error)        { return nil, errors.ErrUnsupported }
func startServer(*exec.Cmd, Signal) (*processTree, error) { return nil, errors.ErrUnsupported }

func (*processTree) stop(Signal, time.Duration) {}
func (*processTree) exists() bool               { return false }
func (*processTree) release()                   {}
