package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// This file walks a run's history beside the destination as it is now.

// planner works on one goroutine, since an undo's plan is no larger than the run's.
type planner struct {
	*Undo
	w       *work.Worker
	history *trash.History
	// saved has the refs in the folder's files.
	saved trash.Refs
	// live has the directories that liveDir has described.
	live map[*trash.Entry]*plan.Dir
	// removesNothing leaves what the run created.
	removesNothing bool
	// lacksFiles says that something which the run removed cannot be put back as it was.
	lacksFiles bool

	// removals describes the files and links that the plan deletes or overwrites.
	removals map[place]*fsys.Info
	// dirs has the directory of the plan for each of the history's.
	dirs map[*trash.Entry]*plan.Dir
}

type place struct {
	dir  *plan.Dir
	name string
}

func newPlanner(w *work.Worker, options Options, history *trash.History, files *fsys.DirRef) *planner {
	made := plan.New(options.Root, options.Label)
	return &planner{
		Undo: &Undo{Options: options, Plan: made}, w: w, history: history,
		saved: history.NewRefs(files), live: map[*trash.Entry]*plan.Dir{},
		removals: map[place]*fsys.Info{}, dirs: map[*trash.Entry]*plan.Dir{},
	}
}

func (p *planner) planRoot() {
	root, entry := p.Plan.Root, p.history.Root
	p.planEntries(root, entry)
	if !root.IsNew() {
		p.Plan.Top.Op = p.restoreDirMode(root, entry)
		return
	}
	if root.Below != 0 {
		p.Plan.Top.Op = plan.Create
		setAccess(root, entry.Access)
	}
}

// planEntries plans a directory's entries, and reports whether it will then be empty.
func (p *planner) planEntries(dir *plan.Dir, entry *trash.Entry) (isEmptied bool) {
	p.dirs[entry] = dir
	var found []fsys.Entry
	if !dir.IsNew() {
		var err error
		if found, err = p.w.Dest.List(dir.Ref); err != nil {
			p.Log.Fail("read", dir.Ref.Label(""), err)
			return false
		}
	}
	for _, child := range entry.Children() {
		if p.w.Err() == nil {
			dir.Add(p.planEntry(dir, child))
		}
	}
	for _, leftover := range found {
		if fsys.IsTempName(leftover.Name) && !plan.IsInUse(dir, leftover.Name) {
			dir.Add(p.removeAll(dir, leftover.Name, plan.Sweep))
		}
	}
	slices.SortFunc(dir.Nodes, func(a, b plan.Node) int { return strings.Compare(a.Name, b.Name) })
	staying := func(node plan.Node) bool { return node.Op&(plan.Delete|plan.Sweep) == 0 }
	return len(dir.Nodes) == len(found) && !slices.ContainsFunc(dir.Nodes, staying)
}

func (p *planner) planEntry(dir *plan.Dir, entry *trash.Entry) plan.Node {
	now, isKnown := p.look(dir, entry.Name)
	var node plan.Node
	switch {
	case !isKnown || entry.IsBack:
	case entry.Was == fsys.Directory:
		node = p.restoreDir(dir, entry, &now)
	case entry.IsRemoved || p.isSavedUnlisted(entry):
		node = p.restoreFile(dir, entry, &now)
	case entry.Was == fsys.Missing:
		node = p.removeCreated(dir, entry, &now)
	case entry.NewMode != nil:
		node = p.restoreFileMode(dir, entry, &now)
	}
	return node
}

// look describes an entry of the destination, with the type Missing if there is none.
func (p *planner) look(dir *plan.Dir, name string) (now fsys.Info, isKnown bool) {
	if dir.IsNew() {
		return fsys.Info{}, true
	}
	now, err := p.w.Dest.Stat(dir.Ref, name)
	if errors.Is(err, fs.ErrNotExist) {
		return fsys.Info{}, true
	}
	if err != nil {
		p.Log.Fail("read", dir.Ref.Label(name), err)
	}
	return now, err == nil
}

// formerName returns the name under which an entry comes back. If the run only spelt it
// otherwise, on a volume that folds case, it also returns the present spelling.
func formerName(entry *trash.Entry, now *fsys.Info) (name, presentName string) {
	if entry.OldName == "" || now.Type == fsys.Missing {
		return cmp.Or(entry.OldName, entry.Name), ""
	}
	return entry.OldName, entry.Name
}

// restoreDir plans a path that was a directory before the run.
func (p *planner) restoreDir(parent *plan.Dir, entry *trash.Entry, now *fsys.Info) plan.Node {
	name, presentName := formerName(entry, now)
	node := plan.Node{Name: name, Type: fsys.Directory}
	if now.Type == fsys.Directory {
		node.Dir = parent.Subdir(p.w, name, now)
		p.planEntries(node.Dir, entry)
		node.Op = p.restoreDirMode(node.Dir, entry)
		if presentName != "" {
			node.Op, node.Detail = plan.Update, &plan.Detail{OldName: presentName}
		}
		return node
	}
	node.Op, node.Dir = plan.Create, parent.Subdir(p.w, name, &fsys.Info{})
	setAccess(node.Dir, entry.Access)
	p.planEntries(node.Dir, entry)
	isInTheWay := now.Type != fsys.Missing
	isWantedEmpty := entry.IsRemoved && (!isInTheWay || !p.removesNothing)
	if len(node.Dir.Nodes) == 0 && !isWantedEmpty {
		return plan.Node{}
	}
	if isInTheWay {
		return p.blockedBy(parent, entry.Name, node)
	}
	return node
}

func setAccess(dir *plan.Dir, access fsys.Access) {
	dir.Perm, dir.Restores = access.Perm, &access
}

// restoreDirMode returns Metadata if a directory that exists gets other access.
func (p *planner) restoreDirMode(dir *plan.Dir, entry *trash.Entry) plan.Op {
	// A sync or an undo that is cut short may leave a read-only directory open to its owner.
	isLeftUnlocked := dir.OldPerm != entry.Access.Perm && dir.OldPerm == entry.Access.Perm|0o700
	if entry.Was != fsys.Directory || (entry.NewMode == nil && !entry.IsRemoved && !isLeftUnlocked) {
		return 0
	}
	handle, err := p.w.Dest.Enter(dir.Ref)
	if err != nil {
		return 0 // Listing it has failed too.
	}
	now, err := fsys.AccessOf(handle)
	if err != nil {
		p.Log.Fail("read", dir.Ref.Label(""), err)
		return 0
	}
	wanted := now
	wanted.Perm = narrowTo(now.Perm, entry.Access.Perm)
	if entry.NewMode != nil && now.Perm == *entry.NewMode {
		wanted = entry.Access
	}
	if wanted == now || dir.Volume.FixedModes {
		return 0
	}
	setAccess(dir, wanted)
	return plan.Metadata
}

// narrowTo returns what becomes of a mode that has changed since the run. It gains nothing.
func narrowTo(now, was fs.FileMode) fs.FileMode { return now&was | (now|was)&fs.ModeSticky }

// removeCreated plans a path at which there was nothing before the run.
func (p *planner) removeCreated(parent *plan.Dir, entry *trash.Entry, now *fsys.Info) plan.Node {
	node := plan.Node{Name: entry.Name, Type: now.Type}
	var isUnchanged bool
	switch now.Type {
	case fsys.Missing:
		return plan.Node{}
	case fsys.Directory:
		node.Dir = parent.Subdir(p.w, entry.Name, now)
		isEmptied := p.planEntries(node.Dir, entry)
		isUnchanged = isEmptied && entry.Became == fsys.Directory && !isMountPoint(parent, now)
	default:
		isUnchanged = now.Type == entry.Became && p.isAsWritten(parent, entry, now)
	}
	if !isUnchanged || p.removesNothing {
		p.Plan.Preserved++
		return node
	}
	p.noteRemoval(parent, entry.Name, now)
	node.Op = plan.Delete
	return node
}

func isMountPoint(parent *plan.Dir, dir *fsys.Info) bool {
	return dir.Mount || dir.ID.Device != parent.ID.Device
}

func (p *planner) noteRemoval(dir *plan.Dir, name string, now *fsys.Info) {
	if now.Type == fsys.File || now.Type == fsys.Symlink {
		p.removals[place{dir, name}] = now
	}
}

// blockedBy gives a node the deletion of the entry in its way. It returns the zero Node if that must stay.
func (p *planner) blockedBy(dir *plan.Dir, name string, node plan.Node) plan.Node {
	blocker := p.removeAll(dir, name, plan.Delete)
	if blocker.Op == 0 {
		return plan.Node{}
	}
	if node.Detail == nil {
		node.Detail = &plan.Detail{}
	}
	node.Detail.Blocker = &blocker
	return node
}

var errMustStay = errors.New("it is in the way, but it is a mount point, the cache or the trash")

// removeAll plans the removal of an entry with all that is in it. It returns the zero Node if any of that must stay.
func (p *planner) removeAll(parent *plan.Dir, name string, op plan.Op) plan.Node {
	now, isKnown := p.look(parent, name)
	if !isKnown || now.Type == fsys.Missing {
		return plan.Node{}
	}
	if fsys.IsTempName(name) {
		op = plan.Sweep
	}
	node := plan.Node{Name: name, Type: now.Type, Op: op}
	if now.Type != fsys.Directory {
		p.noteRemoval(parent, name, &now)
		return node
	}
	if isMountPoint(parent, &now) || p.isProtected(parent.Ref.PathOf(name)) || parent.Ref.Depth >= fsys.MaxDepth {
		p.leave(parent, name, errMustStay)
		return plan.Node{}
	}
	node.Dir = parent.Subdir(p.w, name, &now)
	entries, err := p.w.Dest.List(node.Dir.Ref)
	if err != nil {
		p.Log.Fail("read", node.Dir.Ref.Label(""), err)
		return plan.Node{}
	}
	for _, entry := range entries {
		inner := p.removeAll(node.Dir, entry.Name, op)
		if inner.Op == 0 {
			return plan.Node{}
		}
		node.Dir.Add(inner)
	}
	return node
}

func (p *planner) isProtected(path string) bool {
	return len(p.Protected) > 0 && len(pathtree.Split(path)) > 0 && p.Protected.Below(path) != nil
}

// leave notes an entry that should go, and stays.
func (p *planner) leave(dir *plan.Dir, name string, cause error) {
	p.problems = append(p.problems, problem{op: "remove", path: dir.Ref.Label(name), cause: cause})
}

// lack notes an entry that cannot be put back as it was. The text says why.
func (p *planner) lack(dir *plan.Dir, name, why string) {
	p.lacksFiles = true
	cause := fmt.Errorf("%s; nothing that the run created is removed", why)
	p.problems = append(p.problems, problem{op: "put back", path: dir.Ref.Label(name), cause: cause})
}

// joinMoves makes a move of each file that comes back from a name which the plan deletes.
func (p *planner) joinMoves() {
	for _, r := range p.returns {
		movedTo := r.entry.MovedTo
		if movedTo == nil || p.dirs[movedTo.Parent] == nil {
			continue
		}
		from := plan.Place{Dir: p.dirs[movedTo.Parent], Node: p.dirs[movedTo.Parent].Find(movedTo.Name)}
		node := r.dir.Find(r.name)
		if node == nil || node.Op != plan.Create || from.Node == nil || from.Node.Op != plan.Delete {
			continue
		}
		node.Moved, from.Node.Moved, p.Plan.HasMoves = true, true, true
		node.Size, node.Detail.MovedFrom = 0, &from
		node.Detail.Dest = *p.removals[place{from.Dir, from.Node.Name}]
		node.Detail.Wanted = plan.WantedMeta{Perm: node.Detail.Dest.Perm, Modified: r.was.Modified}
	}
}
