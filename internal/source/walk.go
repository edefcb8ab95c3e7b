package source

import (
	"context"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/work"
)

// Item is an entry of the wanted tree, as Walk shows it.
type Item struct {
	// Path is slash-separated, and relative to the root of the tree.
	Path string
	Type fsys.Type
	// File is set for a file or a link. It stays valid until the tree is closed.
	File File

	// The fields from here on are set only under WalkOptions.Stat.

	// Info is what File.Stat returns. For a directory it has only Type and Perm.
	Info fsys.Info
	// HasChosenPerm says that a rule or a hook gives the entry its permissions.
	HasChosenPerm bool
	// Link is the text of a link.
	Link string
	// Volume describes the volume that a file lies on.
	Volume fsys.VolumeCaps
}

// WalkOptions says how much a walk finds out about each entry. The zero value only lists them.
type WalkOptions struct {
	// Jobs bounds the parallel work. Zero suits the machine.
	Jobs int
	// Stat fills in the whole Item.
	Stat bool
	// Inspect, unless nil, may look further at a file or link, and change its Item, some
	// time before the visit. It is called concurrently. An error counts as one in
	// reading the file.
	Inspect func(*work.Worker, *Item) error
}

// Walk calls visit for each entry below the root, on the caller's goroutine: a directory
// before its contents, and the names of a directory in byte order. An Item is valid only
// during its visit. The sources are read ahead in parallel, in bounded memory.
//
// An entry that cannot be read is left out, and the walk goes on. The error is that of
// visit, which ends the walk, or the context's, or else the log's refusal or its failures.
func (t *Tree) Walk(ctx context.Context, options WalkOptions, visit func(*Item) error) (err error) {
	if !t.Concurrent() {
		options.Jobs = 1
	}
	walk := &walker{WalkOptions: options, visit: visit}
	work.Run(ctx, options.Jobs, func(w *work.Worker) {
		top := &walkedDir{dir: t.Top(w)}
		walk.room.Store(roundSize)
		walk.list(w, top)
		err = walk.visitContents(w, top, "")
	})
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	t.CheckPresent()
	if err := t.Damage(); err != nil {
		return err
	}
	if refusal := t.Log.Refusal(); refusal != nil {
		return refusal
	}
	return t.Log.Err()
}

// roundSize is about how many entries are read ahead in one round. What a round leaves
// unvisited lies beside the way down, so at most one round is held for each level.
const roundSize = 4096

// walker works in rounds: all workers read ahead, and then the caller visits what they have read.
type walker struct {
	WalkOptions
	visit func(*Item) error
	// room counts the entries that the current round may still read.
	room atomic.Int64
}

// walkedDir is a directory whose contents are yet to be visited.
type walkedDir struct {
	dir *Dir

	// isRead says that the fields from here on are set.
	isRead bool
	// self has the type Missing if the directory turns out not to be given.
	self          fsys.Info
	hasChosenPerm bool
	// items is the next batch of the contents. Their paths are only names so far, and
	// one that is left out has the type Missing.
	items []Item
	// subdirs has an element for each directory among the items.
	subdirs []*walkedDir
	// rest is the entries after that batch. An Entry is far smaller than an Item.
	rest []Entry
}

// visitContents visits all that is below a directory which has been read. The prefix is
// its path and a slash.
func (k *walker) visitContents(w *work.Worker, d *walkedDir, prefix string) error {
	for len(d.items) > 0 {
		for i := range d.items {
			if err := k.visitItem(w, d, &d.items[i], prefix); err != nil {
				return err
			}
		}
		k.room.Store(roundSize)
		k.nextBatch(w, d)
	}
	return nil
}

// visitItem visits the next item of a directory, and all that is below it.
func (k *walker) visitItem(w *work.Worker, parent *walkedDir, item *Item, prefix string) error {
	if err := w.Err(); err != nil || item.Type == fsys.Missing {
		return err
	}
	path := prefix + item.Path
	if item.Type != fsys.Directory {
		item.Path = path
		return k.visit(item)
	}
	d := parent.subdirs[0]
	if !d.isRead {
		k.room.Store(roundSize)
		k.readDirs(w, parent.subdirs, 1)
	}
	parent.subdirs[0] = nil // It is garbage once it has been visited.
	parent.subdirs = parent.subdirs[1:]
	if err := w.Err(); err != nil || d.self.Type == fsys.Missing {
		return err
	}
	item.Path, item.Info, item.HasChosenPerm = path, d.self, d.hasChosenPerm
	if err := k.visit(item); err != nil {
		return err
	}
	return k.visitContents(w, d, path+"/")
}

// readDirs reads so many of some directories in any case, and the others while the round has room.
func (k *walker) readDirs(w *work.Worker, dirs []*walkedDir, atLeast int) {
	w.Each(len(dirs), func(w *work.Worker, i int) {
		if !dirs[i].isRead && (i < atLeast || k.room.Load() > 0) {
			k.readDir(w, dirs[i])
		}
	})
}

// readDir reads a subdirectory, if it is given.
func (k *walker) readDir(w *work.Worker, d *walkedDir) {
	d.isRead = true
	if !d.dir.HasContent(w) {
		return
	}
	d.self.Type = fsys.Directory
	if k.Stat {
		d.self.Perm, _ = d.dir.Perm(w)
		d.hasChosenPerm = d.dir.hasChosenPerm(w)
	}
	k.list(w, d)
}

// list reads the entries of a directory, and the first batch of its items.
func (k *walker) list(w *work.Worker, d *walkedDir) {
	d.rest = d.dir.Read(w)
	k.nextBatch(w, d)
}

// nextBatch replaces a directory's items by the next ones, and reads on below them.
func (k *walker) nextBatch(w *work.Worker, d *walkedDir) {
	size := min(len(d.rest), roundSize)
	entries := d.rest[:size]
	d.rest = d.rest[size:]
	k.room.Add(-int64(size))

	d.items, d.subdirs = make([]Item, size), nil
	for i, entry := range entries {
		d.items[i] = Item{Path: entry.Name, Type: entry.Type, File: entry.File}
		if entry.Dir != nil {
			d.subdirs = append(d.subdirs, &walkedDir{dir: entry.Dir})
		}
	}
	if k.Stat || k.Inspect != nil {
		w.Each(size, func(w *work.Worker, i int) { k.describeOrDrop(w, &d.items[i]) })
	}
	k.readDirs(w, d.subdirs, 0)
}

// describeOrDrop fills in the item of a file or link, or logs why it cannot.
func (k *walker) describeOrDrop(w *work.Worker, item *Item) {
	if item.Type == fsys.Directory {
		return
	}
	var err error
	if k.Stat {
		err = item.stat(w)
	}
	if err == nil && k.Inspect != nil {
		err = k.Inspect(w, item)
	}
	if err == nil {
		return
	}
	if w.Err() == nil {
		item.File.Fail(err)
	}
	item.Type = fsys.Missing
}

func (item *Item) stat(w *work.Worker) (err error) {
	item.HasChosenPerm = item.File.HasChosenPerm()
	item.Info, err = item.File.Stat(w)
	switch {
	case err != nil:
		return err
	case item.Info.Type != item.Type:
		return fsys.ErrReplaced
	case item.Type == fsys.Symlink:
		item.Link, err = item.File.ReadLink(w)
		return err
	}
	item.Volume = item.File.Volume(w, item.Info)
	return nil
}
