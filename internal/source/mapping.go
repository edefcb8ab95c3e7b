package source

import (
	"path"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/transform"
	"github.com/treesync/treesync/internal/work"
)

// This file puts each source where it lands: strip, flatten, rename, into, and
// the EachFile hook. Only flatten and the hook read a source ahead of the walk.

// Top starts a new reading of the tree, a directory at a time. It returns nil, which
// reads as an empty directory, if no source lands in the scope. If there is an EachFile
// hook, Top first shows it every file.
func (t *Tree) Top(w *work.Worker) *Dir {
	layers := make([]*Dir, len(t.Roots))
	w.Each(len(layers), func(w *work.Worker, i int) { layers[i] = t.Roots[i].top(w) })
	top := chain(layers)
	if top != nil {
		top.scope = t.Scope
	}
	return top
}

// chain joins chains of layers, any of which may be nil.
func chain(layers []*Dir) *Dir {
	var head *Dir
	tail := &head
	for _, layer := range layers {
		for *tail = layer; *tail != nil; {
			tail = &(*tail).next
		}
	}
	return head
}

// top returns the source's layers at the root of the tree, or nil if it lands outside the scope.
func (r *Root) top(w *work.Worker) *Dir {
	if r.tree.EachFile != nil { // The hook may move any file into the scope.
		top := r.underInto(r.landing(nil))
		moved := r.askHook(w, top, "")
		return chain([]*Dir{top, r.made(moved)})
	}
	scope := r.tree.Scope
	if first, _, _ := strings.Cut(r.Into, "/"); first != "" && !scope.Has(first) {
		return nil
	}
	return r.underInto(r.landing(scope.Below(r.Into)))
}

// underInto returns the layer at the root of the tree that leads to where the source lands.
func (r *Root) underInto(landing *Dir) *Dir {
	if r.Into == "" {
		return landing
	}
	return r.made([]Entry{r.nest(r.Into, Entry{Type: fsys.Directory, Dir: landing})})
}

// landing returns a layer for the directory that the source lands in. It reads nothing yet.
func (r *Root) landing(scope pathtree.Scope) *Dir {
	return &Dir{filters: Filters{root: r}, scope: scope, isLanding: true}
}

// landingLayers returns the source's directories whose entries land in Into.
func (r *Root) landingLayers(w *work.Worker, scope pathtree.Scope) []*Dir {
	strips := []int{r.Strip}
	if r.dotted != nil {
		strips = r.dotted.Strips()
	}
	var layers []*Dir
	for _, strip := range strips {
		top := &Dir{filters: r.Filters, strip: strip}
		layers = append(layers, top.stripped(w)...)
	}
	isLoneFile := r.File != "" && r.Strip == 0
	if r.Flatten || isLoneFile {
		return []*Dir{r.made(r.renameAll(r.allFiles(w, layers)))}
	}
	for _, layer := range layers {
		// The directory that a source lands in is not one of the source's own.
		layer.explicit = false
		layer.ownsPerm = false
		layer.scope = scope
	}
	return layers
}

// made returns a layer that no source has.
func (r *Root) made(entries []Entry) *Dir {
	return &Dir{filters: Filters{root: r}, loaded: true, entries: entries}
}

// nest returns the entry that leads to e at a slash-separated path.
func (r *Root) nest(at string, e Entry) Entry {
	names := pathtree.Split(at)
	e.Name = names[len(names)-1]
	for _, name := range slices.Backward(names[:len(names)-1]) {
		e = Entry{Name: name, Type: fsys.Directory, Dir: r.made([]Entry{e})}
	}
	return e
}

// stripped returns the directories that lie d.strip levels below d.
func (d *Dir) stripped(w *work.Worker) []*Dir {
	layers := []*Dir{d}
	for level := 0; level < d.strip && len(layers) > 0; level++ {
		var below []*Dir
		for _, layer := range layers {
			for _, entry := range layer.scan(w) {
				if entry.Dir != nil {
					below = append(below, entry.Dir)
				}
			}
		}
		layers = below
	}
	return layers
}

// allFiles gathers the files at any depth, in path order.
func (r *Root) allFiles(w *work.Worker, layers []*Dir) []Entry {
	var files []Entry
	var gather func(*Dir)
	gather = func(d *Dir) {
		for _, entry := range d.scan(w) {
			if entry.Dir == nil {
				files = append(files, entry)
			} else if w.Err() == nil {
				gather(entry.Dir)
			}
		}
	}
	for _, layer := range layers {
		gather(layer)
	}
	return files
}

func (r *Root) renameAll(entries []Entry) []Entry {
	if !r.renamesFiles() {
		return entries
	}
	renamed := entries[:0]
	for _, entry := range entries {
		if entry.Dir == nil {
			if entry.File.earlierLimit() != nil {
				continue
			}
			name, err := r.newName(entry.File.recipe.Renames, entry.Name)
			if err != nil {
				r.tree.Log.Refuse(entry.File.refusal("rename", err, "change the rename rule"))
				continue
			}
			entry = r.nest(name, entry)
		}
		renamed = append(renamed, entry)
	}
	return renamed
}

// askHook shows EachFile every file below d, which lands at dir. It takes out
// those that are skipped or moved, and returns the moved ones, from the root.
func (r *Root) askHook(w *work.Worker, d *Dir, dir string) (moved []Entry) {
	for layer := d; layer != nil && w.Err() == nil; layer = layer.next {
		layer.load(w)
		staying := layer.entries[:0]
		for _, entry := range layer.entries {
			at := path.Join(dir, entry.Name)
			if entry.Dir != nil {
				moved = append(moved, r.askHook(w, entry.Dir, at)...)
				staying = append(staying, entry)
				continue
			}
			to, isWanted := r.place(w, &entry.File, at)
			if isWanted && to == at {
				staying = append(staying, entry)
			} else if isWanted {
				moved = append(moved, r.nest(to, entry))
			}
		}
		layer.entries = staying
	}
	return moved
}

// place returns where the hook wants a file, unless it is to be left out.
func (r *Root) place(w *work.Worker, file *File, at string) (string, bool) {
	info, err := w.Source.Stat(file.Where())
	if err != nil {
		file.Fail(err)
		return "", false
	}
	p := Placement{Source: r.Index, SourcePath: file.SourcePath(), Type: info.Type, Size: info.Size, SourceMode: info.Perm, Path: at}
	err = r.tree.EachFile(&p)
	if err == nil && p.Skip {
		if r.tree.OnOmit != nil {
			r.tree.OnOmit(Omission{Target: at, Label: file.Label(), Reason: "the EachFile hook"})
		}
		return "", false
	}
	if err == nil && p.Path != at {
		p.Path, err = cleanFilePath(p.Path)
	}
	if err != nil {
		r.tree.Log.Refuse(file.refusal("place", err, ""))
		return "", false
	}
	r.noteSelected()
	if p.Mode != 0 || p.Transform != nil {
		added := transform.Recipe{Perm: p.Mode.Perm(), Hook: transform.NewHook(p.Transform)}
		file.origin = file.withRecipe(new(file.recipe.With(added)))
	}
	return p.Path, true
}

// newName returns the slash-separated path under which a file lands in its directory.
func (s *Source) newName(rules []transform.Rename, name string) (string, error) {
	if s.Name != "" {
		return s.Name, nil
	}
	renamed, err := transform.NewName(rules, name)
	if err != nil || renamed == name {
		return renamed, err
	}
	return cleanFilePath(renamed)
}
