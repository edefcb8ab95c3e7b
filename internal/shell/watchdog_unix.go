//go:build unix

package shell

import (
	"os"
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
	input *os.File
}

// startWatchdog comes before the server's start, so that the server is never unguarded.
func startWatchdog(signal Signal, variable string) (*watchdog, error) {
	shell := exec.Command("/bin/sh", "-c", watchdogScript, "treesync-watchdog", signal.String(), variable)
	shell.Dir = "/"                                        // It must not keep a volume busy.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // A kill of our group must not reach it.
	readEnd, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = readEnd.Close() }()
	shell.Stdin = readEnd
	if err := shell.Start(); err != nil {
		_ = input.Close()
		return nil, err
	}
	return &watchdog{shell: shell, input: input}, nil
}

// guard has a server's shell, which is yet to be started as the leader of a group, name that
// group before it runs anything. This process could be killed before it had done so itself.
func (w *watchdog) guard(server *exec.Cmd) {
	const tellAndRun = `echo $$ >&3; exec "$@" 3>&-`
	server.ExtraFiles = []*os.File{w.input}
	server.Args = append([]string{server.Path, "-c", tellAndRun, server.Path}, server.Args...)
}

// dismiss ends the watchdog, which then signals nothing.
func (w *watchdog) dismiss() {
	_ = w.shell.Process.Kill()
	_ = w.shell.Wait() // It can only say that it was killed.
	_ = w.input.Close()
}
