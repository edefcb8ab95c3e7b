package review

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file finds the links that work in a source, and would dangle in the destination.

// wantedLink is a link of a source, and the directory of the destination that gets its copy.
type wantedLink struct {
	dir  *fsys.DirRef
	file source.File
}

// NoteLink is for plan.Options.OnLink. It is safe for concurrent use.
func (r *Reviewer) NoteLink(dir *fsys.DirRef, _ string, file source.File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.links) < maxNoted {
		r.links = append(r.links, wantedLink{dir, file})
	}
}

func (r *review) hintAtLinks() {
	if !r.Hints {
		return
	}
	r.w.Each(len(r.links), func(w *work.Worker, i int) {
		link := r.links[i]
		text, err := link.file.ReadLink(w)
		if err != nil || filepath.IsAbs(text) {
			return
		}
		target := path.Join(link.dir.Path(), filepath.ToSlash(text))
		if !r.willExist(w, target) {
			r.hintAtDanglingLink(link.file)
		}
	})
}

// hintAtDanglingLink is for a link whose copy would point to nothing. That is no news if the link itself does.
func (r *review) hintAtDanglingLink(link source.File) {
	if link.Resolves() {
		r.hint(link.Label(), fmt.Sprintf("the link %s works in its source, but its copy would point to nothing; %s copies what it points to",
			report.Quote(link.Label()), r.terms.Set(option.SymlinkRule, "follow")))
	}
}

// willExist reports whether there may be something at a path, relative to the
// destination, once the plan is carried out.
func (r *review) willExist(w *work.Worker, target string) bool {
	dest := r.Sources.Dest
	if target == ".." || strings.HasPrefix(target, "../") {
		at, err := fsys.Locate(dest.FS, filepath.Join(dest.Path, target))
		if err != nil {
			return !fsys.Absent(err)
		}
		_, holdsDest := identity.Within(dest, at)
		below, inside := identity.Within(at, dest)
		if !inside {
			return at.Exists() || holdsDest
		}
		target = below
	}
	planned, ref := r.plan.Root, r.plan.Root.Ref
	for _, name := range pathtree.Split(target) {
		node := find(planned, name)
		entryType := fsys.Missing
		if node != nil {
			entryType = node.Type
		} else if planned == nil || !planned.IsNew() {
			info, _ := w.Dest.Stat(ref, name) // What is missing has the zero Info.
			entryType = info.Type
		}
		if entryType == fsys.Missing || (node != nil && node.Op == plan.Delete) {
			return false
		}
		if entryType != fsys.Directory {
			return true // A further link gets its own hint.
		}
		planned, ref = nil, ref.Child(name)
		if node != nil {
			planned = node.Dir
		}
	}
	return true
}
