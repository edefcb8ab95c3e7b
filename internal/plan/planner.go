package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// Options says how to plan. If the sources have a focus, the plan only creates
// and updates, and leaves large files and changes of kind to a full one.
type Options struct {
	// Into is the destination as the user gave it.
	Into string
	KeepRules
	AllowEmpty bool
	MaxDelete  *int
	// ByContent trusts no time, and NoTimes sets none either.
	ByContent, NoTimes bool
	// TryReading tries each file to be copied, so that the plan knows of those that cannot be.
	TryReading bool
	// Measure asks for the size of every copy, at the price of a look at each new file.
	Measure bool
	// Seen counts the entries as they are looked at.
	Seen *atomic.Int64
	// Trace, unless nil, records the decisions about one path.
	Trace *Trace
}

type planner struct {
	Options
	sources *source.Tree
	log     *report.Log
	// These are nil unless there are patterns to give hints about.
	includeSlips, excludeSlips *glob.Slips

	unchanged, preserved, foreignDirs atomic.Int64
}

// Make plans a sync. Refusals, failures and warnings go to the sources' log.
func Make(w *work.Worker, sources *source.Tree, options Options) *Plan {
	p := &planner{Options: options, sources: sources, log: sources.Log}
	top := &visit{
		Dir:       &Dir{Ref: fsys.RootRef(sources.Dest, options.Into)},
		wanted:    sources.Top(w),
		keepState: p.topState(),
		focus:     sources.Focus,
		traced:    options.Trace.names(),
	}
	if sources.Dest.Exists() {
		top.exists(sources.Dest.Info)
	}
	p.directory(w, top)
	if n := int(p.foreignDirs.Load()); n > 0 {
		p.log.Warn(report.Left, p.Into, fmt.Sprintf("left the mode of %s in %q, which someone else owns", report.Count(n, "directory", "directories"), p.Into))
	}
	plan := &Plan{
		Root: top.Dir, Unchanged: int(p.unchanged.Load()), Preserved: int(p.preserved.Load()),
		IncludeSlips: p.includeSlips.Found(), ExcludeSlips: p.excludeSlips.Found(),
	}
	if w.Err() == nil && sources.Focus == nil {
		p.check(plan)
	}
	return plan
}

// visit is the planning of one directory. Its entries are decided in parallel.
type visit struct {
	*Dir
	// wanted is nil in a stale directory.
	wanted    *source.Dir
	keepState keepState
	focus     pathtree.Tree
	traced    []string
	// volume is nil until the volume has been asked.
	volume *fsys.VolumeCaps
	// leftover says that the directory is, or lies in, a temporary one.
	leftover bool

	mu                   sync.Mutex
	unchanged, preserved atomic.Int64
	// holdsKept says that something stale in the directory stays.
	holdsKept atomic.Bool
}

func (v *visit) exists(info fsys.Info) { v.ID, v.OldPerm, v.Perm = info.ID, info.Perm, info.Perm }

func (v *visit) isNew() bool { return v.ID == fsys.ID{} }

// enter starts the visit of a subdirectory, which info describes unless it is new.
func (v *visit) enter(name string, info fsys.Info) *visit {
	below := &visit{Dir: &Dir{Ref: v.Ref.Child(name)}, focus: v.focus[name], leftover: v.leftover}
	if v.isTraced(name) {
		below.traced = v.traced[1:]
	}
	if below.exists(info); below.isNew() || info.ID.Device == v.ID.Device {
		below.volume = v.volume
	}
	return below
}

func (v *visit) add(node Node) {
	if node.Op == 0 && (node.Dir == nil || len(node.Dir.Nodes) == 0) {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.Nodes, v.Below = append(v.Nodes, node), v.Below|node.Op
	if node.Dir != nil {
		v.Below |= node.Dir.Below
	}
}

// directory merges the two listings of a directory, and decides on each name.
// It reports whether it could.
func (p *planner) directory(w *work.Worker, v *visit) bool {
	if v.Ref.Depth > fsys.MaxDepth {
		p.log.Refuse(source.TooDeep(p.Into))
		return false
	}
	var found []fsys.Entry
	var wanted []source.Entry
	var err error
	w.Both(
		func(w *work.Worker) { found, err = p.list(w, v) },
		func(w *work.Worker) { wanted = v.wanted.Read(w, v.Ref) },
	)
	if err != nil {
		p.log.Fail("read", v.Ref.Label(""), err)
		return false
	}
	if v.focus != nil {
		wanted = slices.DeleteFunc(wanted, func(e source.Entry) bool { return v.focus[e.Name] == nil })
	}
	if len(found) == 0 || len(wanted) == 0 {
		v.Nodes = make([]Node, 0, len(wanted)+len(found)) // Nearly all will change.
	}
	pairs := pairUp(wanted, found)
	if !v.isNew() {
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
	p.unchanged.Add(v.unchanged.Load())
	p.preserved.Add(v.preserved.Load())
	p.Seen.Add(int64(len(pairs)))
	return true
}

func (p *planner) list(w *work.Worker, v *visit) ([]fsys.Entry, error) {
	if v.isNew() {
		return nil, nil
	}
	dir, err := w.Dest.Enter(v.Ref)
	if err != nil {
		return nil, err
	}
	if v.volume == nil {
		v.volume = new(dir.Volume())
	}
	if v.focus != nil {
		return w.Dest.Pick(v.Ref, maps.Keys(v.focus))
	}
	return w.Dest.List(v.Ref)
}
