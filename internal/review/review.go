// Package review points out rules that probably do not say what was meant. It
// works on a finished plan, and reads the trees again where it must.
package review

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// maxNoted bounds the kept entries, and the links, that are held for a later look.
const maxNoted = 10_000

// Finder finds the hints of one run, and adds them to the sources' log.
type Finder struct {
	Sources *source.Tree
	Keep    plan.KeepRules
	// Into is the destination as the user gave it, without the spec's Dir.
	Into string

	mu    sync.Mutex
	kept  []destEntry
	links []wantedLink
}

type destEntry struct {
	dir  *fsys.DirRef
	name string
}

// NoteKept is the planner's OnKept.
func (f *Finder) NoteKept(dir *fsys.DirRef, name string) {
	if f.Keep.PreserveExclude.Empty() {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.kept) < maxNoted {
		f.kept = append(f.kept, destEntry{dir: dir, name: name})
	}
}

// Find is called once the plan is made. Hints are given for some refused runs
// too, where they often name the real cause.
func (f *Finder) Find(w *work.Worker, p *plan.Plan) {
	log := f.Sources.Log
	if refusal := log.Refusal(); refusal != nil && !mayComeOfASlip(refusal) {
		return
	}
	f.hintAtRemoteDest()
	f.hintAtSourcePatterns(w)
	f.hintAtPreserve(w, p)
	for _, root := range f.Sources.Roots {
		f.hintAtStrip(root)
		f.hintAtGit(w, root)
	}
	for _, label := range f.Sources.PassedOverAsUTF16() {
		f.hint(label, fmt.Sprintf("nothing is replaced in %q, since it is UTF-16; save it as UTF-8", label))
	}
	if log.Failed() {
		return
	}
	checkGitGaps(w, f.Sources, p)
	f.hintAtLinks(w, p)
	if !f.Keep.Excluded && p.Root.Below&plan.Delete != 0 {
		f.hintAtExcludedDeletion(w, p.Root, f.Sources.Excluder(w, source.ToHint))
	}
}

func mayComeOfASlip(refusal *report.Refusal) bool {
	return errors.Is(refusal, report.ErrNothingSelected) || errors.Is(refusal, report.ErrTooManyDeletions)
}

func (f *Finder) hint(path, message string) { f.Sources.Log.Warn(report.Hint, path, message) }

// remotePath matches host:dir, user@host:dir and URLs, but no drive letter.
var remotePath = regexp.MustCompile(`^([\w.-]+@[\w.-]+|\w[\w.-]+):`)

func (f *Finder) hintAtRemoteDest() {
	if remotePath.MatchString(f.Into) {
		f.hint(f.Into, fmt.Sprintf("the destination %q looks remote, but is taken for a local directory; if that is meant, put ./ in front", f.Into))
	}
}

func (f *Finder) hintAtStrip(root *source.Root) {
	if root.File != "" && root.Strip > 0 {
		terms := f.Sources.Log.Terms
		f.hint(root.Label, fmt.Sprintf("%s leaves nothing of %q, which is one file; for an archive's entries, add %s",
			terms.Spell(option.Strip), root.Label, terms.Spell(option.Unpack)))
	}
}

// hintAtGit looks for something that a .gitignore above the source would have left out.
func (f *Finder) hintAtGit(w *work.Worker, root *source.Root) {
	isOnDisk := root.FS.Caps().Disk && root.At.Info.Type == fsys.Directory
	if !f.Sources.Gitignore || f.Sources.Git || !isOnDisk || root.Files != nil {
		return
	}
	budget := forVariants
	var find func(searchDir, glob.Ignores) bool
	find = func(dir searchDir, above glob.Ignores) bool {
		if dir == nil || len(above) == 0 || budget <= 0 {
			return false
		}
		entries := dir.list()
		budget -= len(entries)
		for _, entry := range entries {
			rule := above.Match(entry.Name, entry.Type == fsys.Directory)
			if rule != nil && isSelected(dir, entry) {
				label, terms := dir.ref().Label(entry.Name), f.Sources.Log.Terms
				f.hint(label, fmt.Sprintf("%q is copied although Git ignores it by %v, which %s does not read; %s does",
					label, rule, terms.Spell(option.Gitignore), terms.Spell(option.Git)))
				return true
			}
		}
		return slices.ContainsFunc(entries, func(e fsys.Entry) bool { return find(dir.enter(e), above.Enter(e.Name)) })
	}
	find(&sourceDir{w: w, tree: f.Sources, root: root, filters: root.Filters}, root.GitRulesAbove())
}

// hintAtExcludedDeletion is for those who come from rsync, whose --exclude also
// protects. It stops at the first, and reports whether there was one.
func (f *Finder) hintAtExcludedDeletion(w *work.Worker, dir *plan.Dir, excluder source.Excluder) bool {
	for i := 0; i < len(dir.Nodes) && len(excluder) > 0; i++ {
		node := cmp.Or(dir.Nodes[i].Blocker(), &dir.Nodes[i])
		if !node.Involves(plan.Delete) {
			continue
		}
		why := excluder.Match(node.Name, node.Type == fsys.Directory)
		if why.Excludes() && node.Op == plan.Delete {
			path, terms := dir.Ref.PathOf(node.Name), f.Sources.Log.Terms
			f.hint(path, fmt.Sprintf("%q is excluded by %v, but that does not stop its deletion; %s or %s is what protects",
				path, why, terms.Spell(option.KeepExcluded), terms.Spell(option.Preserve)))
			return true
		}
		if node.Dir == nil {
			continue
		}
		found := f.hintAtExcludedDeletion(w, node.Dir, excluder.Enter(w, node.Name))
		if found {
			return true
		}
	}
	return false
}
