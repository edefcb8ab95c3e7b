//go:build unix

package shell

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// watchdogScript reads a server's process group, and waits for the end of its input,
// which comes when this process dies. It then sends the signal $1, and a second later
// KILL, to that group and to whatever has the variable $2, which only Linux tells.
const watchdogScript = `
read -r group
read -r nothing
send() {
	[ -z "$group" ] || kill -"$1" -"$group"
	for file in $(grep -ls "$2=" /proc/[0-9]*/environ); do
		id=${file#/proc/}
		read -r stat <"/proc/${id%/*}/stat" || continue
		set -- "$1" "$2" ${stat##*) }
		[ "$5" = "$group" ] || kill -"$1" "${id%/*}"
	done
}
send "$1" "$2"
sleep 1
send KILL "$2"
`

// watchdog is a second shell that stops a server if this process is killed. Linux's
// parent-death signal would reach only the server's own shell, and not its children.
type watchdog struct {
	shell *exec.Cmd
	input io.WriteCloser
}

// startWatchdog comes before the server's start, so that the server is never unguarded.
func startWatchdog(signal Signal, variable string) (*watchdog, error) {
	shell := exec.Command("/bin/sh", "-c", watchdogScript, "treesync-watchdog", signal.String(), variable)
	shell.Dir = "/"                                        // It must not keep a volume busy.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // A kill of our group must not reach it.
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return &watchdog{shell: shell, input: input}, nil
}

// guard names the server's process group.
func (w *watchdog) guard(group int) {
	_, _ = fmt.Fprintln(w.input, group) // If someone has killed the watchdog, the server runs without.
}

// dismiss ends the watchdog, which then signals nothing.
func (w *watchdog) dismiss() {
	_ = w.shell.Process.Kill()
	_ = w.shell.Wait() // It can only say that it was killed.
}
