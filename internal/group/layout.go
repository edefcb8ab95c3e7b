package group

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/source"
)

// layout is where the tasks of a group read and write, at one moment. It locates
// each path once, and reads a task's output only when that is asked for.
type layout struct {
	byTask map[*Task]*destination
	// dests has the same by location.
	dests placeIndex[*destination]
	// followers are the tasks that follow links in their sources.
	followers    []*destination
	findFollowed sync.Once

	// passedNames has the names on every path that was located, and links those that were links then.
	passedNames passedNames
	links       map[pathOn]string
	// mayBeOutdated says that a task has since changed what could move a path.
	mayBeOutdated bool
	// generation rises when a task has changed what another reads.
	generation int
}

// layout returns one that is good enough to order and check the tasks by. It is kept
// from task to task, since making one takes time for each task of the group.
func (g *Group) layout() *layout {
	if g.cached == nil {
		g.cached = newLayout(g.tasks)
		g.cached.links = g.cached.passedNames.readLinks()
	}
	return g.cached
}

// freshLayout returns one that is good enough to delete by.
func (g *Group) freshLayout() *layout {
	l := g.layout()
	if l.mayBeOutdated && (len(l.followers) > 0 || !maps.Equal(l.links, l.passedNames.readLinks())) {
		g.cached = nil
	}
	l.mayBeOutdated = false
	return g.layout()
}

// noteChanged is told of a task that has changed its destination, or run its command.
func (g *Group) noteChanged(t *Task) {
	l := g.cached
	if l == nil {
		return
	}
	affectsOthers := l.byTask[t].affectsOthers || len(l.followers) > 0
	if affectsOthers {
		l.generation++
	}
	if affectsOthers || t.hasCommand() {
		l.mayBeOutdated = true
		for _, other := range g.tasks {
			other.version.Add(1)
		}
	}
}

// newLayout locates the paths of the tasks as they are now. It reads no directory.
func newLayout(tasks []*Task) *layout {
	l := &layout{byTask: map[*Task]*destination{}, dests: placeIndex[*destination]{}, passedNames: passedNames{}, generation: 1}
	var inOrder []*destination
	for _, task := range tasks {
		at := &destination{Task: task, required: map[string]claim{}, protected: pathtree.Tree{}}
		at.toDest = l.findRoute(task.Job.FS, task.into())
		at.dest = at.toDest.end
		l.dests.add(at.dest, at)
		l.byTask[task] = at
		inOrder = append(inOrder, at)
	}
	inputs := placeIndex[input]{}
	for _, at := range inOrder {
		l.addDest(at)
		l.addOwnFiles(at)
		l.addSources(at, inputs)
		if slices.ContainsFunc(at.Job.Sources.Sources, followsLinks) && at.dest != nil {
			l.followers = append(l.followers, at)
		}
	}
	for _, at := range inOrder {
		for in, below := range inputs.holding(at.dest) { // The sources that it lies in.
			if in.reader != at && below != "" {
				at.addReader(in)
				at.requireListed(in, in.from.Files.Below(below), below, "")
			}
		}
	}
	return l
}

// othersHolding calls found for each other task whose destination is or holds a location, which may be nil.
func (l *layout) othersHolding(at *fsys.Location, self *destination, found func(other *destination, below string)) {
	for other, below := range l.dests.holding(at) {
		if other != self {
			found(other, below)
		}
	}
}

// findRoute locates a path, and notes the names on the way for freshLayout.
func (l *layout) findRoute(on fsys.Filesystem, path string) route {
	found := findRoute(on, path)
	l.passedNames.add(on, path)
	for _, at := range found.stops() {
		l.passedNames.add(on, at.Path)
	}
	return found
}

// addDest notes the destinations that hold ours, or a link on the way to it.
func (l *layout) addDest(ours *destination) {
	l.othersHolding(ours.dest, ours, func(outer *destination, below string) {
		outer.addOverlap(overlap{destination: ours, theirsInOurs: below})
		if below != "" { // Otherwise the outer one meets us in its own turn.
			ours.addOverlap(overlap{destination: outer, oursInTheirs: below})
			outer.affectsOthers = true
		}
	})
	for _, link := range ours.toDest.links {
		l.othersHolding(link, ours, func(holder *destination, below string) {
			holder.affectsOthers = true
			holder.require(below, claim{by: ours.Task, role: roleLinkToDest, label: link.Path})
		})
	}
}

// addOwnFiles notes the destinations that hold a task's backup directory or ignore files.
func (l *layout) addOwnFiles(ours *destination) {
	j := ours.Job
	for _, given := range slices.Concat([]string{j.BackupDir}, j.Sources.IgnoreFiles) {
		if given == "" {
			continue
		}
		path := j.Path(given)
		for _, at := range l.findRoute(j.FS, path).stops() {
			l.othersHolding(at, ours, func(holder *destination, below string) {
				if below != "" {
					holder.protected.Cover(below)
				}
				if given != j.BackupDir {
					holder.addReader(input{reader: ours, label: path})
				} else if below == "" {
					holder.backupsOf = ours.Task
				}
			})
		}
	}
}

// addSources notes the sources that lie in other destinations. An optional one is not
// required: it may be output that has become stale, and nothing tells that from a
// source made by hand.
func (l *layout) addSources(ours *destination, inputs placeIndex[input]) {
	for _, from := range ours.Job.Sources.Sources {
		if from.FS != ours.Job.FS {
			continue
		}
		in := input{reader: ours, label: from.Label, from: from}
		way := l.findRoute(from.FS, from.Path)
		inputs.add(way.end, in)
		for _, at := range way.stops() {
			l.othersHolding(at, ours, func(holder *destination, below string) {
				holder.addReader(in)
				switch {
				case from.Optional:
				case at != way.end:
					holder.require(below, claim{by: ours.Task, role: roleLinkToSource, label: at.Path})
				default:
					holder.requireListed(in, from.Files, "", below)
					holder.require(below, claim{by: ours.Task, role: roleSource, label: from.Label})
				}
			})
		}
	}
}

func followsLinks(from *source.Source) bool { return from.Symlinks == option.SymlinksFollow }

// withFollowed notes the entries that followed links lead to. That takes a walk of
// the sources, so it is left until some task has something to delete.
func (l *layout) withFollowed(ctx context.Context) *layout {
	l.findFollowed.Do(func() {
		for _, follower := range l.followers {
			for _, link := range follower.output(ctx).followed {
				l.othersHolding(link.target, follower, func(holder *destination, below string) {
					dir := locateTarget(link.target.FS, link.dir)
					if dir == nil || isWithin(dir, holder.dest) {
						return // The holder may be about to delete the link too.
					}
					holder.require(below, claim{by: follower.Task, role: roleLinkTarget, label: link.target.Path})
				})
			}
		}
	})
	return l
}

// destination is where one task writes, and what other tasks make or need there.
type destination struct {
	*Task
	// dest is a directory or an archive. It is nil if it cannot be reached, which the
	// task's own run will say.
	dest     *fsys.Location
	toDest   route
	overlaps []overlap
	// required holds, by path, the entries without which another task cannot run.
	required map[string]claim
	// requiredPaths has its keys in the order of the tasks.
	requiredPaths []string
	// protected holds the backup directories and ignore files of others.
	protected pathtree.Tree
	// backupsOf, unless nil, is a task whose backup directory is the destination itself.
	backupsOf *Task

	// madeInputs is what the task reads from the destinations of others.
	madeInputs []madeInput
	// affectsOthers says that running the task can change what another reads, or where it writes.
	affectsOthers bool
	// passedAt is the layout's generation at which the task last passed the whole check.
	passedAt int

	mu sync.Mutex
	// lastOutput was read at lastVersion of the task.
	lastOutput  *output
	lastVersion int64
}

// isShared reports whether any other task may have a claim here.
func (d *destination) isShared() bool {
	return len(d.overlaps) > 0 || len(d.required) > 0 || d.backupsOf != nil
}

// madeInput is a source or an ignore file that overlaps the destination of another task.
type madeInput struct {
	path  string
	maker *Task
}

// overlap is another task's destination that is, holds or lies in ours. The paths say
// where one lies in the other, so at least one is empty.
type overlap struct {
	*destination
	theirsInOurs, oursInTheirs string
}

// toOurs turns a path in their destination into one in ours, and reports whether it lies there.
func (o overlap) toOurs(theirs string) (string, bool) {
	return pathtree.Cut(path.Join(o.theirsInOurs, theirs), o.oursInTheirs)
}

// toTheirs is the reverse of toOurs.
func (o overlap) toTheirs(ours string) (string, bool) {
	return pathtree.Cut(path.Join(o.oursInTheirs, ours), o.theirsInOurs)
}

// input is something that a task reads: a source or, if from is nil, an ignore file.
type input struct {
	reader *destination
	label  string
	from   *source.Source
}

func (d *destination) addOverlap(n overlap) {
	d.overlaps = append(d.overlaps, n)
	d.sharesDest.Store(true)
}

// addReader notes that another task reads what this one may write.
func (d *destination) addReader(in input) {
	d.affectsOthers = true
	in.reader.madeInputs = append(in.reader.madeInputs, madeInput{path: in.label, maker: d.Task})
}

// require notes the first claim of another task to an entry that it reads. It passes over
// the destination itself, which is never deleted.
func (d *destination) require(path string, c claim) {
	if _, isKnown := d.required[path]; isKnown || path == "" {
		return
	}
	c.path, c.top = path, path
	d.required[path] = c
	d.requiredPaths = append(d.requiredPaths, path)
}

// requireListed requires the files that a source lists below one directory, given
// by its paths in the source and in the destination.
func (d *destination) requireListed(in input, listed pathtree.Tree, inSource, inDest string) {
	if in.from.Optional || in.from.Unpack {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		below := listed[name]
		sourcePath, destPath := path.Join(inSource, name), path.Join(inDest, name)
		if len(below) > 0 {
			d.requireListed(in, below, sourcePath, destPath)
			continue
		}
		d.require(destPath, claim{by: in.reader.Task, role: roleSource, label: filepath.Join(in.label, sourcePath)})
	}
}

// protects reports whether a path is, or lies in, a backup directory or an ignore file of another task.
func (d *destination) protects(path string) bool {
	tree := d.protected
	for name := range strings.SplitSeq(path, "/") {
		if tree.Ends(name) {
			return true
		}
		tree = tree[name]
	}
	return false
}
