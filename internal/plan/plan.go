// Package plan compares the wanted tree with the destination, and lists the
// changes that would make them agree. It only reads.
package plan

import (
	"errors"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// Plan is the changes, as a tree of names. What needs no change is not in it,
// so its size follows the change and not the destination.
//
// FindMoves, Drop and MarkForeign may rewrite it. Once it has been sealed, nothing does.
type Plan struct {
	Root *Dir
	// Top is what the root itself needs. All does not yield it.
	Top Node
	// Unchanged counts the entries that are right, and Preserved the stale ones that stay.
	Unchanged, Preserved int
	// UnchangedFiles counts the files and links among the Unchanged.
	UnchangedFiles int
	// Postponed counts the entries that are left to a later plan, such as by Options.Limits.
	Postponed int
	// HasDropped says that Drop has taken something out, and HasMoves that some files may only move.
	HasDropped, HasMoves bool
	// Len counts the nodes, Top included, once the plan is sealed.
	Len int
}

// Op is what to do with an entry. Ops can be or-ed into a set.
type Op uint8

// The ops. Metadata sets a mode, an owner or a time, and leaves the bytes.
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
	Name string
	Op   Op
	Type fsys.Type
	// TimeOnly marks a Metadata that sets nothing but the modification time.
	TimeOnly bool
	// Foreign marks the deletion or update of an entry that is no own copy. See MarkForeign.
	Foreign bool
	// Moved marks both the deletion and the creation of a file that only gets a new name.
	Moved bool
	// Index numbers the nodes of a sealed plan. That of Plan.Top is zero.
	Index int32
	// Size is that of the file to write, if it has been measured.
	Size int64
	from source.Origin
	// Dir is set for a directory.
	Dir *Dir
	// Detail is nil for most nodes.
	Detail *Detail
}

// Detail is what only some nodes need.
type Detail struct {
	// OldName, unless empty, is the entry's present spelling on a volume that folds case.
	OldName string
	// Blocker deletes an entry that is in the way, being of the other kind.
	Blocker *Node
	// Builder, unless nil, makes the file or link in place of a source.
	Builder Builder
	// MovedFrom, unless nil, deletes the name that the file has now.
	MovedFrom *Place

	// The rest is for a Metadata and for a move.

	// Source and Dest are the files as they were when found to hold equal bytes.
	Source, Dest fsys.Info
	// Assumed says that a quick comparison only took the bytes to be equal.
	Assumed bool
	// Wanted is the metadata to end with.
	Wanted WantedMeta
}

// Place is a node with its directory.
type Place struct {
	Dir  *Dir
	Node *Node
}

// Builder makes what no source gives: an entry that an undo puts back, or an archive.
type Builder interface {
	// Build makes the complete entry under a name that is free, and returns its size. After
	// an error it leaves nothing, unless that is an fsys.TornError. It may be called again.
	// With flush, a file is on the device when it returns.
	Build(w *work.Worker, dir fsys.WriteDir, name string, flush bool) (size int64, err error)
}

// ErrReported is the error of a Builder that has put the cause in the log itself.
var ErrReported = errors.New("reported already")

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
	// Restores, unless nil, is all the access that an undo gives it. Its Perm is the one above.
	Restores *fsys.Access
	// ObeysUmask says that Perm is still to be narrowed by it, if the directory is new.
	ObeysUmask bool
	// DropsACL says that the directory is to have no ACL. Its default ACL stays.
	DropsACL bool
	isMount  bool
}

// New returns a plan with no changes for a destination, which messages call by the label.
func New(dest *fsys.Location, label string) *Plan {
	root := &Dir{Ref: fsys.RootRef(dest, label), Volume: dest.Volume}
	root.describe(&dest.Info)
	return &Plan{Root: root, Top: Node{Type: fsys.Directory, Dir: root}}
}

// Subdir returns a directory below d, with no nodes yet. Info describes it, and is zero if it is new.
func (d *Dir) Subdir(w *work.Worker, name string, info *fsys.Info) *Dir {
	below := &Dir{Ref: d.Ref.Child(name), Volume: d.Volume, Key: d.Key.Text(name)}
	if info.Type != fsys.Missing && info.ID.Device != d.ID.Device {
		below.Volume = w.Dest.Volume(below.Ref, info.ID.Device)
	}
	below.describe(info)
	return below
}

func (d *Dir) describe(info *fsys.Info) {
	d.ID, d.OldOwner, d.isMount = info.ID, info.Owner, info.Mount
	d.OldPerm, d.Perm = info.Perm, info.Perm
}

// Add appends a node, unless it neither changes nor holds anything. The caller keeps the nodes sorted.
func (d *Dir) Add(node Node) {
	if node.isIdle() {
		return
	}
	d.Nodes = append(d.Nodes, node)
	d.Below |= node.Op
	if node.Dir != nil {
		d.Below |= node.Dir.Below
	}
}

func (n *Node) isIdle() bool { return n.Op == 0 && (n.Dir == nil || len(n.Dir.Nodes) == 0) }

// Find returns the directory's node with a name, or nil. The directory may be nil.
func (d *Dir) Find(name string) *Node {
	if d == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(d.Nodes, name, func(node Node, name string) int { return strings.Compare(node.Name, name) })
	if !found {
		return nil
	}
	return &d.Nodes[i]
}

// IsNew reports whether the directory is still to be made.
func (d *Dir) IsNew() bool { return d.ID == fsys.ID{} }

// File returns the file or link of a source that the node mirrors. It is zero if there is none.
func (n *Node) File() source.File { return n.from.File(n.Name) }

// Blocker returns the deletion of what is in the node's way, or nil.
func (n *Node) Blocker() *Node {
	if n.Detail == nil {
		return nil
	}
	return n.Detail.Blocker
}

// Builder returns what makes the node's entry, or nil if it is a copy of File.
func (n *Node) Builder() Builder {
	if n.Detail == nil {
		return nil
	}
	return n.Detail.Builder
}

// Move returns the deletion of the file's present name, or nil if the node is no move's creation.
func (n *Node) Move() *Place {
	if n.Detail == nil {
		return nil
	}
	return n.Detail.MovedFrom
}

// Involves reports whether the node, or one below it, has one of the ops.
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

// Count returns how many nodes have one of the ops, and the sum of their sizes.
func (p *Plan) Count(ops Op) (nodes int, bytes int64) {
	for _, node := range p.All() {
		if node.Op&ops != 0 {
			nodes++
			bytes += node.Size
		}
	}
	return nodes, bytes
}

// ChangesMoreThanTimes reports whether the plan holds a change that is not TimeOnly.
func (p *Plan) ChangesMoreThanTimes() bool {
	for _, node := range p.All() {
		if node.Op&Visible != 0 && !node.TimeOnly {
			return true
		}
	}
	return p.Top.Op != 0
}

// ChangesBelow reports whether the plan changes anything at or below a slash-separated path.
func (p *Plan) ChangesBelow(path string) bool {
	node := &p.Top
	for _, name := range pathtree.Split(path) {
		if node = node.Dir.Find(name); node == nil {
			return false
		}
	}
	return node.Involves(Visible)
}

// Seal numbers the nodes, so that what becomes of them can be noted elsewhere.
func (p *Plan) Seal() {
	p.Len = 1
	for _, node := range p.All() {
		node.Index = int32(p.Len)
		p.Len++
	}
}
