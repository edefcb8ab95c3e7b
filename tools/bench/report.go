//go:build linux

package main

import (
	"cmp"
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

func (m megabytes) String() string {
	if m == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f MB", float64(m))
}

// row is a line of the table.
type row struct {
	work, peer, ourTime, peerTime, ratio, target, verdict string
	ourPeak, peerPeak                                     megabytes
}

func (r row) print() {
	cells := []string{r.work, r.peer, r.ourTime, r.peerTime, r.ratio, r.target, r.verdict, r.ourPeak.String(), r.peerPeak.String()}
	fmt.Println("|", strings.Join(cells, " | "), "|")
}

func ratioRow(work string, peer rival, us, them sample) row {
	ratio := us.elapsed.Seconds() / them.elapsed.Seconds()
	r := row{
		work: work, peer: peer.tool.label, ratio: fmt.Sprintf("%.3f", ratio),
		ourTime: milliseconds(us.elapsed), peerTime: milliseconds(them.elapsed),
		ourPeak: us.peak, peerPeak: them.peak,
	}
	if peer.target > 0 {
		r.target, r.verdict = fmt.Sprintf("%.2f", peer.target), verdict(ratio <= peer.target)
	}
	return r
}

func memoryRow(work string, us sample, limit megabytes) row {
	return row{
		work: work, ourTime: milliseconds(us.elapsed), ourPeak: us.peak,
		target: limit.String(), verdict: verdict(us.peak > 0 && us.peak <= limit),
	}
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func count(files int) string { return humanize.Comma(int64(files)) + " files" }

// printHeader describes the machine and the peers, and opens the table. What
// cannot be found out is left blank.
func (b *bench) printHeader(ctx context.Context) {
	filesystem, _ := firstLine(ctx, "findmnt", "--noheadings", "--output=FSTYPE", "--target", b.scratch)
	kernel, _ := firstLine(ctx, "uname", "-sr")
	fmt.Printf("- Machine: %s, %d cores, %s, %s\n", cpuModel(), runtime.NumCPU(), kernel, runtime.Version())
	fmt.Printf("- Filesystem: %s\n- Settings: -runs %d -scale %g -seed %d\n", filesystem, b.runs, b.scale, b.seed)
	for _, program := range slices.Sorted(maps.Keys(origins)) {
		version := versionText(ctx, program)
		fmt.Printf("- %s: %s\n", program, cmp.Or(versionNumber.FindString(version), lack(program), "unknown version"))
	}
	fmt.Println("\n| Work | Peer | Our median | Peer's median | Ratio | Target | Result | Our peak | Peer's peak |")
	fmt.Println("|---|---|--:|--:|--:|--:|---|--:|--:|")
}

func versionText(ctx context.Context, program string) string {
	flag := "--version"
	if strings.HasSuffix(program, "zip") {
		flag = "-v"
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
