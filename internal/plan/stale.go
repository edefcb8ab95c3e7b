package plan

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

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

func (p *planner) topState(w *work.Worker) keepState {
	s := p.Keep.top(w, p.sources)
	if p.sources.Backup == nil {
		return s
	}
	if path, inside := identity.MayBeWithin(p.sources.Backup, p.sources.Dest); inside {
		s.backup = pathtree.Tree{}
		s.backup.Add(path)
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

func (p *planner) stale(w *work.Worker, v *visit, rules *keepState, have fsys.Entry) (Node, keepReason) {
	node := Node{Name: have.Name, Type: have.Type, Op: Delete}
	var kept keepReason
	var exposedBy *glob.Pattern
	switch {
	case v.leftover:
		node.Op = Sweep
	case fsys.IsTempName(have.Name):
		node.Op = Sweep
		if IsInUse(v.Dir, have.Name) {
			kept.kind = inUse
		}
	default:
		kept, exposedBy = p.Keep.reasonToKeep(rules, have)
		if !kept.keeps() && p.Keep.Hook != nil && p.Keep.Hook(v.Ref.PathOf(have.Name), have.Type) {
			kept.kind = byHook
		}
		if !kept.keeps() && p.Keep.OtherTasks != nil && p.Keep.OtherTasks(v.Ref.PathOf(have.Name), have.Type) {
			kept.kind = byOtherTask
		}
	}
	if have.Type == fsys.Directory && !kept.isWhole() {
		kept = p.staleDir(w, v, rules, &node, kept, exposedBy)
	}
	if !kept.keeps() && rules.protected[have.Name] != nil {
		kept.kind = byProtection // It is on the way to something that is, or will be, in use.
	}
	if kept.keeps() {
		node.Op = 0
		p.noteKept(v, have, kept)
	}
	if v.isTraced(have.Name) {
		p.Trace.recordStale(v, node, kept, exposedBy)
	}
	return node, kept
}

func (p *planner) noteKept(v *visit, have fsys.Entry, kept keepReason) {
	v.holdsKept.Store(true)
	if have.Type != fsys.Directory {
		v.keepsFiles.Store(true)
	}
	if kept.kind != inUse {
		v.preserved.Add(1)
	}
	if !kept.isWhole() && p.OnKept != nil {
		p.OnKept(v.Ref, have.Name)
	}
}

// IsInUse reports whether a temporary name belongs to a live run on a nested
// destination. The name says where that run's root is, and a live run holds its lock.
func IsInUse(dir *Dir, name string) bool {
	depth, ok := fsys.TempDepth(name)
	if !ok || depth == dir.Ref.Depth || depth > fsys.MaxDepth {
		return false
	}
	root := dir.Ref.RealPath("")
	for range depth {
		root = filepath.Dir(root)
	}
	top := dir.Ref
	for top.At == nil {
		top = top.Parent
	}
	lock, err := top.At.Writable().TryLock(root)
	if err == nil {
		_ = lock.Close() // The lock goes with the descriptor in any case.
	}
	return errors.Is(err, fsys.ErrLocked)
}

func (p *planner) staleDir(w *work.Worker, v *visit, rules *keepState, node *Node, kept keepReason, exposedBy *glob.Pattern) keepReason {
	have := fsys.Entry{Name: node.Name, Type: fsys.Directory}
	state := p.Keep.stateBelow(w, rules, node.Name, have)
	state.exposedBy = exposedBy
	if kept.keeps() && state.exclude.Dead() {
		return kept
	}
	info, ok := p.statDir(w, v, have)
	if !ok {
		return keepReason{kind: unreadable}
	}
	below := v.enter(w, node.Name, info)
	if info.Mount {
		label := v.Ref.Label(node.Name)
		p.noteSuspects(below, identity.ByLooks)
		p.log.Warn(report.Left, label, fmt.Sprintf("left %s whole: it is a mount point", report.Quote(label)))
		return keepReason{kind: mountPoint}
	}
	if rules.isInTheWay {
		below.scope = nil
	}
	below.keep = state
	below.leftover = node.Op == Sweep
	node.Dir = below.Dir
	if !p.directory(w, below) {
		return keepReason{kind: unreadable}
	}
	if !kept.keeps() && below.holdsKept.Load() {
		return keepReason{kind: byContents}
	}
	if !kept.keeps() {
		below.op = node.Op
	}
	return kept
}
