package plan

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// Options says what to plan, besides the sources.
type Options struct {
	// Into is what messages call the destination.
	Into   string
	Keep   KeepRules
	Limits Limits

	Compare    option.Compare
	Attributes Attributes
	Record     *record.Session

	DryRun bool
	// TryReading tries each file to be copied, so that the plan knows of those that cannot be.
	TryReading bool
	// Measure asks for the size of every copy, at the price of a look at each new file.
	Measure  bool
	Progress *Progress
	Trace    *Trace
	// OnKept, unless nil, is told of each stale entry that the preserve patterns
	// keep. It is called concurrently.
	OnKept func(dir *fsys.DirRef, name string)
	// OnLink is told likewise of each link that the sources give, and OnMount of each mount point in the destination.
	OnMount func(dir *fsys.DirRef)
	OnLink  func(dir *fsys.DirRef, name string, link source.File)
}

// Limits says what a plan leaves to a later one. Plan.Postponed counts that.
type Limits struct {
	// NoRemovals leaves out deletions, and changes between file and directory.
	NoRemovals bool
	// MaxFileSize, unless zero, leaves out larger files.
	MaxFileSize int64
}

// Progress counts the entries that have been dealt with, and the bytes that have been compared or copied.
type Progress struct{ Entries, Bytes atomic.Int64 }

type planner struct {
	Options
	sources *source.Tree
	log     *report.Log
	aliases aliasSearch

	unchanged, preserved, postponed atomic.Int64
	// unchangedDirs counts the directories among the unchanged.
	unchangedDirs atomic.Int64
}

// Make plans a sync. Refusals, failures and warnings go to the sources' log.
func Make(w *work.Worker, sources *source.Tree, options Options) *Plan {
	p := &planner{Options: options, sources: sources, log: sources.Log}
	plan := New(sources.Dest, options.Into)
	plan.Root.ObeysUmask = p.Attributes.NoPerms
	top := &visit{
		Dir:    plan.Root,
		wanted: sources.Top(w),
		keep:   p.topState(w),
		scope:  sources.Scope,
		traced: options.Trace.names(),
	}
	top.setSelf(sources.Dest.FS, sources.Dest.Info)
	top.op = p.rootOp(w, top)
	p.directory(w, top)
	plan.Top.Op = top.op
	plan.Unchanged = int(p.unchanged.Load())
	plan.UnchangedFiles = plan.Unchanged - int(p.unchangedDirs.Load())
	plan.Preserved = int(p.preserved.Load())
	plan.Postponed = int(p.postponed.Load())
	if w.Err() == nil && !p.Limits.NoRemovals {
		p.sources.CheckPresent()
	}
	if w.Err() == nil {
		p.refuseAliases(w, plan)
	}
	return plan
}

// visit is the planning of one directory. Its entries are decided in parallel.
type visit struct {
	*Dir
	// self has the zero Info if the directory is new.
	self identity.DirView
	op   Op
	// wanted is nil in a stale directory.
	wanted *source.Dir
	keep   keepState
	// scope, unless nil, has the only names that matter here.
	scope  pathtree.Scope
	traced []string
	// leftover says that the directory is, or lies in, a temporary one.
	leftover bool

	mu                   sync.Mutex
	unchanged, preserved atomic.Int64
	// holdsKept says that something stale in the directory stays.
	holdsKept atomic.Bool
	// keepsFiles says that this is not just directories.
	keepsFiles atomic.Bool
}

func (v *visit) isStale() bool { return v.wanted == nil && v.Ref.Parent != nil }

func (v *visit) setSelf(on fsys.Filesystem, info fsys.Info) {
	v.self = identity.DirView{FS: on, Ref: v.Ref, Info: info, IDs: v.Volume.IDs}
}

// enter starts the visit of a subdirectory, which info describes unless it is new.
func (v *visit) enter(w *work.Worker, name string, info fsys.Info) *visit {
	below := &visit{Dir: v.Subdir(w, name, &info), scope: v.scope[name], leftover: v.leftover}
	if v.isTraced(name) {
		below.traced = v.traced[1:]
	}
	below.setSelf(v.self.FS, info)
	return below
}

// add is Dir.Add for several goroutines.
func (v *visit) add(node Node) {
	if node.isIdle() {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.Add(node)
}

// directory merges the two listings of a directory, and decides on each name.
// It reports whether it could.
func (p *planner) directory(w *work.Worker, v *visit) bool {
	if v.Ref.Depth > fsys.MaxDepth {
		p.log.Refuse(source.TooDeep(p.Into))
		return false
	}
	wanted, found, err := p.list(w, v)
	if err != nil {
		p.log.Fail("read", v.Ref.Label(""), err)
		return false
	}
	if !v.IsNew() {
		p.identify(w, v, found)
	}
	if v.isStale() && !v.leftover && v.keep.all.kind == byProtection {
		v.holdsKept.Store(true)
		return true
	}
	if len(found) == 0 || len(wanted) == 0 {
		v.Nodes = make([]Node, 0, len(wanted)+len(found)) // Nearly all will change.
	}
	pairs := pairUp(wanted, found)
	if !v.IsNew() {
		pairs = pairFolded(pairs, func(name string) bool {
			_, err := w.Dest.Stat(v.Ref, name)
			return err == nil
		})
	}
	w.Each(len(pairs), func(w *work.Worker, i int) { v.add(p.decide(w, v, pairs[i])) })
	byName := func(a, b Node) int { return strings.Compare(a.Name, b.Name) }
	if !slices.IsSortedFunc(v.Nodes, byName) {
		slices.SortFunc(v.Nodes, byName)
	}
	if !v.IsNew() && !p.looksUpByName(v) && !v.keepsFiles.Load() {
		p.Record.SawAllIn(v.Key)
	}
	p.unchanged.Add(v.unchanged.Load())
	p.preserved.Add(v.preserved.Load())
	p.Progress.Entries.Add(int64(len(pairs)))
	return true
}

// identify finds out whether a directory with these entries is more than it seems.
func (p *planner) identify(w *work.Worker, v *visit, found []fsys.Entry) {
	v.keep.hasSystemFolders = p.Keep.DefaultExcludes != option.DefaultExcludesNone && w.Dest.HasSystemFolders(v.Ref, found)
	if p.looksUpByName(v) {
		p.noteLookalikes(v, identity.ByLooks)
		return
	}
	v.self.SetEntries(found)
	p.noteLookalikes(v, identity.ByLayer)
	if p.isOutput(v) {
		v.keep.all = keepReason{kind: byProtection}
	}
}

func (p *planner) decide(w *work.Worker, v *visit, both pair) Node {
	want, have := both.want, both.found()
	isWanted := want != nil && (want.Dir == nil || want.Dir.HasContent(w))
	if !isWanted {
		return p.unwanted(w, v, have)
	}
	if refusal := p.reserved(v, want.Name, have); refusal != nil {
		p.log.Refuse(refusal)
		return Node{}
	}
	isDir, mustBeDir := have.Type == fsys.Directory, want.Type == fsys.Directory
	if have.Type != fsys.Missing && isDir != mustBeDir {
		return p.changeKind(w, v, want, have)
	}
	return p.wanted(w, v, want, have)
}

func (p *planner) unwanted(w *work.Worker, v *visit, have fsys.Entry) Node {
	if have.Type == fsys.Missing || !v.scope.Has(have.Name) {
		return Node{}
	}
	if p.Limits.NoRemovals {
		if kept := p.Keep.decideByName(&v.keep, have); !kept.keeps() || have.Type == fsys.Directory {
			p.postponed.Add(1)
		}
		return Node{}
	}
	node, _ := p.stale(w, v, &v.keep, have)
	return node
}

// wanted plans an entry where nothing of the other kind is in the way.
func (p *planner) wanted(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) (node Node) {
	if want.Dir != nil {
		node = p.wantedDir(w, v, want, have)
	} else {
		node = p.wantedFile(w, v, want, have)
	}
	if node.Name == "" {
		return node // It could not be planned.
	}
	if have.Type != fsys.Missing && have.Name != want.Name {
		node.Op, node.Detail = Update, &Detail{OldName: have.Name}
	}
	if node.Op&Visible == 0 {
		v.unchanged.Add(1)
		if want.Dir != nil {
			p.unchangedDirs.Add(1)
		}
	}
	return node
}

func (p *planner) changeKind(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) Node {
	if p.Limits.NoRemovals {
		p.postponed.Add(1)
		return Node{}
	}
	rules := v.keep
	rules.isInTheWay = true
	rules.noDelete = rules.noDelete && !p.Keep.ChangesKind
	blocker, kept := p.stale(w, v, &rules, have)
	if kept.keeps() {
		if kept.kind != unreadable {
			p.log.Refuse(p.inTheWay(v.Ref.Label(have.Name), have.Type, want.Type, kept))
		}
		return Node{}
	}
	node := p.wanted(w, v, want, fsys.Entry{})
	if blocker.Op != 0 {
		node.Detail = &Detail{Blocker: &blocker}
	}
	return node
}

func (p *planner) wantedDir(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) Node {
	info, ok := p.statDir(w, v, have)
	if !ok {
		return Node{}
	}
	below := v.enter(w, want.Name, info)
	isSource := !below.IsNew() && want.Dir.IsReadFrom(w, &below.self)
	below.wanted, below.ObeysUmask = want.Dir, p.Attributes.NoPerms
	below.keep = p.Keep.stateBelow(w, &v.keep, want.Name, have)
	node := Node{Name: want.Name, Type: fsys.Directory, Dir: below.Dir}
	var why finding
	perm, isMirrored := want.Dir.Perm(w)
	node.Op, why = p.dirOp(w, below, perm, isMirrored)
	if v.isTraced(want.Name) {
		p.Trace.record(v, node, want.Dir.Label(w), why.String())
	}
	below.op = node.Op
	p.directory(w, below)
	if isSource && (!p.Keep.NoDelete || node.Involves(Visible)) {
		p.log.Refuse(oneDirectory(v.Ref.Label(have.Name), want.Dir.Label(w)))
	}
	return node
}

// dirOp decides what a wanted directory itself needs, and sets the mode that it is
// to have. Unless perm is mirrored, an existing one starts from its own.
func (p *planner) dirOp(w *work.Worker, v *visit, perm fs.FileMode, isMirrored bool) (Op, finding) {
	if !isMirrored && !v.IsNew() {
		perm = v.OldPerm
	}
	found := v.self.Info
	wanted := p.Attributes.Wanted(&fsys.Info{Type: fsys.Directory, Perm: perm}, &found)
	if v.Ref.Parent == nil {
		wanted.Perm |= cmp.Or(v.OldPerm, fs.ModePerm) & 0o700 // The root's owner loses nothing.
	}
	v.DropsACL = isMirrored && p.Attributes.BarsACL(wanted.Perm)
	if v.IsNew() {
		v.Perm = wanted.Perm
		return Create, isAbsent
	}
	if v.DropsACL {
		found.ACL = w.Dest.ACL(v.Ref, ".", found.Perm)
	}
	diff := p.diffFrom(wanted, &found, v.Dir, v.Key)
	if !diff.Any() {
		return 0, isRight
	}
	v.Perm = wanted.Perm
	if diff.Mode {
		return Metadata, modeDiffers
	}
	return Metadata, ownerDiffers
}

// rootOp is dirOp for the destination's root. Only a new one mirrors a source.
func (p *planner) rootOp(w *work.Worker, v *visit) Op {
	own, chosen := p.sources.TopPerm(w)
	perm := cmp.Or(chosen, p.Attributes.DirPerm)
	if v.IsNew() {
		perm = cmp.Or(perm, own)
		v.ObeysUmask = v.ObeysUmask || perm == 0
	}
	op, _ := p.dirOp(w, v, cmp.Or(perm, fs.ModePerm), perm != 0)
	return op
}

// statDir describes a directory of the destination, or gives the zero Info if there is none.
func (p *planner) statDir(w *work.Worker, v *visit, have fsys.Entry) (fsys.Info, bool) {
	if have.Type == fsys.Missing {
		return fsys.Info{}, true
	}
	info, err := w.Dest.Stat(v.Ref, have.Name)
	if err == nil && info.Type != fsys.Directory {
		err = fsys.ErrReplaced
	}
	if err != nil {
		p.log.Fail("read", v.Ref.Label(have.Name), err)
		return fsys.Info{}, false
	}
	info.Mount = info.Mount || info.ID.Device != v.ID.Device
	if info.Mount && p.OnMount != nil {
		p.OnMount(v.Ref.Child(have.Name))
	}
	return info, true
}

// reserved refuses a wanted name that would land on something of the sync's own,
// or, on a volume that folds case, on a name that is never touched.
func (p *planner) reserved(v *visit, name string, have fsys.Entry) *report.Refusal {
	if v.keep.backup.Ends(name) {
		label := v.Ref.Label(name)
		return report.Refuse(report.ErrOverlap, label,
			fmt.Sprintf("a source gives %s, which is the backup directory", report.Quote(label)), "exclude it, or keep the backups elsewhere")
	}
	if have.Type == fsys.Missing || have.Name == name {
		return nil
	}
	if p.Keep.DefaultExcludes.Match(have.Name) != "" || v.keep.protected[have.Name] != nil {
		label := v.Ref.Label(have.Name)
		return report.Refuse(report.ErrInTheWay, label,
			fmt.Sprintf("a source gives %s, which this volume takes for %s", report.Quote(v.Ref.Label(name)), report.Quote(label)), "exclude or rename it")
	}
	return nil
}

func (p *planner) inTheWay(label string, have, want fsys.Type, kept keepReason) *report.Refusal {
	nouns := map[fsys.Type]string{fsys.File: "a file", fsys.Directory: "a directory", fsys.Symlink: "a link", fsys.Other: "a special file"}
	advice := "move it away, or stop preserving it"
	if kept.kind == byNoDelete {
		advice = "move it away, drop " + p.log.Terms.Spell(option.NoDelete) + ", or replace it with " + p.log.Terms.Allowing(option.TypeChange)
	}
	return report.Refuse(report.ErrInTheWay, label,
		fmt.Sprintf("%s is %s and must become %s, but %v", report.Quote(label), nouns[have], nouns[want], kept), advice)
}
