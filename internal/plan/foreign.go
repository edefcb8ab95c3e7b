package plan

import (
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/work"
)

// IsForeign reports whether an entry of the directory is a file or link that no sync
// is known to have made or found right.
func (d *Dir) IsForeign(w *work.Worker, known *record.Session, name string, info *fsys.Info) bool {
	switch info.Type {
	case fsys.File:
		return !known.Owns(d.Copy(name, info))
	case fsys.Symlink:
		target, err := w.Dest.ReadLink(d.Ref, name)
		return err != nil || !known.Owns(d.Link(name, target))
	}
	return false
}

// MarkForeign marks the nodes that would destroy a foreign entry, and counts them.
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
