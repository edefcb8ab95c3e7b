package plan

import (
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/work"
)

// This file tells the destination's own copies from foreign entries.

// Copy describes a file of the directory to the record.
func (d *Dir) Copy(name string, info *fsys.Info) record.Copy {
	return record.Copy{Dir: d.Key, Path: d.Key.Text(name), Info: info, Volume: &d.Volume}
}

// Link describes a link of the directory to the record.
func (d *Dir) Link(name, target string) record.Copy {
	return record.Copy{Dir: d.Key, Path: d.Key.Text(name), Target: target}
}

// Checksum lets the record read a file of the directory.
func (d *Dir) Checksum(w *work.Worker, name string) record.Checksum {
	return func(size int64) (uint32, error) { return w.Checksum(d.Ref, name, size) }
}

// IsForeign reports whether an entry of the directory, which info describes, is a file or
// link that no sync is known to have made or found right.
func (d *Dir) IsForeign(w *work.Worker, known *record.Session, name string, info *fsys.Info) bool {
	switch info.Type {
	case fsys.File:
		return !known.Owns(d.Copy(name, info), d.Checksum(w, name))
	case fsys.Symlink:
		target, err := w.Dest.ReadLink(d.Ref, name)
		return err != nil || !known.Owns(d.Link(name, target), nil)
	}
	return false
}

// MarkForeign sets Node.Foreign, as things stand, and tells found of each entry that it
// marks. It calls found concurrently. Unless isExact, it reads no file, and so may miss one
// that was edited through a map; apply looks at each again.
func (p *Plan) MarkForeign(w *work.Worker, known *record.Session, isExact bool, found func(*Dir, *fsys.Info)) {
	p.Root.eachRemoval(w, func(w *work.Worker, dir *Dir, node *Node) {
		if node.Moved {
			return
		}
		info, err := w.Dest.Stat(dir.Ref, node.Name)
		switch {
		case err != nil:
		case info.Type == fsys.File && !isExact:
			node.Foreign = !known.Owns(dir.Copy(node.Name, &info), nil)
		default:
			node.Foreign = dir.IsForeign(w, known, node.Name, &info)
		}
		if node.Foreign {
			found(dir, &info)
		}
	})
}

// eachRemoval calls visit, in parallel, for each node that deletes or overwrites something other than a directory.
func (d *Dir) eachRemoval(w *work.Worker, visit func(*work.Worker, *Dir, *Node)) {
	if d.IsNew() {
		return
	}
	w.Each(len(d.Nodes), func(w *work.Worker, i int) {
		node := &d.Nodes[i]
		if blocker := node.Blocker(); blocker != nil {
			node = blocker
		}
		if node.Dir != nil {
			node.Dir.eachRemoval(w, visit)
		} else if node.Op&(Update|Delete) != 0 {
			visit(w, d, node)
		}
	})
}
