package group

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

// This file says which entries of a destination other tasks make or need, and how a
// task that would delete one is told.

// claim is an entry of a destination that another task makes or needs.
type claim struct {
	by   *Task
	role role
	// path is the entry's in the destination. Its type is Missing for a directory whose
	// contents are not known yet.
	path      string
	entryType fsys.Type
	// top is the part of the path that is the other task's destination or source.
	top string
	// label is how messages name an entry that the other task reads.
	label string
}

// role is what a claimed entry is to its task.
type role string

const (
	roleOutput       role = "output"
	roleSource       role = "a source"
	roleLinkToSource role = "a link to a source"
	roleLinkToDest   role = "a link to the destination"
	roleLinkTarget   role = "the target of a link in a source"
)

// claimOn returns the claim that another task has on an entry of the destination, if any has.
func (d *destination) claimOn(ctx context.Context, path string, entryType fsys.Type) (claim, bool) {
	if required, isRequired := d.required[path]; isRequired {
		required.entryType = entryType
		return required, true
	}
	for _, other := range d.overlaps {
		if other.makes(ctx, path, entryType) {
			return other.claim(path, entryType), true
		}
	}
	return claim{}, false
}

// requiredClaims yields the claims on those entries that other tasks read, and that are there now.
func (d *destination) requiredClaims() iter.Seq[claim] {
	return func(yield func(claim) bool) {
		for _, path := range d.requiredPaths {
			c := d.required[path]
			c.entryType = fsys.Symlink
			if c.role != roleLinkToSource && c.role != roleLinkToDest {
				info, _ := d.dest.FS.Stat(filepath.Join(d.dest.Path, path)) // What is missing has the zero Info.
				c.entryType = info.Type
			}
			if c.entryType != fsys.Missing && !yield(c) {
				return
			}
		}
	}
}

// claims yields a claim for all that the other task would put into our destination, in no order.
func (o overlap) claims(ctx context.Context) iter.Seq[claim] {
	return func(yield func(claim) bool) {
		theirs := o.output(ctx)
		for theirPath, entryType := range theirs.leaves {
			if path, inOurs := o.toOurs(theirPath); inOurs && !yield(o.claim(path, entryType)) {
				return
			}
		}
		for _, theirPath := range theirs.unknown {
			if path, inOurs := o.toOurs(theirPath); inOurs && !yield(o.claim(path, fsys.Missing)) {
				return
			}
		}
	}
}

func (o overlap) claim(path string, entryType fsys.Type) claim {
	return claim{by: o.Task, role: roleOutput, path: path, entryType: entryType, top: o.theirsInOurs}
}

// makes reports whether an entry of our destination is output of the other task.
func (o overlap) makes(ctx context.Context, path string, entryType fsys.Type) bool {
	theirPath, inTheirs := o.toTheirs(path)
	if !inTheirs {
		return false
	}
	theirs := o.output(ctx)
	leafType, isLeaf := theirs.leaves[theirPath]
	if isLeaf && (leafType == fsys.Directory) == (entryType == fsys.Directory) {
		return true
	}
	// While a build has removed or emptied their sources, their destination is held as it is.
	isHeld := !theirs.complete || len(theirs.leaves) == 0
	_, wasCopied := o.copied.Load(theirPath)
	return isHeld && wasCopied
}

// toPreserve returns the topmost stale entry on the claimed path, though none above c.top,
// and a pattern that covers it. The first n names of the path are not stale.
func (c claim) toPreserve(n int) (path, pattern string) {
	names := pathtree.Split(c.path)
	depth := max(n+1, len(pathtree.Split(c.top)))
	path = strings.Join(names[:min(depth, len(names))], "/")
	isDir := path != c.path || c.entryType == fsys.Directory || c.entryType == fsys.Missing
	if isDir {
		return path, glob.Quote(path) + "/**"
	}
	return path, glob.Quote(path)
}

// conflict returns what to say of a task that would delete the entry, unless it preserves some patterns.
func (c claim) conflict(patterns ...string) *conflict {
	found := &conflict{other: c.by, lost: lostOutput, advice: advisePreserving(patterns...)}
	if c.role != roleOutput {
		found.lost = fmt.Sprintf("%s, %s", report.Quote(c.label), c.role)
		found.path = c.label
	}
	return found
}

// conflict is something of another task that ours would delete.
type conflict struct {
	other *Task
	// lost names it in a message, and path is set if it is something that the other task reads.
	lost, path string
	advice     string
}

const lostOutput = "the output"

func (c *conflict) refusal(task string) *report.Refusal {
	return report.Refuse(report.ErrOverlap, c.path,
		fmt.Sprintf("the task %q would delete %s of the task %q", task, c.lost, c.other.Name),
		fmt.Sprintf("in %q, %s", task, c.advice))
}

func advisePreserving(patterns ...string) string {
	const most = 12
	text := "preserve '" + strings.Join(patterns[:min(most, len(patterns))], "', '") + "'"
	if len(patterns) > most {
		text += fmt.Sprintf(" and %d more", len(patterns)-most)
	}
	return text
}
