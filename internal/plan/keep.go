package plan

import (
	"fmt"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file decides whether a stale entry stays. It reads no directory of the destination.

// KeepRules says which stale entries stay.
type KeepRules struct {
	Preserve, PreserveExclude *glob.Set
	DefaultExcludes           option.DefaultExcludes
	// Protected holds the paths of the files that the sync itself uses.
	Protected pathtree.Tree
	NoDelete  bool
	// ChangesKind lets an entry change between file and directory in spite of NoDelete.
	ChangesKind bool
	// Excluded keeps what the sources' excludes and ignore files match.
	Excluded bool
	// Hook, unless nil, is asked about what nothing else keeps.
	Hook func(path string, entryType fsys.Type) bool
	// OtherTasks, unless nil, is asked last: does another task make or need the entry?
	OtherTasks func(path string, entryType fsys.Type) bool
}

// keepReason is why a stale entry stays. The zero keepReason lets it go.
type keepReason struct {
	kind keepKind
	// rule is the pattern or the default exclude, if there is one.
	rule string
}

type keepKind uint8

const (
	byPattern keepKind = iota + 1
	byNoExclude
	// The kinds from here on keep a directory with all that is in it.
	byDefaultExclude
	byExclusion
	byProtection
	byNoDelete
	byHook
	byOtherTask
	byContents
	inUse
	mountPoint
	unreadable
)

func (k keepReason) keeps() bool { return k.kind != 0 }

// isWhole reports whether a directory stays with all that is in it, and so is not entered.
func (k keepReason) isWhole() bool { return k.kind >= byDefaultExclude }

func (k keepReason) String() string {
	return [...]string{
		byPattern:        fmt.Sprintf("the preserve pattern %s covers it", report.Quote(k.rule)),
		byNoExclude:      "preserve has only excludes, and none of them matches it",
		byDefaultExclude: fmt.Sprintf("the default exclude %s covers it", report.Quote(k.rule)),
		byExclusion:      fmt.Sprintf("%s matches it, and what is excluded is kept", k.rule),
		byProtection:     "the sync needs it, as its task file, ignore file, backup directory, cache or trash, or a link to a source",
		byNoDelete:       "deleting is turned off",
		byHook:           "the Keep hook keeps it",
		byOtherTask:      "another task makes or needs it",
		byContents:       "it holds something that is preserved",
		inUse:            "another run is still writing it",
		mountPoint:       "it is a mount point",
		unreadable:       "it cannot be read",
	}[k.kind]
}

// keepState is the rules as they stand in one directory of the destination.
type keepState struct {
	include, exclude  glob.State
	protected, backup pathtree.Tree
	excluder          source.Excluder
	// all keeps everything in the directory, and so does noDelete.
	all      keepReason
	noDelete bool
	// hasSystemFolders says that it is the top of a volume with a system's own folders.
	hasSystemFolders bool
	// isInTheWay says that the entry to judge must go whole, whatever the scope.
	isInTheWay bool
	// exposedBy is the preserve exclude that matched a stale directory above.
	exposedBy *glob.Pattern
}

// top returns the state at the destination's root.
func (k *KeepRules) top(w *work.Worker, sources *source.Tree) keepState {
	s := keepState{include: k.Preserve.Root(), exclude: k.PreserveExclude.Root(), protected: k.Protected, noDelete: k.NoDelete}
	mayDelete := !k.NoDelete || k.ChangesKind
	if mayDelete && k.Excluded && sources != nil {
		s.excluder = sources.Excluder(w, source.ToKeep)
	}
	return s
}

// stateBelow steps into a subdirectory, by both its names if the volume spells it otherwise.
func (k *KeepRules) stateBelow(w *work.Worker, s *keepState, name string, have fsys.Entry) keepState {
	below := keepState{
		include:   s.include.Enter(name),
		exclude:   s.exclude.Enter(name),
		protected: s.protected[name],
		backup:    s.backup[name],
		excluder:  s.excluder.Enter(w, name),
		all:       k.fixedReason(s, name),
		noDelete:  s.noDelete,
		exposedBy: s.exposedBy,
	}
	if have.Type != fsys.Missing && have.Name != name {
		below.include = below.include.Or(s.include.Enter(have.Name))
	}
	return below
}

// fixedReason returns the reason to keep an entry that no preserve exclude can override.
func (k *KeepRules) fixedReason(s *keepState, name string) keepReason {
	if s.all.keeps() {
		return s.all
	}
	if listed := k.DefaultExcludes.Match(name); listed != "" {
		return keepReason{kind: byDefaultExclude, rule: listed}
	}
	if s.hasSystemFolders && fsys.IsSystemFolder(name) {
		return keepReason{kind: byDefaultExclude, rule: name}
	}
	if s.protected.Ends(name) {
		return keepReason{kind: byProtection}
	}
	return keepReason{}
}

// keepDecision is what the rules make of one stale entry.
type keepDecision struct {
	keepReason
	// exposedBy is the preserve exclude that matched the entry, or a stale directory above it.
	exposedBy *glob.Pattern
}

// decide judges a stale entry by all the rules. Its path is asked for only if a hook needs it.
func (k *KeepRules) decide(s *keepState, entry fsys.Entry, path func() string) keepDecision {
	d := k.decideByName(s, entry)
	switch {
	case d.keeps():
	case k.Hook != nil && k.Hook(path(), entry.Type):
		d.kind = byHook
	case k.OtherTasks != nil && k.OtherTasks(path(), entry.Type):
		d.kind = byOtherTask
	}
	return d
}

// decideByName is decide without the hooks.
func (k *KeepRules) decideByName(s *keepState, entry fsys.Entry) keepDecision {
	if fixed := k.fixedReason(s, entry.Name); fixed.keeps() {
		return keepDecision{keepReason: fixed}
	}
	if s.noDelete {
		return keptBy(byNoDelete, "")
	}
	if why := s.excluder.Match(entry.Name, entry.Type == fsys.Directory); why.Excludes() {
		return keptBy(byExclusion, why.String())
	}
	if s.exposedBy != nil {
		return keepDecision{exposedBy: s.exposedBy}
	}
	if excluded := s.exclude.Match(entry.Name); excluded != nil {
		return keepDecision{exposedBy: excluded}
	}
	if included := s.include.Match(entry.Name); included != nil {
		return keptBy(byPattern, included.Text)
	}
	if k.hasOnlyExcludes() {
		return keptBy(byNoExclude, "")
	}
	return keepDecision{}
}

func keptBy(kind keepKind, rule string) keepDecision {
	return keepDecision{keepReason: keepReason{kind: kind, rule: rule}}
}

func (k *KeepRules) hasOnlyExcludes() bool { return k.Preserve.Empty() && !k.PreserveExclude.Empty() }

// stateInStale is stateBelow for a stale directory, whose contents a preserve exclude reaches.
func (k *KeepRules) stateInStale(w *work.Worker, s *keepState, name string, d keepDecision) keepState {
	below := k.stateBelow(w, s, name, fsys.Entry{})
	below.exposedBy = d.exposedBy
	return below
}

// mayKeepAny reports whether the rules could keep anything in a directory.
func (k *KeepRules) mayKeepAny(s *keepState) bool {
	return s.all.keeps() || s.noDelete || !s.include.Dead() || len(s.excluder) > 0 || k.Hook != nil || k.hasOnlyExcludes()
}

// WouldKeep reports whether a plan would keep a stale entry, which need not exist yet.
// The first sourceDirs names of its path are directories that a source also has.
//
// A last name of "" stands for one that is not known yet, and the answer is then whether
// any could be kept. If w and sources are nil, KeepRules.Excluded keeps nothing.
func (k *KeepRules) WouldKeep(w *work.Worker, sources *source.Tree, names []string, entryType fsys.Type, sourceDirs int) bool {
	s := k.top(w, sources)
	for _, name := range names[:sourceDirs] {
		s = k.stateBelow(w, &s, name, fsys.Entry{})
	}
	decideAt := func(i int, entryType fsys.Type) keepDecision {
		return k.decide(&s, fsys.Entry{Name: names[i], Type: entryType}, func() string { return strings.Join(names[:i+1], "/") })
	}
	last := len(names) - 1
	for i := sourceDirs; i < last; i++ {
		d := decideAt(i, fsys.Directory)
		if d.isWhole() {
			return true
		}
		s = k.stateInStale(w, &s, names[i], d)
	}
	if names[last] == "" {
		return k.mayKeepAny(&s)
	}
	return decideAt(last, entryType).keeps()
}
