// Package shell runs a command line through the system's shell.
package shell

import (
	"errors"
	"os/exec"
	"time"
)

// grace is how long a command has to end once it is asked to, and how long its
// output is waited for once it has.
const grace = 2 * time.Second

// Run runs a command from Command to its end.
func Run(command *exec.Cmd) error {
	command.WaitDelay = grace
	err := command.Run()
	killRest(command)
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil // It succeeded, and left something running in the background.
	}
	return err
}
