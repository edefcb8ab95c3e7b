package review

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/source"
)

// This file answers the questions that the checks ask of a plan.

// change is a node of the plan, with its directory. The zero change is none.
type change struct {
	dir  *plan.Dir
	node *plan.Node
	// packed is set instead for a file that goes into an archive.
	packed source.File
}

// path is relative to the destination.
func (c change) path() string { return c.dir.Ref.PathOf(c.node.Name) }

// label is the path as messages name it.
func (c change) label() string { return c.dir.Ref.Label(c.node.Name) }

// copies yields the files and links of the sources whose copies the run makes or changes.
func (r *review) copies(yield func(source.File, change) bool) {
	if r.Copies != nil {
		r.Copies(func(file source.File) bool { return yield(file, change{packed: file}) })
		return
	}
	for dir, node := range r.plan.All() {
		isCopy := node.Op&(plan.Create|plan.Update|plan.Metadata) != 0 && node.Dir == nil
		if isCopy && !yield(node.File(), change{dir: dir, node: node}) {
			return
		}
	}
}

// copiesFrom yields the copies of one source, by their paths in it.
func (r *review) copiesFrom(root *source.Root) iter.Seq2[string, change] {
	return func(yield func(string, change) bool) {
		for file, planned := range r.copies {
			if file.IsFrom(root) && !yield(file.SourcePath(), planned) {
				return
			}
		}
	}
}

// deletionsIn yields what the plan deletes below a directory of the destination, by
// the paths in that directory.
func (r *review) deletionsIn(top string) iter.Seq2[string, change] {
	return func(yield func(string, change) bool) {
		for dir, node := range r.plan.All() {
			if node.Op != plan.Delete {
				continue
			}
			deletion := change{dir: dir, node: node}
			below, isInside := pathtree.Cut(deletion.path(), top)
			if isInside && below != "" && !yield(below, deletion) {
				return
			}
		}
	}
}

// changeAt returns the node for a path of the destination, if the plan has one.
func (r *review) changeAt(path string) (_ change, isPlanned bool) {
	return r.descend(path, func(node *plan.Node) *plan.Node { return node })
}

// deletionOf returns the change that deletes a path of the destination, if there is one.
func (r *review) deletionOf(path string) (_ change, isDeleted bool) {
	found, isPlanned := r.descend(path, func(node *plan.Node) *plan.Node { return cmp.Or(node.Blocker(), node) })
	return found, isPlanned && found.node.Op == plan.Delete
}

// descend follows a path through the plan. Where an entry changes its type, choose picks the old or the new one.
func (r *review) descend(path string, choose func(*plan.Node) *plan.Node) (_ change, isPlanned bool) {
	found := change{node: &plan.Node{Dir: r.plan.Root}}
	for _, name := range pathtree.Split(path) {
		dir := found.node.Dir
		node := find(dir, name)
		if node == nil {
			return change{}, false
		}
		found = change{dir: dir, node: choose(node)}
	}
	return found, true
}

func (r *review) isDeleted(path string) bool {
	_, isDeleted := r.deletionOf(path)
	return isDeleted
}

// find returns the node with a name, or nil. The directory may be nil.
func find(dir *plan.Dir, name string) *plan.Node {
	if dir == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(dir.Nodes, name, func(node plan.Node, name string) int { return strings.Compare(node.Name, name) })
	if !found {
		return nil
	}
	return &dir.Nodes[i]
}

// isForeign reports whether a change is to an existing file or link that is no own copy.
func (r *review) isForeign(c change) bool {
	if c.node.Type == fsys.Directory {
		return false
	}
	info, err := r.w.Dest.Stat(c.dir.Ref, c.node.Name)
	return err == nil && c.dir.IsForeign(r.w, r.Record, c.node.Name, &info)
}
