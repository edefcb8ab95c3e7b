package source

import (
	"errors"
	"fmt"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
)

// mayFollow refuses a link that cannot be followed, and notes where any other leads.
func (d *Dir) mayFollow(step *Step) bool {
	root, label := d.root(), d.filters.Ref.Label(step.Name)
	isDir := step.Type == fsys.Directory
	if step.Target != nil {
		if !isDir && !step.Included {
			return true
		}
		if _, inside := step.Target.Within(root.tree.Dest); inside {
			root.tree.Log.Refuse(root.tree.cannotFollow(report.ErrOverlap, label, intoDest))
			return false
		}
	}
	switch err := step.Err; {
	case errors.Is(err, errDangling), errors.Is(err, errLoop), fsys.BadPath(err):
		root.tree.Log.Refuse(root.tree.cannotFollow(report.ErrBadSource, label, report.Cause(err).Error()))
		return false
	case err != nil:
		root.tree.Log.Fail("follow", label, err)
		return false
	}
	if root.tree.OnFollow != nil && !root.Optional {
		root.tree.OnFollow(d.filters.Ref, step.Name, step.Target)
	}
	holder := step.Target
	if !isDir {
		holder, _ = holder.Parent()
	}
	root.tree.noteFollowed(label, holder)
	return true
}

// noteFollowed takes the directory that a link leads to, or that holds the file that it leads to.
func (t *Tree) noteFollowed(label string, dir *fsys.Location) {
	t.followed.Store(dir.Info.ID.Inode, followedLink{label: label, target: identity.At(dir)})
}

type followedLink struct {
	label  string
	target *identity.Dir
}

// FollowsLinks reports whether any source follows links.
func (t *Tree) FollowsLinks() bool {
	return slices.ContainsFunc(t.Roots, func(r *Root) bool { return r.Symlinks == option.SymlinksFollow })
}

// CheckNotFollowed refuses if a link led to or into a directory of the destination. Only
// this tells where the link leads through another view, or the filesystem hides it.
func (t *Tree) CheckNotFollowed(dest *identity.Dir) {
	found, ok := t.followed.Load(dest.Info.ID.Inode)
	if !ok {
		return
	}
	link := found.(followedLink)
	verdict := identity.Compare(link.target, dest)
	isLikely := verdict == identity.Unknown && link.target.Info.LooksLike(dest.Info)
	if verdict == identity.Same || isLikely {
		t.Log.Refuse(t.cannotFollow(report.ErrOverlap, link.label, intoDest))
	}
}

const intoDest = "it leads into the destination"

func (t *Tree) cannotFollow(reason error, label, problem string) *report.Refusal {
	return report.Refuse(reason, label, fmt.Sprintf("cannot follow the link %q: %s", label, problem),
		"exclude it, or use "+t.Log.Terms.Set(option.SymlinkRule, "keep")+" or skip")
}
