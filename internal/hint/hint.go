// Package hint points out rules that probably do not say what was meant. It
// works on a finished plan.
package hint

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// Finder finds the hints of one run, and adds them to the sources' log.
type Finder struct {
	Sources *source.Tree
	Keep    plan.KeepRules
	// Into is the destination as the user gave it, without the spec's Dir.
	Into string

	mu   sync.Mutex
	kept []keptEntry
}

// Find is called once the plan is made. Hints are given for some refused runs
// too, where they often name the real cause.
func (f *Finder) Find(w *work.Worker, p *plan.Plan) {
	log := f.Sources.Log
	refusal := log.Refusal()
	if refusal != nil && refusal.Reason != report.ErrNothingSelected && refusal.Reason != report.ErrTooManyDeletions { //nolint:errorlint // These two are never wrapped.
		return
	}
	f.hintAt("include", "select", f.Sources.IncludeSlips(w))
	f.hintAt("exclude", "exclude", f.Sources.ExcludeSlips())
	f.hintAt("preserve", "keep", f.preserveSlips(w, p))
	f.hintAt("preserve exclude", "delete", f.preserveExcludeSlips(w, p))
	if !log.Failed() && !f.Keep.Excluded {
		f.hintAtExcludedDeletion(w, p.Root, f.Sources.Excluder(w))
	}
}

func (f *Finder) hintAt(role, verb string, slips []glob.Slip) {
	for _, slip := range slips {
		f.Sources.Log.Warn(report.Hint, slip.Example, fmt.Sprintf(
			"the %s pattern %q matches nothing; did you mean %q, which would %s %q?", role, slip.Pattern, slip.Variant, verb, slip.Example))
	}
}

// hintAtExcludedDeletion is for those who come from rsync, whose --exclude also
// protects. It stops at the first, and reports whether there was one.
func (f *Finder) hintAtExcludedDeletion(w *work.Worker, dir *plan.Dir, excluder source.Excluder) bool {
	for i := 0; i < len(dir.Nodes) && len(excluder) > 0; i++ {
		node := cmp.Or(dir.Nodes[i].Blocker(), &dir.Nodes[i])
		if !node.Involves(plan.Delete) {
			continue
		}
		if why := excluder.Match(node.Name, node.Type == fsys.Directory); why.Excludes() && node.Op == plan.Delete {
			path := dir.Ref.PathOf(node.Name)
			f.Sources.Log.Warn(report.Hint, path, fmt.Sprintf(
				"%q is excluded by %v, but that does not stop its deletion; %s is what protects", path, why, f.Sources.Log.Terms.Spell(option.Preserve)))
			return true
		}
		if node.Dir != nil && f.hintAtExcludedDeletion(w, node.Dir, excluder.Enter(w, node.Name)) {
			return true
		}
	}
	return false
}
