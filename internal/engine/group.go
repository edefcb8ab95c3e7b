package engine

import (
	"sync"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
)

// Group is the tasks of one file, none of which may delete what another makes or
// needs. That is checked twice: from the rules alone before anything runs
// (overlap.go), and for each entry that a run is about to delete (guard.go).
type Group struct {
	// FS is what the members' jobs are compiled on, so that their locations compare.
	FS      fsys.Writable
	members []*Member

	// deleting is held for reading from a pass's last question about an entry until
	// it has deleted that. An answer cannot go out of date meanwhile.
	deleting sync.RWMutex

	mu sync.Mutex
	// cached is nil until a survey is needed.
	cached *survey
}

// Member is a task in a group.
type Member struct {
	Name string
	// Provisional says that earlier tasks have yet to change this one's sources.
	// Its dry run then leaves what others need, where it would otherwise be refused.
	Provisional bool
	Command     CommandLink

	group *Group
	// job describes the task to the others, and is never run.
	job *Job

	// version rises whenever the task may come to rely on more of its destination.
	version atomic.Int64
	// sharesDest says that another task's destination overlaps this one's.
	sharesDest atomic.Bool
	// copied holds, as keys, the paths that a watcher has copied into a shared destination.
	copied sync.Map
}

// CommandLink is what a task's watcher tells of its command.
type CommandLink struct {
	// Owed says that the command has not run to its end since the destination changed.
	// A watcher reads it when it starts, and sets it when it ends.
	Owed bool
	// OnIdle, unless nil, is called whenever no full pass or command is running or due.
	// isDone says that the command is not owed, and did not fail when it last ran.
	OnIdle func(isDone bool)
}

// Add makes a job, which must be on the group's FS, a member.
func (g *Group) Add(name string, job *Job) *Member {
	job.Name = name
	member := &Member{Name: name, group: g, job: job}
	g.members = append(g.members, member)
	return member
}

// Forget drops what is known about paths and outputs, after something may have changed them.
func (g *Group) Forget() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cached = nil
}

func (g *Group) survey() *survey {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cached == nil {
		g.cached = newSurvey(g.members)
	}
	return g.cached
}

// Feed is a source or an ignore file that overlaps the destination of another task.
type Feed struct {
	Path  string
	Maker *Member
}

// Feeds returns what the task reads from the destinations of others.
func (m *Member) Feeds() []Feed { return m.group.survey().sites[m].feeds }

// Affects reports whether running the task can change what another reads, or where it writes.
func (m *Member) Affects() bool { return m.group.survey().sites[m].affectsOthers }

// Makes reports whether a path, or a link on the way to it, overlaps the task's destination.
func (m *Member) Makes(path string) bool {
	dest := m.group.survey().sites[m].dest
	if dest == nil {
		return false
	}
	for _, link := range fsys.LinksOn(m.job.FS, path) {
		if isWithin(link, dest) {
			return true
		}
	}
	at := locateTarget(m.job.FS, path)
	return at != nil && (isWithin(at, dest) || isWithin(dest, at))
}

// outdateOutput makes the other tasks read this one's output again before they next delete.
func (m *Member) outdateOutput() {
	if m.sharesDest.Load() {
		m.group.deleting.Lock()
		defer m.group.deleting.Unlock()
	}
	m.version.Add(1)
}

// noteCopies tells the other tasks that a plan is about to be applied. The member may be nil.
func (m *Member) noteCopies(p *plan.Plan, isWatched bool) {
	// A file that is right but for its time may be new in the sources too.
	const copies = plan.Create | plan.Update | plan.Metadata
	if m == nil || p.Root.Below&copies == 0 {
		return
	}
	m.outdateOutput()
	if !isWatched || !m.sharesDest.Load() {
		return
	}
	for dir, node := range p.All() {
		if node.Op&copies != 0 && node.Type != fsys.Directory {
			m.copied.Store(dir.Ref.PathOf(node.Name), struct{}{})
		}
	}
}
