//go:build linux

package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// megabytes counts in millions of bytes. Zero is unknown.
type megabytes float64

func (m megabytes) String() string { return fmt.Sprintf("%.0f MB", float64(m)) }

func (s sample) String() string {
	if s.peak == 0 {
		return milliseconds(s.elapsed)
	}
	return milliseconds(s.elapsed) + ", " + s.peak.String()
}

// row is a line of the table.
type row struct {
	work, ours, peer, theirs, ratio, target string
}

func (b *bench) print(r row) {
	fmt.Println("|", strings.Join([]string{r.work, b.on.filesystem, r.ours, r.peer, r.theirs, r.ratio, r.target}, " | "), "|")
}

func ratioRow(work string, peer rival, us, them sample) row {
	ratio := us.elapsed.Seconds() / them.elapsed.Seconds()
	r := row{work: work, ours: us.String(), peer: peer.tool.label, theirs: them.String(), ratio: fmt.Sprintf("%.2f", ratio)}
	if peer.target > 0 {
		r.target = target(fmt.Sprintf("%.2f", peer.target), ratio <= peer.target)
	}
	return r
}

func memoryRow(work string, us sample, limit megabytes) row {
	return row{work: work, ours: us.String(), target: target(limit.String(), us.peak > 0 && us.peak <= limit)}
}

func target(limit string, isMet bool) string {
	if isMet {
		return limit
	}
	return limit + ", missed"
}

func milliseconds(d time.Duration) string {
	if d < 20*time.Millisecond {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return humanize.Comma(d.Round(time.Millisecond).Milliseconds()) + " ms"
}

func number(n int) string { return humanize.Comma(int64(n)) }

func count(files int) string { return number(files) + " files" }

// printHeader describes the machine and the peers, and opens the table. What
// cannot be found out is left blank.
func (b *bench) printHeader(ctx context.Context) {
	kernel, _ := firstLine(ctx, "uname", "-sr")
	var peers []string
	for _, program := range slices.Sorted(maps.Keys(origins)) {
		if version := versionNumber.FindString(versionText(ctx, program)); version != "" {
			peers = append(peers, program+" "+version)
		}
	}
	fmt.Printf("- Machine: %s, %d cores, %s, %s\n", cpuModel(), runtime.NumCPU(), kernel, runtime.Version())
	fmt.Printf("- Programs: %s\n", strings.Join(peers, ", "))
	fmt.Printf("- Settings: `-runs %d -scale %g -seed %d`\n", b.runs, b.scale, b.seed)
	fmt.Println("\n| Work | On | treesync | Peer | The peer's | Ratio | Target |")
	fmt.Println("|---|---|--:|---|--:|--:|--:|")
}

func versionText(ctx context.Context, program string) string {
	flag := "--version"
	switch program {
	case "zip", "unzip":
		flag = "-v"
	case "7zz":
		flag = "i"
	}
	output, _ := exec.CommandContext(ctx, program, flag).Output()
	return string(output)
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return runtime.GOARCH
}
