package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

// The command's own exit status must still reach treesync, which a wait for any child could take.
func TestOrphansAreReapedInAContainer(t *testing.T) {
	r := newReader(t)
	r.run(r.shell("mkdir src; touch src/a"), "")
	watcher := r.shell(`exec treesync sync src out --watch --exec '(sleep 0.01 &); (true &); exit 7' 2>log`)
	watcher.Env = append(watcher.Env, "TMPDIR="+t.TempDir()) // The kill may leave the command's lists there.
	watcher.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	if err := watcher.Start(); err != nil {
		treetest.Skip(t, "no PID namespace can be made: "+err.Error())
	}
	defer func() { _, _ = watcher.Process.Kill(), watcher.Wait() }()

	for runs := 1; runs <= 3; runs++ {
		require.Eventually(t, func() bool {
			log, _ := os.ReadFile(filepath.Join(r.dir, "log"))
			return strings.Count(string(log), "exit status 7") == runs && !hasChildren(watcher)
		}, scriptPatience, 5*time.Millisecond)
		r.run(r.shell(fmt.Sprint("touch src/", runs)), "")
	}
}

// hasChildren counts zombies too.
func hasChildren(parent *exec.Cmd) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		status, _ := os.ReadFile(file)
		if strings.Contains(string(status), "\nPPid:\t"+strconv.Itoa(parent.Process.Pid)+"\n") {
			return true
		}
	}
	return false
}
