package group

import (
	"fmt"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

const lostOutput = "the output"

// conflict is something of another task that ours would delete.
type conflict struct {
	other *Task
	// lost names it, and path is set if it is a requirement.
	lost, path string
	advice     string
}

func outputConflict(other *Task, patterns ...string) *conflict {
	return &conflict{other: other, lost: lostOutput, advice: advisePreserving(patterns...)}
}

func (r requirement) conflict(path string, entryType fsys.Type) *conflict {
	_, pattern := staleTop(path, entryType, 0, path)
	return &conflict{other: r.by, lost: report.Quote(r.label) + ", " + r.role, path: r.label, advice: advisePreserving(pattern)}
}

func (c *conflict) refusal(task string) *report.Refusal {
	return report.Refuse(report.ErrOverlap, c.path,
		fmt.Sprintf("the task %q would delete %s of the task %q", task, c.lost, c.other.Name),
		fmt.Sprintf("in %q, %s", task, c.advice))
}

// staleTop returns the topmost stale entry on a path, and a pattern that covers it. The
// first given names of the path are not stale. The entry is never above theirRoot, the
// other task's destination or source.
func staleTop(path string, entryType fsys.Type, given int, theirRoot string) (top, pattern string) {
	names := pathtree.Split(path)
	depth := max(given+1, len(pathtree.Split(theirRoot)))
	top = strings.Join(names[:min(depth, len(names))], "/")
	isDir := top != path || entryType == fsys.Directory || entryType == fsys.Missing
	if isDir {
		return top, glob.Quote(top) + "/**"
	}
	return top, glob.Quote(top)
}

func advisePreserving(patterns ...string) string {
	const most = 12
	text := "preserve '" + strings.Join(patterns[:min(most, len(patterns))], "', '") + "'"
	if len(patterns) > most {
		text += fmt.Sprintf(" and %d more", len(patterns)-most)
	}
	return text
}
