package source

import (
	"fmt"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
)

// Handles never follow a link. To follow one, we locate its target by path, as
// we do a root.

// chooseLinked takes what a link points to, under the link's name.
func (d *Dir) chooseLinked(name string, included bool, from *origin) (Entry, bool) {
	if !included {
		if below := d.filters.Enter(name); below.NothingSelectable() {
			return d.chooseFile(fsys.Entry{Name: name}, false, from)
		}
	}
	root, label := d.root(), d.filters.Ref.Label(name)
	refuse := func(reason error, problem string) (Entry, bool) {
		root.tree.Log.Refuse(root.tree.cannotFollow(reason, label, problem))
		return Entry{}, false
	}
	target, err := d.filters.Resolve(name)
	switch {
	case err != nil && !fsys.BadPath(err):
		root.tree.Log.Fail("follow", label, err)
		return Entry{}, false
	case err != nil:
		return refuse(report.ErrBadSource, report.Cause(err).Error())
	case !target.Exists():
		return refuse(report.ErrBadSource, "it points to nothing")
	}
	isDir := target.Info.Type == fsys.Directory
	if why := d.filters.Exclusion(name, isDir); why.Excludes() {
		root.omit(d.filters.Ref, name, isDir, why)
		return Entry{}, false
	}
	if _, inside := target.Within(root.tree.Dest); inside && (isDir || included) {
		return refuse(report.ErrOverlap, intoDest)
	}
	if root.tree.OnFollow != nil && !root.Optional && (isDir || included) {
		root.tree.OnFollow(d.filters.Ref, name, target)
	}
	if !isDir {
		if included {
			holder, _ := target.Parent()
			root.tree.noteFollowed(label, holder)
		}
		return d.chooseFile(fsys.Entry{Name: name, Type: target.Info.Type}, included, from.withTarget(target))
	}
	if d.filters.Ref.Loops(target) {
		return refuse(report.ErrBadSource, "it leads to a directory that holds it, in a loop")
	}
	root.tree.noteFollowed(label, target)
	return d.chooseDir(name, included, target)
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

// Resolve locates what an entry of the directory leads to.
func (f *Filters) Resolve(name string) (*fsys.Location, error) {
	top := f.Ref
	for top.At == nil {
		top = top.Parent
	}
	return fsys.Locate(top.At.FS, f.Ref.RealPath(name))
}
