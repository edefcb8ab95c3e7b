package engine

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
)

const (
	// A first sync is suspect if it deletes at least so many files, and over nine in ten of all.
	manyFiles = 10
	// examplePaths is how many of them the warning names.
	examplePaths = 3
)

// wrongPlace returns a warning if the run looks like a slip of the hand.
func (r *Run) wrongPlace() (report.Warning, bool) {
	guards := r.job.Guards
	isMeant := guards.AllowEmpty || guards.MaxDelete != nil
	hasRunBefore := r.record != nil && r.record.Exists()
	if isMeant || hasRunBefore || r.log.Failed() {
		return report.Warning{}, false
	}
	entries, files, examples := r.deletions()
	into := r.job.into()
	var suspicion string
	switch {
	case entries > 0 && r.hasReverseRecord():
		suspicion = fmt.Sprintf("until now %q was synced into %q, and this run goes the other way and deletes %s",
			into, r.sources.Roots[0].Path, report.Count(entries, "entry", "entries"))
	case files >= manyFiles && 10*files > 9*r.plan.Found:
		suspicion = fmt.Sprintf("this run deletes %d of the %d files in %q, and there is no record of an earlier one", files, r.plan.Found, into)
	default:
		return report.Warning{}, false
	}
	message := fmt.Sprintf("%s (such as %s); if that is meant, say so with %s",
		suspicion, strings.Join(examples, ", "), r.job.Terms.Set(option.MaxDelete, strconv.Itoa(entries)))
	return report.Warning{Kind: report.WrongPlace, Path: into, Message: message}, true
}

// deletions counts what the plan deletes, and the files among that, and quotes the first few paths.
func (r *Run) deletions() (entries, files int, examples []string) {
	for dir, node := range r.plan.All() {
		if node.Op != plan.Delete {
			continue
		}
		entries++
		if node.Type != fsys.Directory {
			files++
		}
		if len(examples) < examplePaths {
			examples = append(examples, strconv.Quote(dir.Ref.PathOf(node.Name)))
		}
	}
	return entries, files, examples
}
