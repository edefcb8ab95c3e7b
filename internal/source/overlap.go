package source

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file notes the ways by which the walk may have entered the destination unawares:
// links, mounts, and filesystems that show one directory under another's path. The planner
// asks about them once the walk has finished, so only the noting takes a lock.

// indirectPaths is what the walk has reached by more than a name in its parent.
type indirectPaths struct {
	mu     sync.Mutex
	mounts []*identity.DirView
	// followed has, by inode number, where each link led.
	followed map[uint64]followedLink
	// shown has, by inode number, the disk's directories that an afero.Fs or fs.FS showed.
	shown map[uint64]*identity.DirView
	// hidesLinks says that some link led to a file in an unknown directory.
	hidesLinks bool
}

// followedLink is a link as messages name it, and the directory that it leads to or into.
type followedLink struct {
	label  string
	target *identity.DirView
}

// Identify describes the directory, without listing it.
func (f *Filters) Identify(w *work.Worker) (*identity.DirView, error) {
	if f.Ref.At != nil {
		return &identity.DirView{FS: f.Ref.At.FS, Ref: f.Ref, Info: f.Ref.At.Info, IDs: f.Ref.At.Volume.IDs}, nil
	}
	info, err := w.Source.Stat(f.Ref.Parent, f.Ref.Name)
	if err != nil {
		return nil, err
	}
	volume := w.Source.Volume(f.Ref, info.ID.Device)
	return &identity.DirView{FS: f.root.Filters.Ref.At.FS, Ref: f.Ref, Info: info, IDs: volume.IDs}, nil
}

// noteIfIndirect notes a directory that is a mount point, or that a virtual filesystem shows
// from the disk. It leaves out a source's top and a followed link, which are checked apart.
func (l *layer) noteIfIndirect() {
	self, all := l.self, &l.root().tree.indirect
	isMount := self.Info.Mount || self.Info.ID.Device != l.parentDevice
	isShown := !l.root().Unpack && !self.FS.Caps().Disk && !self.Info.Changed.IsZero()
	if self.Ref.At != nil || (!isMount && !isShown) {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if isMount {
		all.mounts = append(all.mounts, self)
	} else {
		all.shown[self.Info.ID.Inode] = self
	}
}

// MountPoints returns the real paths, sorted, of the mount points on the disk that the
// sources depend on: those at and above each source and the target of each followed
// link, and those that the finished walk has entered.
func (t *Tree) MountPoints() []string {
	var paths []string
	addUpFrom := func(at *fsys.Location) {
		for ; at.FS.Caps().Disk && len(at.Ancestors) > 0; at, _ = at.Parent() {
			if at.IsMountPoint() {
				paths = append(paths, at.Path)
			}
		}
	}
	for _, root := range t.Roots {
		addUpFrom(root.At)
	}
	for _, link := range t.indirect.followed {
		addUpFrom(link.target.Ref.At)
	}
	for _, mount := range t.indirect.mounts {
		if mount.FS.Caps().Disk {
			paths = append(paths, mount.Ref.RealPath(""))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// HasMounts reports whether the finished walk has met a directory that may be mounted where it is.
func (t *Tree) HasMounts() bool { return len(t.indirect.mounts)+len(t.indirect.shown) > 0 }

// FindAlias returns the directory of a source that is dest under another path, or nil.
// If dest is a mount point, that could be any, so the sources are walked again.
func (t *Tree) FindAlias(w *work.Worker, dest *identity.DirView) *identity.DirView {
	if shown := t.indirect.shown[dest.Info.ID.Inode]; shown != nil && identity.ProbeSame(shown, dest, identity.ByLooks) {
		return shown
	}
	for _, mount := range t.indirect.mounts {
		if identity.ProbeSame(mount, dest, identity.BySimilarity) {
			return mount
		}
	}
	for _, root := range t.Roots {
		if !dest.Info.Mount || root.File != "" || root.Unpack {
			continue
		}
		if found := t.findAliasBelow(w, root.Filters, dest); found != nil {
			return found
		}
	}
	return nil
}

// findAliasBelow passes over what cannot be read, which the walk has reported.
func (t *Tree) findAliasBelow(w *work.Worker, filters Filters, dest *identity.DirView) *identity.DirView {
	if w.Err() != nil || filters.NothingSelectable() {
		return nil
	}
	dir, err := filters.Identify(w)
	if err != nil || t.IsOutput(dir) {
		return nil
	}
	if identity.ProbeSame(dir, dest, identity.BySimilarity) {
		return dir
	}
	for _, below := range filters.subdirs(&w.Source) {
		if found := t.findAliasBelow(w, below, dest); found != nil {
			return found
		}
	}
	return nil
}

// mayFollow refuses a link that cannot be followed, and notes where any other leads.
func (l *layer) mayFollow(step *Step) bool {
	root, label := l.root(), l.filters.Ref.Label(step.Name)
	isDir := step.Type == fsys.Directory
	if step.Target != nil {
		if !isDir && !step.Included {
			return true
		}
		_, inDest := root.tree.withinDest(step.Target)
		if inDest && !root.holds(step.Target) {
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
		root.tree.OnFollow(l.filters.Ref, step.Name, step.Target)
	}
	if !root.holds(step.Target) {
		root.tree.indirect.noteFollowed(label, step.Target)
	}
	return true
}

// holds reports whether a link stays within a source that lies in the destination.
func (r *Root) holds(target *fsys.Location) bool {
	if !r.liesInDest || target.FS.Caps().LinksInPaths {
		return false
	}
	_, inside := identity.Within(target, r.At)
	return inside
}

// noteFollowed takes a file by its directory, unless the filesystem hides which that is.
func (p *indirectPaths) noteFollowed(label string, target *fsys.Location) {
	isFile := target.Info.Type != fsys.Directory
	isHidden := target.FS.Caps().LinksInPaths
	if isFile && !isHidden {
		target, _ = target.Parent()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hidesLinks = p.hidesLinks || (isFile && isHidden)
	p.followed[target.Info.ID.Inode] = followedLink{label: label, target: identity.At(target)}
}

// HidesLinks reports whether the finished walk has followed a link to a file that is known only by its ID.
func (t *Tree) HidesLinks() bool { return t.indirect.hidesLinks }

// FollowsLinks reports whether any source follows links.
func (t *Tree) FollowsLinks() bool {
	return slices.ContainsFunc(t.Roots, func(r *Root) bool { return r.Symlinks == option.SymlinksFollow })
}

// CheckNotFollowed refuses if a link led to an entry of the destination, or into it. Only
// this tells where the link leads through another view, or the filesystem hides it.
func (t *Tree) CheckNotFollowed(dest *identity.DirView) {
	link, ok := t.indirect.followed[dest.Info.ID.Inode]
	if ok && identity.MayBeSame(link.target, dest, identity.ByID) {
		t.Log.Refuse(t.cannotFollow(report.ErrOverlap, link.label, intoDest))
	}
}

const intoDest = "it leads into the destination"

func (t *Tree) cannotFollow(reason error, label, problem string) *report.Refusal {
	return report.Refuse(reason, label, fmt.Sprintf("cannot follow the link %s: %s", report.Quote(label), problem),
		"exclude it, or use "+t.Log.Terms.Set(option.SymlinkRule, "keep")+" or skip")
}
