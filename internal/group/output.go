package group

import (
	"context"
	"path"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/source"
)

// output is what a task would put into its destination.
type output struct {
	// leaves holds the files, links and empty directories, and paths the same as a tree.
	// An archive is one file, at the path "".
	leaves map[string]fsys.Type
	paths  pathtree.Tree
	// unknown lists the subdirectories in which missing sources would land.
	unknown []string
	// complete says that every source was there, and could be read.
	complete bool
	followed []followedLink
}

// followedLink is a link that a required source follows.
type followedLink struct {
	// dir is the real path of the directory that holds the link.
	dir    string
	target *fsys.Location
}

// output returns the task's output. It is read again whenever the task's version
// has risen, so it lacks nothing that the task has put or found in its destination.
func (d *destination) output(ctx context.Context) *output {
	d.mu.Lock()
	defer d.mu.Unlock()
	version := d.version.Load()
	if d.lastOutput == nil || d.lastVersion != version {
		d.lastOutput, d.lastVersion = d.readOutput(ctx), version
	}
	return d.lastOutput
}

// readOutput finds the output as far as it can. The job's own run will report what is wrong.
func (t *Task) readOutput(ctx context.Context) *output {
	if !t.packs() {
		return t.readWanted(ctx)
	}
	archive := &output{leaves: map[string]fsys.Type{"": fsys.File}, complete: true}
	if slices.ContainsFunc(t.Job.Sources.Sources, followsLinks) {
		archive.followed = t.readWanted(ctx).followed
	}
	return archive
}

// readWanted walks the wanted tree of those sources that are there.
func (t *Task) readWanted(ctx context.Context) *output {
	j := t.Job
	o := &output{leaves: map[string]fsys.Type{}, paths: pathtree.Tree{}}
	dest := locateTarget(j.FS, t.into())
	if dest == nil {
		return o
	}
	config := j.Sources
	config.Sources = nil
	for _, from := range j.Sources.Sources {
		if at, _ := from.Locate(); at == nil && !from.Optional {
			o.unknown = append(o.unknown, from.Into)
		} else {
			config.Sources = append(config.Sources, from)
		}
	}
	inputs := source.Inputs{Dest: dest, OnFollow: o.noteFollowed}
	if t.packs() {
		inputs.Dest, inputs.Archive = nil, dest
	}
	tree, err := j.Open(ctx, &config, inputs)
	if err != nil {
		return o
	}
	defer tree.Close()
	// One worker, since this may run within another task's walk, and noteFollowed takes no lock.
	err = tree.Walk(ctx, source.WalkOptions{Jobs: 1}, o.add)
	o.complete = err == nil && o.unknown == nil
	return o
}

// add takes an entry for a leaf until something in it is added.
func (o *output) add(item *source.Item) error {
	delete(o.leaves, path.Dir(item.Path))
	o.leaves[item.Path] = item.Type
	o.paths.Add(item.Path)
	return nil
}

func (o *output) noteFollowed(dir *fsys.DirRef, _ string, target *fsys.Location) {
	o.followed = append(o.followed, followedLink{dir: dir.RealPath(""), target: target})
}

// countGiven returns how many of the first names of a path the output has too.
func (o *output) countGiven(names []string) int {
	tree := o.paths
	for i, name := range names {
		tree = tree[name]
		if tree == nil {
			return i
		}
	}
	return len(names)
}
