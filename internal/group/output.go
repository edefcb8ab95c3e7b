package group

import (
	"context"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// output is what a task would put into its destination.
type output struct {
	// leaves holds the files, links and empty directories, and paths the same as a tree.
	leaves map[string]fsys.Type
	paths  pathtree.Tree
	// unknown lists the subdirectories in which missing sources would land.
	unknown []string
	// complete says that every source was there, and could be read.
	complete bool
	followed []followedLink
}

type followedLink struct {
	// dir is the real path of the directory that holds the link.
	dir    string
	target *fsys.Location
}

// output returns the task's output. It is read again whenever the task's version
// has risen, so it lacks nothing that the task has put or found in its destination.
func (s *site) output(ctx context.Context) *output {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := s.version.Load()
	if s.lastOutput == nil || s.lastVersion != version {
		s.lastOutput, s.lastVersion = s.readOutput(ctx), version
	}
	return s.lastOutput
}

// readOutput lists the output as far as it can. The job's own run will report what is wrong.
func (t *Task) readOutput(ctx context.Context) *output {
	j := t.Job
	o := &output{leaves: map[string]fsys.Type{}, paths: pathtree.Tree{}}
	dest := locateTarget(j.FS, t.into())
	if dest == nil {
		return o
	}
	config := j.Sources
	config.Sources = nil
	for _, from := range j.Sources.Sources {
		at, _ := from.Locate()
		if at == nil && !from.Optional {
			o.unknown = append(o.unknown, from.Into)
			continue
		}
		config.Sources = append(config.Sources, from)
	}
	inputs := source.Inputs{Dest: dest, Log: &report.Log{}}
	inputs.OnFollow = func(dir *fsys.DirRef, _ string, target *fsys.Location) { // There is one worker.
		o.followed = append(o.followed, followedLink{dir: dir.RealPath(""), target: target})
	}
	tree, err := j.Open(ctx, &config, inputs)
	if err != nil {
		return o
	}
	defer tree.Close()
	work.Run(ctx, 1, func(w *work.Worker) { o.walk(w, tree.Top(w), fsys.RootRef(dest, "")) })
	o.complete = o.unknown == nil && !tree.Log.Failed() && ctx.Err() == nil
	return o
}

func (o *output) walk(w *work.Worker, dir *source.Dir, at *fsys.DirRef) (isEmpty bool) {
	isEmpty = true
	for _, entry := range dir.Read(w, at) {
		isLeaf := true
		if entry.Dir != nil {
			if !entry.Dir.Given(w) {
				continue
			}
			isLeaf = o.walk(w, entry.Dir, at.Child(entry.Name))
		}
		isEmpty = false
		if isLeaf {
			path := at.PathOf(entry.Name)
			o.leaves[path] = entry.Type
			o.paths.Add(path)
		}
	}
	return isEmpty
}

func (o *output) countShared(names []string) int {
	tree := o.paths
	for i, name := range names {
		tree = tree[name]
		if tree == nil {
			return i
		}
	}
	return len(names)
}
