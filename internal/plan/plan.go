// Package plan compares the wanted tree with the destination, and lists the
// changes that would make them agree. It only reads.
package plan

import (
	"fmt"
	"io/fs"
	"iter"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// Plan is the changes, as a tree of names. What needs no change is not in it,
// so its size follows the change and not the destination.
type Plan struct {
	Root *Dir
	// Top is what the root itself needs. All does not yield it.
	Top Node
	// Unchanged counts the entries that are right, and Preserved the stale ones that stay.
	Unchanged, Preserved int
	// UnchangedFiles counts the files and links among the Unchanged.
	UnchangedFiles int
	// Postponed counts the entries that are left to a later plan, such as by Options.Limits.
	Postponed    int
	ForeignFiles int
	ForeignBytes int64
}

// Op is what to do with an entry. Ops can be or-ed into a set.
type Op uint8

const (
	Create Op = 1 << iota
	Update
	Metadata
	Delete
	// Sweep removes a leftover of an earlier run.
	Sweep

	// Visible is the ops that are reported.
	Visible = Create | Update | Metadata | Delete
)

// Node is an entry to change or, with no Op, a directory that holds some.
type Node struct {
	Name     string
	Op       Op
	Type     fsys.Type
	TimeOnly bool
	// Foreign marks the deletion or update of an entry that no sync wrote. See MarkForeign.
	Foreign bool
	// Moved marks both the deletion and the creation of a file that only gets a new name.
	Moved bool
	Done  bool
	Size  int64
	from  source.Origin
	Dir   *Dir
	// Old is set in the few cases where more must be known of what is there now.
	Old *Old
}

// Old is what a node knows of the entry that it changes.
type Old struct {
	// Name, unless empty, is the entry's present spelling on a volume that folds case.
	Name string
	// Blocker deletes an entry that is in the way, being of the other kind.
	Blocker *Node
	// Source and Dest are the files as they were when found to hold equal bytes.
	Source, Dest fsys.Info
	// Assumed says that a quick comparison only took the bytes to be equal.
	Assumed bool
}

// Dir is a directory in which something changes.
type Dir struct {
	Ref *fsys.DirRef
	// Nodes is sorted by name.
	Nodes []Node
	// Below is the set of ops on the nodes, at any depth, blockers aside.
	Below  Op
	Volume fsys.VolumeCaps
	// Key stands for the directory's path in the record.
	Key record.Hash
	// ID, OldPerm and OldOwner describe an existing directory.
	OldOwner fsys.Owner
	ID       fsys.ID
	OldPerm  fs.FileMode
	// Perm is the permissions that the directory is to end with.
	Perm fs.FileMode
	// ObeysUmask says that Perm is still to be narrowed by it, if the directory is new.
	ObeysUmask bool
	// DropsACL says that the directory is to have no ACL. Its default ACL stays.
	DropsACL bool
	isMount  bool
}

func (d *Dir) IsNew() bool { return d.ID == fsys.ID{} }

func (n *Node) File() source.File { return n.from.File(n.Name) }

func (n *Node) Blocker() *Node {
	if n.Old == nil {
		return nil
	}
	return n.Old.Blocker
}

func (n *Node) Involves(ops Op) bool {
	return n.Op&ops != 0 || (n.Dir != nil && n.Dir.Below&ops != 0)
}

// All yields every node with its directory, in path order. A blocker comes just
// before the node that it blocks.
func (p *Plan) All() iter.Seq2[*Dir, *Node] {
	return func(yield func(*Dir, *Node) bool) { p.Root.walk(yield) }
}

func (d *Dir) walk(yield func(*Dir, *Node) bool) bool {
	for i := range d.Nodes {
		node := &d.Nodes[i]
		blocker := node.Blocker()
		if blocker != nil && !yield(d, blocker) {
			return false
		}
		if !yield(d, node) {
			return false
		}
		if !blocker.walkBelow(yield) || !node.walkBelow(yield) {
			return false
		}
	}
	return true
}

func (n *Node) walkBelow(yield func(*Dir, *Node) bool) bool {
	return n == nil || n.Dir == nil || n.Dir.walk(yield)
}

func (p *Plan) Count(ops Op) (nodes int, bytes int64) {
	for _, node := range p.All() {
		if node.Op&ops != 0 {
			nodes, bytes = nodes+1, bytes+node.Size
		}
	}
	return nodes, bytes
}

// IsForeign reports whether an entry of the directory is a file or link that no sync
// is known to have made or found right.
func (d *Dir) IsForeign(w *work.Worker, known *record.Session, name string, info *fsys.Info) bool {
	switch info.Type {
	case fsys.File:
		return !known.Owns(d.Copy(name, info), d.Checksum(w, name))
	case fsys.Symlink:
		target, err := w.Dest.ReadLink(d.Ref, name)
		return err != nil || !known.Owns(d.Link(name, target), nil)
	}
	return false
}

func (p *Plan) MarkForeign(w *work.Worker, known *record.Session) {
	var files, bytes atomic.Int64
	var mark func(*work.Worker, *Dir, *Node)
	markAll := func(w *work.Worker, dir *Dir) {
		if !dir.IsNew() {
			w.Each(len(dir.Nodes), func(w *work.Worker, i int) { mark(w, dir, &dir.Nodes[i]) })
		}
	}
	mark = func(w *work.Worker, dir *Dir, node *Node) {
		if blocker := node.Blocker(); blocker != nil {
			mark(w, dir, blocker)
		}
		if node.Dir != nil {
			markAll(w, node.Dir)
			return
		}
		if node.Op&(Update|Delete) == 0 {
			return
		}
		info, err := w.Dest.Stat(dir.Ref, node.Name)
		node.Foreign = err == nil && dir.IsForeign(w, known, node.Name, &info)
		if node.Foreign {
			files.Add(1)
			bytes.Add(info.Size)
		}
	}
	markAll(w, p.Root)
	p.ForeignFiles, p.ForeignBytes = int(files.Load()), bytes.Load()
}

// Trace records what the planner decides about one path, and about the
// directories on the way to it.
type Trace struct {
	// Path is slash-separated and relative to the destination.
	Path      string
	Decisions []Decision
}

type Decision struct {
	Path string
	Op   Op
	// Sealed marks a stale directory that is kept without being entered.
	Sealed bool
	// From names the entry of a source that gives the path. It is empty if the path is stale.
	From    string
	Reasons []string
}

func (t *Trace) names() []string {
	if t == nil {
		return nil
	}
	return pathtree.Split(t.Path)
}

func (v *visit) isTraced(name string) bool { return len(v.traced) > 0 && v.traced[0] == name }

func (t *Trace) record(v *visit, node Node, from string, reasons ...string) {
	if from != "" && node.Dir == nil {
		if pattern := node.File().IncludedBy(); pattern != nil {
			reasons = append([]string{fmt.Sprintf("the include pattern %s selects it", report.Quote(pattern.Text))}, reasons...)
		}
	}
	sealed := node.Type == fsys.Directory && node.Dir == nil
	t.Decisions = append(t.Decisions, Decision{Path: v.Ref.PathOf(node.Name), Op: node.Op, Sealed: sealed, From: from, Reasons: reasons})
}

func (t *Trace) recordStale(v *visit, node Node, kept keepReason, exposedBy *glob.Pattern) {
	reason := "no preserve pattern covers it"
	switch {
	case kept.keeps():
		reason = kept.String()
	case node.Op == Sweep:
		reason = "it is a leftover of an interrupted run"
	case exposedBy != nil:
		reason = fmt.Sprintf("the preserve exclude %s exposes it", report.Quote(exposedBy.Text))
	}
	t.record(v, node, "", reason)
}
