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

func (k keepReason) keeps() bool   { return k.kind != 0 }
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

// reasonToKeep judges a stale entry by its name. It also returns the preserve
// exclude that exposes the entry, if one does.
func (k *KeepRules) reasonToKeep(s *keepState, entry fsys.Entry) (keepReason, *glob.Pattern) {
	if fixed := k.fixedReason(s, entry.Name); fixed.keeps() {
		return fixed, nil
	}
	if s.noDelete {
		return keepReason{kind: byNoDelete}, nil
	}
	if why := s.excluder.Match(entry.Name, entry.Type == fsys.Directory); why.Excludes() {
		return keepReason{kind: byExclusion, rule: why.String()}, nil
	}
	exposedBy := s.exposedBy
	if exposedBy == nil {
		exposedBy = s.exclude.Match(entry.Name)
	}
	if exposedBy != nil {
		return keepReason{}, exposedBy
	}
	if included := s.include.Match(entry.Name); included != nil {
		return keepReason{kind: byPattern, rule: included.Text}, nil
	}
	if k.hasOnlyExcludes() {
		return keepReason{kind: byNoExclude}, nil
	}
	return keepReason{}, nil
}

func (k *KeepRules) hasOnlyExcludes() bool { return k.Preserve.Empty() && !k.PreserveExclude.Empty() }

// WouldKeep reports whether the rules would keep an entry at a path, of whose names
// the first given are directories that a source gives. A last name of "" stands
// for one not known yet: the answer is then whether any could be kept. Without a
// worker and the sources, the rule Excluded keeps nothing.
func (k *KeepRules) WouldKeep(w *work.Worker, sources *source.Tree, names []string, entryType fsys.Type, given int) bool {
	s := k.top(w, sources)
	for i, name := range names {
		if name == "" {
			return s.all.keeps() || s.noDelete || !s.include.Dead() || len(s.excluder) > 0 || k.Hook != nil || k.hasOnlyExcludes()
		}
		step := fsys.Entry{Name: name, Type: fsys.Directory}
		isLast := i == len(names)-1
		if isLast {
			step.Type = entryType
		}
		kept, exposedBy := k.reasonToKeep(&s, step)
		if isLast && kept.keeps() {
			return true
		}
		s = k.stateBelow(w, &s, name, fsys.Entry{})
		if i < given {
			continue
		}
		s.exposedBy = exposedBy
		if !kept.keeps() && k.Hook != nil && k.Hook(strings.Join(names[:i+1], "/"), step.Type) {
			return true
		}
	}
	return false
}
