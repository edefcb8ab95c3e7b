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

// survey is where the tasks of a group read and write, at one moment. It locates
// each path once, and reads a task's output only when that is asked for.
type survey struct {
	sites map[*Task]*site
	dests placeIndex[*site]
	// followers are the tasks that follow links in their sources.
	followers    []*site
	findFollowed sync.Once

	// steps holds the steps of every path that was located, and links what they were then.
	steps steps
	links map[pathOn]string
	// mayBeOutdated says that a task has since changed what could move a path.
	mayBeOutdated bool
	// generation rises when a task has changed what another reads.
	generation int
}

// survey returns one that is good enough to order and check the tasks by. It is kept
// from task to task, since making one costs as much as there are tasks.
func (g *Group) survey() *survey {
	if g.cached == nil {
		g.cached = newSurvey(g.tasks)
		g.cached.links = g.cached.steps.readLinks()
	}
	return g.cached
}

// freshSurvey returns one that is good enough to delete by.
func (g *Group) freshSurvey() *survey {
	s := g.survey()
	if s.mayBeOutdated && (len(s.followers) > 0 || !maps.Equal(s.links, s.steps.readLinks())) {
		g.cached = nil
	}
	s.mayBeOutdated = false
	return g.survey()
}

// noteChanged is told of a task that has changed its destination, or run its command.
func (g *Group) noteChanged(t *Task) {
	s := g.cached
	if s == nil {
		return
	}
	affectsOthers := s.sites[t].affectsOthers || len(s.followers) > 0
	if affectsOthers {
		s.generation++
	}
	if affectsOthers || t.hasCommand() {
		s.mayBeOutdated = true
		for _, other := range g.tasks {
			other.version.Add(1)
		}
	}
}

func newSurvey(tasks []*Task) *survey {
	s := &survey{sites: map[*Task]*site{}, dests: placeIndex[*site]{}, steps: steps{}, generation: 1}
	var sites []*site
	for _, task := range tasks {
		at := &site{Task: task, required: map[string]requirement{}, protected: pathtree.Tree{}}
		at.toDest = s.findRoute(task.Job.FS, task.into())
		at.dest = at.toDest.end
		s.dests.add(at.dest, at)
		s.sites[task] = at
		sites = append(sites, at)
	}
	inputs := placeIndex[input]{}
	for _, at := range sites {
		s.addDest(at)
		s.addOwnFiles(at)
		s.addSources(at, inputs)
		if slices.ContainsFunc(at.Job.Sources.Sources, followsLinks) && at.dest != nil {
			s.followers = append(s.followers, at)
		}
	}
	for _, at := range sites {
		for in, below := range inputs.holding(at.dest) { // The sources that it lies in.
			if in.reader != at && below != "" {
				at.feed(in)
				at.requireListed(in, in.from.Files.Below(below), below, "")
			}
		}
	}
	return s
}

// othersHolding calls found for each other task whose destination is or holds a location, which may be nil.
func (s *survey) othersHolding(at *fsys.Location, self *site, found func(other *site, below string)) {
	for other, below := range s.dests.holding(at) {
		if other != self {
			found(other, below)
		}
	}
}

func (s *survey) findRoute(on fsys.Filesystem, path string) route {
	found := findRoute(on, path)
	s.steps.add(on, path)
	for _, at := range found.stops() {
		s.steps.add(on, at.Path)
	}
	return found
}

func (s *survey) addDest(ours *site) {
	s.othersHolding(ours.dest, ours, func(outer *site, below string) {
		outer.addNeighbour(neighbour{site: ours, theirsInOurs: below})
		if below != "" { // Otherwise the outer one meets us in its own turn.
			ours.addNeighbour(neighbour{site: outer, oursInTheirs: below})
			outer.affectsOthers = true
		}
	})
	for _, link := range ours.toDest.links {
		s.othersHolding(link, ours, func(holder *site, below string) {
			holder.affectsOthers = true
			holder.require(below, requirement{ours.Task, link.Path, "a link to the destination", true})
		})
	}
}

func (s *survey) addOwnFiles(ours *site) {
	j := ours.Job
	for _, given := range slices.Concat([]string{j.BackupDir}, j.Sources.IgnoreFiles) {
		if given == "" {
			continue
		}
		path := j.Path(given)
		for _, at := range s.findRoute(j.FS, path).stops() {
			s.othersHolding(at, ours, func(holder *site, below string) {
				if below != "" {
					holder.protected.Cover(below)
				}
				if given != j.BackupDir {
					holder.feed(input{reader: ours, label: path})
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
func (s *survey) addSources(ours *site, inputs placeIndex[input]) {
	for _, from := range ours.Job.Sources.Sources {
		if from.FS != ours.Job.FS {
			continue
		}
		in := input{reader: ours, label: from.Label, from: from}
		way := s.findRoute(from.FS, from.Path)
		inputs.add(way.end, in)
		for _, at := range way.stops() {
			s.othersHolding(at, ours, func(holder *site, below string) {
				holder.feed(in)
				switch {
				case from.Optional:
				case at != way.end:
					holder.require(below, requirement{ours.Task, at.Path, "a link to a source", true})
				default:
					holder.requireListed(in, from.Files, "", below)
					holder.require(below, requirement{ours.Task, from.Label, roleSource, false})
				}
			})
		}
	}
}

func followsLinks(from *source.Source) bool { return from.Symlinks == option.SymlinksFollow }

// withFollowed notes the entries that followed links lead to. That takes a walk of
// the sources, so it is left until some task has something to delete.
func (s *survey) withFollowed(ctx context.Context) *survey {
	s.findFollowed.Do(func() {
		for _, follower := range s.followers {
			for _, link := range follower.output(ctx).followed {
				s.othersHolding(link.target, follower, func(holder *site, below string) {
					dir := locateTarget(link.target.FS, link.dir)
					if dir == nil || isWithin(dir, holder.dest) {
						return // The holder may be about to delete the link too.
					}
					holder.require(below, requirement{follower.Task, link.target.Path, "the target of a link in a source", false})
				})
			}
		}
	})
	return s
}

// site is a task's destination, and the stake that other tasks have in it.
type site struct {
	*Task
	// dest is nil if it cannot be reached, which the task's own run will say.
	dest       *fsys.Location
	toDest     route
	neighbours []neighbour
	// required holds, by path, the entries without which another task cannot run.
	required map[string]requirement
	// requiredPaths has its keys in the order of the tasks.
	requiredPaths []string
	// protected holds the backup directories and ignore files of others.
	protected pathtree.Tree
	// backupsOf, unless nil, is a task whose backup directory is the destination itself.
	backupsOf *Task

	// feeds is what the task reads from the destinations of others.
	feeds []feed
	// affectsOthers says that running the task can change what another reads, or where it writes.
	affectsOthers bool
	// passedAt is the survey's generation at which the task last passed the whole check.
	passedAt int

	mu sync.Mutex
	// lastOutput was read at lastVersion of the task.
	lastOutput  *output
	lastVersion int64
}

func (s *site) isShared() bool {
	return len(s.neighbours) > 0 || len(s.required) > 0 || s.backupsOf != nil
}

// feed is a source or an ignore file that overlaps the destination of another task.
type feed struct {
	path  string
	maker *Task
}

// neighbour is a task whose destination overlaps ours. At least one of the paths is empty.
type neighbour struct {
	*site
	theirsInOurs, oursInTheirs string
}

func (n neighbour) toOurs(theirs string) (string, bool) {
	return pathtree.Cut(path.Join(n.theirsInOurs, theirs), n.oursInTheirs)
}

func (n neighbour) toTheirs(ours string) (string, bool) {
	return pathtree.Cut(path.Join(n.oursInTheirs, ours), n.theirsInOurs)
}

// requirement is a source that is not optional, a file on a source's list, a link on
// the way to a source or a destination, or the target of a link that is followed.
type requirement struct {
	by *Task
	// label is the path as messages give it, and role what it is to the task.
	label, role string
	isLink      bool
}

const roleSource = "a source"

// input is a source, or without one an ignore file.
type input struct {
	reader *site
	label  string
	from   *source.Source
}

func (s *site) addNeighbour(n neighbour) {
	s.neighbours = append(s.neighbours, n)
	s.sharesDest.Store(true)
}

func (s *site) feed(in input) {
	s.affectsOthers = true
	in.reader.feeds = append(in.reader.feeds, feed{path: in.label, maker: s.Task})
}

// require passes over the destination itself, which is never deleted.
func (s *site) require(path string, r requirement) {
	_, isKnown := s.required[path]
	if path != "" && !isKnown {
		s.required[path] = r
		s.requiredPaths = append(s.requiredPaths, path)
	}
}

// requireListed requires the files that a source lists below one directory, given
// by its paths in the source and in the destination.
func (s *site) requireListed(in input, listed pathtree.Tree, inSource, inDest string) {
	if in.from.Optional || in.from.Unpack {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		below := listed[name]
		sourcePath, destPath := path.Join(inSource, name), path.Join(inDest, name)
		if len(below) > 0 {
			s.requireListed(in, below, sourcePath, destPath)
			continue
		}
		s.require(destPath, requirement{in.reader.Task, filepath.Join(in.label, sourcePath), roleSource, false})
	}
}

// protects reports whether a path is, or lies in, a backup directory or an ignore file of another task.
func (s *site) protects(path string) bool {
	tree := s.protected
	for name := range strings.SplitSeq(path, "/") {
		if tree.Ends(name) {
			return true
		}
		tree = tree[name]
	}
	return false
}
