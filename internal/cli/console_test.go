package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"":                 "",
		`a "b" c\d`:        `a "b" c\d`,
		"café 日本 \ufffd":   "café 日本 \ufffd",
		"a\nb\rc\td":       `a\nb\rc\td`,
		"\x1b[2J\x00\x7f":  `\x1b[2J\x00\x7f`,
		"\u009b2J":         `\u009b2J`,
		"evil\u202etxt.sh": `evil\u202etxt.sh`,
		"caf\xe9":          `caf\xe9`,
	} {
		assert.Equal(t, want, printable(text))
	}
}

// newScreen returns a console whose two outputs arrive in one place, as on a terminal.
func newScreen(t *testing.T) (out *console, shown func() string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	out = newConsole(file, file)
	return out, func() string {
		require.NoError(t, out.flush())
		text, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(text)
	}
}

func TestTheBarMakesWayForOtherOutput(t *testing.T) {
	out, shown := newScreen(t)
	out.showBar("12345")
	out.showBar("123")
	out.warn("", "warning: look")
	assert.Equal(t, "\r12345\r\r123  \r\r   \rtreesync: warning: look\n", shown())
}

func TestEachKindOfChangeHasItsColour(t *testing.T) {
	out, shown := newScreen(t)
	out.showsColour = true
	printer := &textPrinter{out: out}
	for _, op := range []treesync.Op{treesync.OpCreate, treesync.OpUpdate, treesync.OpMetadata, treesync.OpDelete} {
		printer.change(treesync.Change{Op: op, Path: string(op), Type: treesync.TypeFile})
	}
	printer.release()
	assert.Equal(t, "\x1b[32m+ create\x1b[0m\n\x1b[33m~ update\x1b[0m\n\x1b[36m* metadata\x1b[0m\n\x1b[31m- delete\x1b[0m\n", shown())
}

func TestADiffIsExactInAPipeAndHarmlessOnATerminal(t *testing.T) {
	const diff = "@@ -1 +1 @@\n-a\tb\r\n+\x1b[2J\n"
	for isTerminal, want := range map[bool]string{false: diff, true: "@@ -1 +1 @@\n-a\tb\\r\n+\\x1b[2J\n"} {
		out, shown := newScreen(t)
		out.isTerminal = isTerminal
		(&textPrinter{out: out}).writeDiff(diff)
		assert.Equal(t, want, shown())
	}
}

func TestAFloodHidesNoOtherCause(t *testing.T) {
	failed := &treesync.FailureError{}
	for i := range 1020 {
		failed.Failures = append(failed.Failures, &fs.PathError{Op: "read", Path: fmt.Sprint("f", i), Err: fmt.Errorf("try %d: %w", i/30, fs.ErrPermission)})
	}
	failed.Failures = append(failed.Failures, &fs.PathError{Op: "read", Path: "last", Err: fs.ErrClosed})

	out, shown := newScreen(t)
	log := newMessageLog(out, "")
	log.fail(failed)
	log.fail(failed) // As a watcher's next try does.
	lines := strings.Split(shown(), "\n")
	assert.Equal(t, []string{
		"treesync: cannot read f19: try 0: permission denied",
		"treesync: cannot read last: file already closed",
		"treesync: 1,000 more like this (--verbose shows all): cannot read f20: try 0: permission denied",
		"",
	}, lines[19:])

	out, shown = newScreen(t)
	out.verbose = true
	out.reportError(failed)
	assert.Equal(t, len(failed.Failures), strings.Count(shown(), "\n"))
}

var halfway = treesync.Progress{Files: 1500, TotalFiles: 3000, Bytes: 2e9, TotalBytes: 4e9}

func TestProgressDropsDetailToFit(t *testing.T) {
	for width, want := range map[int]string{
		159: "[####################--------------------]  50%  1,500/3,000 files  2.0 GB/4.0 GB  500 MB/s  4s left",
		79:  "[#####------]  50%  1,500/3,000 files  2.0 GB/4.0 GB  500 MB/s  4s left",
		59:  " 50%  1,500/3,000 files  2.0 GB/4.0 GB  500 MB/s  4s left",
		49:  " 50%  1,500/3,000 files  2.0 GB/4.0 GB  4s left",
		39:  " 50%  1,500/3,000 files  4s left",
		19:  " 50%  4s left",
		4:   " 50%",
	} {
		assert.Equal(t, want, renderProgress(halfway, 4*time.Second, width), "width %d", width)
	}
}

func TestProgressBeforeThereIsARate(t *testing.T) {
	assert.Equal(t, "planning: 12,345 entries", renderProgress(treesync.Progress{Planning: true, Files: 12345}, time.Second, 79))
	comparing := treesync.Progress{Planning: true, Files: 3, Bytes: 3e9, Elapsed: 2 * time.Second}
	assert.Equal(t, "planning: 3 entries, 3.0 GB compared, 1.5 GB/s", renderProgress(comparing, 0, 79))
	assert.Equal(t, "  0%  0/2 files  0 B/9 B  0 B/s  -- left", renderProgress(treesync.Progress{TotalFiles: 2, TotalBytes: 9}, 0, 59))
}

// A bar that wrapped could not be drawn over.
func TestProgressNeverWraps(t *testing.T) {
	for _, p := range []treesync.Progress{
		{}, halfway, {Planning: true, Files: 1e9},
		{Files: 1, TotalFiles: 1e9, Bytes: 1, TotalBytes: 1e15},
		{Files: 9, TotalFiles: 2, Bytes: 1e6, TotalBytes: 1e6},
	} {
		for width := range 200 {
			assert.LessOrEqual(t, len(renderProgress(p, time.Hour, width)), width, "%+v", p)
		}
	}
}
