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

// Top starts a new reading of the tree, a directory at a time. If there is an EachFile
// hook, it first shows that every file.
func (t *Tree) Top(w *work.Worker) *Dir {
	layers := make([]*layer, len(t.Roots))
	w.Each(len(layers), func(w *work.Worker, i int) { layers[i] = t.Roots[i].top(w) })
	return &Dir{layers: chain(layers...), at: fsys.RootRef(nil, ""), scope: t.Scope}
}

// top returns the source's layers at the root of the tree, or nil if it lands outside the scope.
func (r *Root) top(w *work.Worker) *layer {
	if r.tree.EachFile != nil { // The hook may move any file into the scope.
		top := r.underInto(r.landing(nil))
		moved := r.askHook(w, &Dir{layers: top}, "")
		return chain(top, r.layerOf(moved...))
	}
	scope := r.tree.Scope
	if first, _, _ := strings.Cut(r.Into, "/"); first != "" && !scope.Has(first) {
		return nil
	}
	return r.underInto(r.landing(scope.Below(r.Into)))
}

// underInto returns the layer at the root of the tree that leads to where the source lands.
func (r *Root) underInto(landing *layer) *layer {
	if r.Into == "" {
		return landing
	}
	return r.layerOf(r.nest(r.Into, dirEntry("", landing)))
}

// landing returns a layer for the directory that the source lands in. It reads nothing yet.
func (r *Root) landing(scope pathtree.Scope) *layer {
	return &layer{filters: Filters{root: r}, scope: scope, isLanding: true}
}

// landingLayers returns the source's directories whose entries land in Into.
func (r *Root) landingLayers(w *work.Worker, scope pathtree.Scope) []*layer {
	strips := []int{r.Strip}
	if r.dotted != nil {
		strips = r.dotted.Strips()
	}
	var layers []*layer
	for _, strip := range strips {
		top := &layer{filters: r.Filters, strip: strip}
		layers = append(layers, top.stripped(w)...)
	}
	isLoneFile := r.File != "" && r.Strip == 0
	if r.Flatten || isLoneFile {
		var files []Entry
		for _, l := range layers {
			files = l.appendFiles(w, files)
		}
		return []*layer{r.layerOf(r.renameAll(files)...)}
	}
	for _, l := range layers {
		// The directory that a source lands in is not one of the source's own.
		l.isGiven = false
		l.ownsPerm = false
		l.scope = scope
	}
	return layers
}

// layerOf returns a layer that is no directory of the source.
func (r *Root) layerOf(entries ...Entry) *layer {
	return &layer{filters: Filters{root: r}, isLoaded: true, entries: entries}
}

// nest gives e the last name of a slash-separated path, and returns the entry for the first.
func (r *Root) nest(at string, e Entry) Entry {
	names := pathtree.Split(at)
	last := len(names) - 1
	e.Name = names[last]
	for _, name := range slices.Backward(names[:last]) {
		e = dirEntry(name, r.layerOf(e))
	}
	return e
}

// stripped returns the directories that lie l.strip levels below l, still unread.
func (l *layer) stripped(w *work.Worker) []*layer {
	level := []*layer{l}
	for depth := 0; depth < l.strip && len(level) > 0; depth++ {
		var below []*layer
		for _, parent := range level {
			for _, entry := range parent.scan(w) {
				if entry.Dir != nil {
					below = append(below, entry.Dir.layers)
				}
			}
		}
		level = below
	}
	return level
}

// appendFiles appends the files below l at any depth, in path order.
func (l *layer) appendFiles(w *work.Worker, files []Entry) []Entry {
	for _, entry := range l.scan(w) {
		if entry.isFile() {
			files = append(files, entry)
		} else if w.Err() == nil {
			files = entry.Dir.layers.appendFiles(w, files)
		}
	}
	return files
}

// renameAll gives the files among some entries their new names, in place. One that cannot
// be renamed is refused.
func (r *Root) renameAll(entries []Entry) []Entry {
	if !r.renamesFiles() {
		return entries
	}
	renamed := entries[:0]
	for _, entry := range entries {
		if entry.isFile() {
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

// askHook shows EachFile every file below d, which lands at dir. It takes out
// those that are skipped or moved, and returns the moved ones, from the root.
func (r *Root) askHook(w *work.Worker, d *Dir, dir string) (moved []Entry) {
	for l := range d.loaded(w) {
		staying := l.entries[:0]
		for _, entry := range l.entries {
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
		l.entries = staying
	}
	return moved
}

// place returns where the hook wants a file, and whether it wants it at all. It adds the
// mode and the function that the hook gives to the file's recipe.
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
