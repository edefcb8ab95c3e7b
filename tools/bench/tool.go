//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// origins says where to get each program that may be missing.
var origins = map[string]string{
	"rsync":  "Debian's packages",
	"lsyncd": "Debian's packages",
	"time":   "Debian's packages",
	"zip":    "Debian's packages",
	"unzip":  "Debian's packages",
	"tar":    "Debian's packages",
	"7zz":    "Debian's packages",
	"gzip":   "Debian's packages",
	"pigz":   "Debian's packages",
	"zstd":   "Debian's packages",
	"xcp":    "conda-forge",
	"rclone": "conda-forge",
}

// tool is a command that makes dst a mirror of src.
type tool struct {
	label   string
	program string // empty for treesync
	// runner, unless empty, is started instead of the program, which the arguments then name.
	runner string
	args   func(src, dst string) []string
	// thenSyncs adds what `sync -f` does to the tool's time.
	thenSyncs bool
}

var (
	rsync         = copier("rsync", "-a", "--delete")
	rsyncChecksum = copier("rsync", "-ac")
	rclone        = copier("rclone", "sync", "--links", "--create-empty-src-dirs")
	lsyncd        = copier("lsyncd", "-nodaemon", "-delay", "0", "-rsync")
	xcp           = tool{label: "`xcp -r`", program: "xcp", args: func(src, dst string) []string { return []string{"-r", src, dst} }}
	xcpThenSync   = tool{label: "`xcp -r`, then `sync -f`", program: "xcp", args: xcp.args, thenSyncs: true}
)

// copier is a tool that takes "src/" for the contents of src.
func copier(program string, flags ...string) tool {
	return tool{label: "`" + program + " " + strings.Join(flags, " ") + "`", program: program, args: func(src, dst string) []string {
		return slices.Concat(flags, []string{src + "/", dst})
	}}
}

func ours(flags ...string) tool {
	return tool{label: "treesync", args: func(src, dst string) []string {
		return slices.Concat([]string{"sync", src, dst}, flags)
	}}
}

// lack says how to get a program that is not installed, and is otherwise empty.
func lack(program string) string {
	if _, err := exec.LookPath(program); program == "" || err == nil {
		return ""
	}
	return fmt.Sprintf("get `%s` from %s", program, origins[program])
}

// outcome is what a run of a tool took, and what it printed.
type outcome struct {
	sample
	cpu    time.Duration
	output string
}

// execute runs a tool until it ends, or interrupts it when ctx does.
//
// GNU time, where installed, reads the peak memory. Our own wait4 cannot: Go
// starts a child with vfork, and Linux then counts the parent's peak as the
// child's. For a tool of several processes the figure is that of the largest.
func (b *bench) execute(ctx context.Context, t tool, src, dst string) (outcome, error) {
	scratch := b.on.dir
	peakFile := filepath.Join(scratch, "peak")
	argv := append([]string{cmp.Or(t.runner, t.program, b.binary)}, t.args(src, dst)...)
	if lack("time") == "" {
		argv = append([]string{"time", "--quiet", "--format=%M", "--output=" + peakFile}, argv...)
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch, "TREESYNC_TRASH="+b.trash(),
		"TREESYNC_CACHE="+filepath.Join(scratch, "cache"+t.program), // Two versions of treesync may not share a record.
		"RCLONE_CACHE_DIR="+scratch, "RCLONE_CONFIG="+filepath.Join(scratch, "rclone.conf"))
	// A process group of its own lets a signal reach the tool's children too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	cmd.WaitDelay = 10 * time.Second

	start := time.Now()
	output, err := cmd.CombinedOutput()
	if err == nil && t.thenSyncs {
		err = b.syncVolume()
	}
	result := outcome{sample: sample{elapsed: time.Since(start)}, output: string(output)}
	if cmd.ProcessState != nil {
		result.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w\n%.2000s", t.label, err, output)
		if cmd.Process != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // whatever outlived the interrupt
		}
	}
	// Without a report the peak stays zero, which stands for unknown.
	report, _ := os.ReadFile(peakFile)
	kibibytes, _ := strconv.Atoi(strings.TrimSpace(string(report)))
	result.peak = megabytes(kibibytes) * 1024 / 1e6
	return result, err
}

func firstLine(ctx context.Context, program string, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, program, args...).Output()
	line, _, _ := strings.Cut(string(output), "\n")
	return strings.TrimSpace(line), err
}
