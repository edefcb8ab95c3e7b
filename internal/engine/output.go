package engine

import (
	"context"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// output is what a sync would put into its destination.
type output struct {
	*Job
	dest  *fsys.Location // nil if it cannot be reached, which the sync itself will say
	paths pathtree.Tree
	// complete says that every source was there, and could be read.
	complete bool
	// leaves are the files, links and empty directories. One of type Missing is a
	// directory whose contents are not known yet.
	leaves []leaf
	// rules is nil until readRules has found them.
	rules *plan.KeepRules
}

type leaf struct {
	path      string
	entryType fsys.Type
}

func newOutput(j *Job) *output {
	dest, _ := fsys.Locate(j.FS, j.into())
	return &output{Job: j, dest: dest, paths: pathtree.Tree{}}
}

// read lists the output as far as it can. The sync itself will report what is wrong.
func (o *output) read(ctx context.Context) {
	for _, from := range o.Sources.Sources {
		if at, _ := from.Locate(); at == nil && !from.Optional {
			from.Optional = true
			o.leaves = append(o.leaves, leaf{path: from.Into})
		}
	}
	allPresent := len(o.leaves) == 0
	tree, err := o.openSources(ctx, source.Inputs{Dest: o.dest, Log: o.newLog()})
	if err != nil {
		return
	}
	defer tree.Close()
	work.Run(ctx, 1, func(w *work.Worker) { o.walk(w, tree.Top(w), fsys.RootRef(o.dest, "")) })
	o.complete = allPresent && !tree.Log.Failed()
}

// readRules finds all that deletes needs: the output, and what stays beside it.
func (o *output) readRules(ctx context.Context) error {
	if o.rules != nil {
		return nil
	}
	o.read(ctx)
	keeping, err := o.keepRules(o.dest, o.locateCache(o.dest))
	if err == nil {
		o.rules = &keeping
	}
	return err
}

func (o *output) walk(w *work.Worker, dir *source.Dir, place *fsys.DirRef) (isEmpty bool) {
	isEmpty = true
	for _, entry := range dir.Read(w, place) {
		if entry.Dir != nil && !entry.Dir.Given(w) {
			continue
		}
		isEmpty = false
		if entry.Dir == nil || o.walk(w, entry.Dir, place.Child(entry.Name)) {
			o.paths.Add(place.PathOf(entry.Name))
			o.leaves = append(o.leaves, leaf{path: place.PathOf(entry.Name), entryType: entry.Type})
		}
	}
	return isEmpty
}

// givenPart returns how many of a path's first names the output has too.
func (o *output) givenPart(names []string) int {
	tree := o.paths
	for i, name := range names {
		if tree = tree[name]; tree == nil {
			return i
		}
	}
	return len(names)
}

// deletes reports whether the sync would delete an entry of its destination.
func (o *output) deletes(entry leaf) bool {
	names := pathtree.Split(entry.path)
	given := o.givenPart(names)
	if entry.entryType == fsys.Missing && len(names) > 0 {
		names = append(names, "")
	}
	return given < len(names) && !o.rules.WouldKeep(nil, nil, names, entry.entryType, given)
}

// preservePattern covers the stale top of an entry's path, but no more than the
// other sync's destination or source.
func (o *output) preservePattern(entry leaf, theirRoot string) string {
	names := pathtree.Split(entry.path)
	top := names[:min(len(names), max(o.givenPart(names)+1, len(pathtree.Split(theirRoot))))]
	pattern := glob.Quote(strings.Join(top, "/"))
	if len(top) < len(names) || entry.entryType == fsys.Directory || entry.entryType == fsys.Missing {
		return pattern + "/**"
	}
	return pattern
}
