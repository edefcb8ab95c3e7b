package review

import (
	"iter"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/spec"
	"github.com/treesync/treesync/internal/work"
)

// Selection judges the files and links of a wanted tree that has no destination, and so no
// record: by those checks that need only the sources. What it finds goes to their log.
func Selection(w *work.Worker, of *spec.Spec, sources *source.Tree, files iter.Seq[source.File]) {
	none := glob.NewSet(nil)
	reviewer := &Reviewer{
		Spec:    of,
		Sources: sources,
		Keep:    plan.KeepRules{Preserve: none, PreserveExclude: none},
		Record:  new(record.Record).Begin(fsys.VolumeCaps{}, record.Few),
		Hints:   of.OnWarning != nil || of.Strict,
		Copies:  files,
	}
	defer reviewer.Record.Close()
	noChanges := plan.New(&fsys.Location{}, "")
	r := &review{Reviewer: reviewer, w: w, plan: noChanges, log: sources.Log, terms: sources.Log.Terms}
	r.checkPatterns()
	r.checkGitignoreAbove()
	r.checkGitGaps()
	r.checkPlaceholders()
}
