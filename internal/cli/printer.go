package cli

import (
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
)

// printer writes the results of one task to standard output.
type printer interface {
	change(treesync.Change)
	summary(treesync.Result)
	explanation(treesync.Explanation)
	list([]tasks.Task)
}

// driftPrinter is for --check, to which a file that differs only in its time is unchanged.
type driftPrinter struct {
	printer
	timeOnly int
}

func (p *driftPrinter) change(change treesync.Change) {
	if change.TimeOnly {
		p.timeOnly++
		return
	}
	p.printer.change(change)
}

func (p *driftPrinter) summary(result treesync.Result) {
	result.Metadata -= p.timeOnly
	result.Unchanged += p.timeOnly
	p.printer.summary(result)
}

func sourcePaths(task tasks.Task) []string {
	var paths []string
	for _, from := range task.Spec.From {
		paths = append(paths, from.Path)
	}
	return paths
}

func octal(mode fs.FileMode) string { return fmt.Sprintf("%03o", uint32(mode.Perm())) }
