package source

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/treesync/treesync/internal/archive"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/transform"
	"github.com/treesync/treesync/internal/work"
)

// Inputs is what one reader of the sources adds to their Config. Every field may be left zero.
type Inputs struct {
	// Dest, Backup, Cache and Trash are directories that are never read as part of a source.
	Dest, Backup, Cache, Trash *fsys.Location
	// Archive is a file that is never read as part of a source: the one that is being packed.
	Archive *fsys.Location
	// MayLieInDest admits a source below the destination's root, which the planner then guards.
	MayLieInDest bool
	// Scope limits the tree to some of its paths, and the reading to what they need.
	Scope pathtree.Scope
	// FiltersOnly leaves archives closed, for a look at the sources that reads no file and writes nothing.
	FiltersOnly bool
	// NoLeases asks for no lease, so a young file is not recorded. See fsys.MayBeMapped.
	NoLeases bool
	// GitLists spares a tree with a Scope from running Git.
	GitLists *GitLists
	// OnOmit is told of what is left out. It is called concurrently.
	OnOmit func(Omission)
	// OnFollow, likewise, is told of each link that a required source follows.
	OnFollow func(dir *fsys.DirRef, name string, target *fsys.Location)
	// Log receives the refusals, failures and warnings. Without one, the tree makes its own.
	Log *report.Log
}

// Tree is the wanted tree: what the sources give. It can be read any number of times,
// with Walk or from Top, and each reading sees the sources as they are then.
type Tree struct {
	*Config
	Inputs
	// Roots has no entry for an optional source that is missing.
	Roots    []*Root
	archives []*archive.Archive
	// impliedDirs counts the directories of the archives that have no entry of their own.
	impliedDirs int
	outputs     outputs
	indirect    indirectPaths
	// budget bounds the memory of the files that are being transformed.
	budget transform.Budget
}

// Root is a source that has been found.
type Root struct {
	*Source
	// At is the source as it was named: for an archive, its file.
	At *fsys.Location
	// Holder is its directory or, for a file or an archive, the one that holds it.
	Holder *identity.DirView
	// Filters are those of the top directory or, for a single file, of the one that holds it.
	Filters Filters
	// File is the name of a source that is a single file.
	File string
	// Unfetched has the submodules that are not checked out, and Sparse the
	// files outside a sparse checkout, if Git was asked.
	Unfetched, Sparse []string

	tree *Tree
	// dotted is the source's archive, if a "." in its paths counts towards Strip.
	dotted *archive.Archive
	// usesGit says that Git's list chooses the files.
	usesGit bool
	// reusesGitList says that Git's list is that of an earlier tree.
	reusesGitList bool
	// liesInDest says that the source lies below the destination, under Inputs.MayLieInDest.
	liesInDest bool
	selected   atomic.Bool
}

// Open finds the sources. It reads no directory yet. The tree must be closed, and its
// archives can be read only as long as ctx lasts.
func Open(ctx context.Context, config *Config, inputs Inputs) (*Tree, error) {
	if inputs.Log == nil {
		inputs.Log = &report.Log{}
	}
	t := &Tree{Config: config, Inputs: inputs, budget: transform.NewBudget(), outputs: newOutputs(&inputs)}
	t.indirect.followed = map[uint64]followedLink{}
	t.indirect.shown = map[uint64]*identity.DirView{}
	if err := t.openAll(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Tree) openAll(ctx context.Context) error {
	for _, source := range t.Sources {
		if err := t.open(ctx, source); err != nil {
			return err
		}
	}
	return t.readIgnoreFiles()
}

// Close closes the archives, whose files can then no longer be read.
func (t *Tree) Close() {
	for _, opened := range t.archives {
		opened.Close()
	}
}

// open adds a source to the roots, unless it is optional and missing.
func (t *Tree) open(ctx context.Context, source *Source) error {
	at, err := source.Locate()
	if err != nil || (at == nil && source.Optional) {
		return err
	}
	if at == nil {
		return t.missing(source)
	}
	below, liesInDest := t.withinDest(at)
	if liesInDest && (below == "" || !t.MayLieInDest) {
		return source.InsideDest()
	}
	holder := at
	if at.Info.Type != fsys.Directory {
		holder, _ = at.Parent()
	}
	root := &Root{Source: source, At: at, Holder: identity.At(holder), liesInDest: liesInDest, tree: t}
	top := fsys.RootRef(at, source.Label)
	switch {
	case source.Name != "" && (source.Unpack || at.Info.Type == fsys.Directory):
		return report.Refuse(report.ErrBadSource, source.Label,
			fmt.Sprintf("the source %s has a name for its copy, but is not a single file", report.Quote(source.Label)),
			"use into to give it a directory of that name")
	case source.Unpack:
		top.At, err = root.openArchive(ctx)
		if err != nil {
			return err
		}
	case at.Info.Type != fsys.Directory && source.Files != nil:
		return report.Refuse(report.ErrBadSource, source.Label,
			fmt.Sprintf("the source %s has a list of files, but is no directory", report.Quote(source.Label)), "name the directory that they are in")
	case at.Info.Type != fsys.Directory:
		top = fsys.RootRef(holder, filepath.Dir(filepath.Clean(source.Label)))
		root.File = filepath.Base(source.Path)
	}
	root.Filters = root.topFilters(top)
	t.Roots = append(t.Roots, root)
	if t.Git {
		return root.askGit(ctx)
	}
	return nil
}

// missing returns the refusal for a required source that is not there.
func (t *Tree) missing(s *Source) *report.Refusal {
	optional := t.Log.Terms.Spell(option.Optional)
	if t.Log.Terms == option.TermsFlags {
		optional = "a task file with " + optional
	}
	advice := "check the path or, if it may be missing, use " + optional
	if strings.ContainsAny(s.Path, "*?") {
		advice = "a path is no pattern, so name the directory, and choose its files with " + t.Log.Terms.Spell(option.SourceInclude)
	}
	return report.Refuse(report.ErrSourceMissing, s.Label, fmt.Sprintf("the source %s does not exist", report.Quote(s.Label)), advice)
}

// InsideDest returns the refusal for a source that the sync would delete or overwrite.
func (s *Source) InsideDest() *report.Refusal {
	return report.Refuse(report.ErrOverlap, s.Label,
		fmt.Sprintf("the source %s is the destination or lies inside it, so the sync would destroy it", report.Quote(s.Label)),
		"sync into another directory")
}

// IsLoneFile reports whether the only source is one plain file.
func (t *Tree) IsLoneFile() bool {
	return len(t.Sources) == 1 && len(t.Roots) == 1 && t.Roots[0].File != ""
}

// Listed reports whether every source is a list of paths, so that a run need not see whole directories.
func (t *Tree) Listed() bool {
	return !slices.ContainsFunc(t.Sources, func(s *Source) bool { return s.Files == nil })
}

// Selected reports whether a reading of the tree has met a file or link that the source gives.
func (r *Root) Selected() bool { return r.selected.Load() }

// SelectsAny is Selected for a finished reading that may have had a scope. It then
// looks outside the scope too, as far as the first file.
func (r *Root) SelectsAny(w *work.Worker) bool {
	hasSeenAll := r.tree.Scope == nil || r.tree.EachFile != nil
	if r.Selected() || hasSeenAll {
		return r.Selected()
	}
	whole := &Dir{layers: r.landing(nil)}
	if whole.holdsFile(w) {
		r.noteSelected()
	}
	return r.Selected()
}

// noteSelected spares the workers a write to shared memory for every file.
func (r *Root) noteSelected() {
	if !r.Selected() {
		r.selected.Store(true)
	}
}

// CheckPresent refuses if a source has been removed, or its directory replaced,
// since it was found: what it no longer gives must not be taken for stale.
//
// Accepted race: the source may still go right after the check. What is then deleted was
// stale while the source was there.
func (t *Tree) CheckPresent() {
	for _, r := range t.Roots {
		now, err := r.At.FS.Stat(r.At.Path)
		if err != nil && !fsys.Absent(err) {
			t.Log.Fail("read", r.Label, err)
		} else if r.isReplacedBy(now) {
			t.Log.Refuse(t.missing(r.Source))
		}
	}
}

// isReplacedBy reports whether what is now at the source's path is another directory, or of another type.
func (r *Root) isReplacedBy(now fsys.Info) bool {
	was := r.At.Info
	if now.Type != fsys.Directory || was.Type != fsys.Directory {
		return now.Type != was.Type
	}
	// Where numbers change by themselves, a new directory also shows by its time.
	isNew := now.ID != was.ID && !now.Modified.Equal(was.Modified)
	return isNew || r.At.Volume.IDs.Replaced(was.ID, now.ID)
}
