package review

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file finds the links that work in a source, and would dangle in the destination.

type wantedLink struct {
	destEntry
	file source.File
}

// NoteLink is the planner's OnLink.
func (f *Finder) NoteLink(dir *fsys.DirRef, name string, file source.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.links) < maxNoted {
		f.links = append(f.links, wantedLink{destEntry{dir: dir, name: name}, file})
	}
}

func (f *Finder) hintAtLinks(w *work.Worker, p *plan.Plan) {
	w.Each(len(f.links), func(w *work.Worker, i int) {
		link := f.links[i]
		text, err := link.file.ReadLink(w)
		if err != nil || filepath.IsAbs(text) {
			return
		}
		target := path.Join(link.dir.Path(), filepath.ToSlash(text))
		if f.willExist(w, p, target) || !link.file.Resolves() {
			return
		}
		f.hint(link.file.Label(), fmt.Sprintf("the link %q works in its source, but its copy would point to nothing; %s copies what it points to",
			link.file.Label(), f.Sources.Log.Terms.Set(option.SymlinkRule, "follow")))
	})
}

// willExist reports whether there may be something at a path, relative to the
// destination, once the plan is carried out.
func (f *Finder) willExist(w *work.Worker, p *plan.Plan, target string) bool {
	dest := f.Sources.Dest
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
	planned, ref := p.Root, p.Root.Ref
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
			return true // Where a further link leads is that link's affair.
		}
		planned, ref = nil, ref.Child(name)
		if node != nil {
			planned = node.Dir
		}
	}
	return true
}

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
