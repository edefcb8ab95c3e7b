package review

import (
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
)

// This file finds the likely mistake opens-private: files are laid over a tree, such as
// a home directory, and their modes would let others into a private part of it.

// othersBits is the permissions of the group and of everyone else.
const othersBits fs.FileMode = 0o077

func isPrivate(perm fs.FileMode) bool { return perm&othersBits == 0 }

func (r *review) checkPrivateEntries() {
	if !r.Spec.NoDelete || r.Spec.NoPerms || r.chmodNamesOthers() || r.allows(option.OpensPrivate) {
		return
	}
	for dir, node := range r.plan.All() {
		if node.Op&(plan.Update|plan.Metadata) == 0 || node.TimeOnly || dir.Volume.FixedModes {
			continue
		}
		entry := change{dir: dir, node: node}
		modes := r.fileModes
		if node.Type == fsys.Directory {
			modes = r.dirModes
		}
		if from, to, isMirrored := modes(entry); isMirrored && isPrivate(from) && !isPrivate(to) {
			r.log.Mistake(option.OpensPrivate, entry.label(),
				fmt.Sprintf("only its owner can open %s, and this run would change its mode from %03o to %03o",
					report.Quote(entry.label()), uint32(from.Perm()), uint32(to.Perm())),
				"to keep the modes that are there, use "+r.terms.Spell(option.NoPerms))
			return
		}
	}
}

// chmodNamesOthers reports whether Spec.Chmod says what others may do. "u+w" does not.
func (r *review) chmodNamesOthers() bool {
	grants := r.Chmod.Apply(0o700, true)&othersBits != 0
	denies := r.Chmod.Apply(0o777, true)&othersBits != othersBits
	return grants || denies
}

// dirModes returns the mode that a directory has, and the one that it would get.
// isMirrored is false if that one was asked for.
func (r *review) dirModes(c change) (from, to fs.FileMode, isMirrored bool) {
	for _, root := range r.Sources.Roots {
		_, isInside := pathtree.Cut(c.path(), root.Into)
		_, isOnTheWay := pathtree.Cut(root.Into, c.path())
		if root.DirPerm != 0 && (isInside || isOnTheWay) {
			return 0, 0, false
		}
	}
	return c.node.Dir.OldPerm, c.node.Dir.Perm, true
}

// fileModes is dirModes for a file. isMirrored is also false unless that is private and foreign.
func (r *review) fileModes(c change) (from, to fs.FileMode, isMirrored bool) {
	file := c.node.File()
	if c.node.Type != fsys.File || file.HasChosenPerm() {
		return 0, 0, false
	}
	old, err := r.w.Dest.Stat(c.dir.Ref, c.node.Name)
	if err != nil || old.Type != fsys.File || !isPrivate(old.Perm) || !r.isForeign(c) {
		return 0, 0, false
	}
	wanted, err := file.Stat(r.w)
	return old.Perm, file.Narrow(r.w, wanted.Perm), err == nil
}
