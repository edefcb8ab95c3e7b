// Package undo makes a plan from a run's folder in the trash: the changes that take the
// run back. Package apply carries that out like any other plan.
package undo

import (
	"errors"
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// Options says what to take back, and where.
type Options struct {
	Folder *trash.Folder
	// Root is the directory that the folder mirrors, and Label what messages call it.
	Root  *fsys.Location
	Label string
	// Trash, unless nil, is where the undo saves all that it removes.
	Trash *trash.Trash
	// FollowsUndo says that the run, or a later one, is an undo, which renews the change times of what it puts back.
	FollowsUndo bool
	// Protected holds the paths that must not be removed: the cache and the trash.
	Protected pathtree.Tree
	Record    *record.Session
	Log       *report.Log
}

// Undo is the plan that takes a run back.
type Undo struct {
	Options
	Plan *plan.Plan
	// Saves counts the files and links that the plan would save.
	Saves int

	// returns has the files and links that come back, or get their old mode.
	returns []*returning
	// problems has why the run cannot be wholly taken back. They are kept out of the log
	// until the plan has been applied, since there they would stop its deletions.
	problems []problem
}

// problem is an entry that the undo must leave as it is.
type problem struct {
	op, path string
	cause    error
}

// returning is a file or link that the undo puts back as it was.
type returning struct {
	entry *trash.Entry
	dir   *plan.Dir
	name  string
	// savedIn is its directory in the trash, or nil if it does not come from there.
	savedIn *fsys.DirRef
	// was describes it as it will be.
	was fsys.Info
	// isOwn says that it was an own copy.
	isOwn bool
	// isThere says that it needs no node, since an earlier attempt has brought it back.
	isThere bool
}

// Make plans the undo. It only reads.
func Make(w *work.Worker, options Options) (*Undo, error) {
	history, err := options.Folder.History()
	if err != nil {
		return nil, report.Failure("read", options.Folder.Path, err)
	}
	files, err := options.Folder.Files()
	if err != nil {
		return nil, report.Failure("read", options.Folder.Path, err)
	}
	p := newPlanner(w, options, history, files)
	p.planRoot()
	if p.lacksFiles {
		// What the run made may be all that stands for what is missing.
		lacking := p.problems
		p = newPlanner(w, options, history, files)
		p.removesNothing = true
		p.planRoot()
		if !p.lacksFiles { // It was a passing fault, but this plan is not the whole undo.
			p.problems = append(p.problems, lacking...)
		}
	}
	p.checkAllReturn()
	p.joinMoves()
	p.fitIntoTrash()
	return p.Undo, nil
}

// checkAllReturn keeps the folder from being retired with a file that the plan has no place for.
func (p *planner) checkAllReturn() {
	if len(p.problems) > 0 || p.Log.Failed() {
		return // It stays anyway.
	}
	isReturning := map[*trash.Entry]bool{}
	for _, r := range p.returns {
		isReturning[r.entry] = true
	}
	for entry := range p.history.All() {
		if entry.Saved == nil || entry.IsBack || isReturning[entry] || entry.Was == fsys.Other {
			continue
		}
		cause := errors.New("its directory was not there before the run; it stays in the trash, from where you can copy it")
		p.problems = append(p.problems, problem{op: "put back", path: p.saved.Of(entry.Parent).Label(entry.Name), cause: cause})
	}
}

// IsWhole reports whether the plan, if it succeeds, takes all of the run back.
func (u *Undo) IsWhole() bool { return len(u.problems) == 0 }

// ReportProblems puts into the log what keeps the run from being wholly taken back.
func (u *Undo) ReportProblems() {
	for _, p := range u.problems {
		u.Log.Fail(p.op, p.path, p.cause)
	}
}

// Finish follows the plan's application, under the destination's lock and the folder's.
// isDone says whether a node's change was made, and isComplete that nothing failed.
//
// It retires the folder or else notes there what has come back, so that the next undo goes
// on from there. It then claims the own copies again, which must come last: losing their
// links in the trash renews their change times.
func (u *Undo) Finish(w *work.Worker, isDone func(*plan.Node) bool, isComplete bool) {
	back := u.returned(isDone)
	if !isComplete {
		u.release(w, back)
	} else if err := u.Folder.Remove(); err != nil {
		u.Log.Fail("remove", u.Folder.Path, err)
	}
	w.Each(len(back), func(w *work.Worker, i int) {
		if back[i].isOwn {
			u.claim(w, back[i])
		}
	})
}

func (u *Undo) returned(isDone func(*plan.Node) bool) (back []*returning) {
	for _, r := range u.returns {
		if node := r.dir.Find(r.name); r.isThere || (node != nil && isDone(node)) {
			back = append(back, r)
		}
	}
	return back
}

// release lets go of what has come back from a folder that stays.
func (u *Undo) release(w *work.Worker, back []*returning) {
	var entries []*trash.Entry
	for _, r := range back {
		if r.entry.IsRemoved {
			entries = append(entries, r.entry)
		}
	}
	if u.Folder.NoteBack(entries) != nil {
		return // The next undo finds that the files are the same.
	}
	for _, r := range back {
		// A link would tie the trash to a live file. A copy stays, in case a flush has failed.
		now, err := w.Dest.Stat(r.dir.Ref, r.name)
		if err == nil && r.savedIn != nil && now.ID == r.was.ID {
			if dir, err := w.Aside.EnterToWrite(r.savedIn); err == nil {
				_ = dir.Remove(r.entry.Name) // Otherwise it goes with the folder.
			}
		}
	}
}

func (u *Undo) claim(w *work.Worker, r *returning) {
	if r.was.Type == fsys.Symlink {
		if target, err := w.Dest.ReadLink(r.dir.Ref, r.name); err == nil {
			u.Record.Claim(r.dir.Link(r.name, target), record.Content{}, nil)
		}
		return
	}
	now, err := w.Dest.Stat(r.dir.Ref, r.name)
	if err == nil && now.Type == fsys.File && now.Size == r.was.Size && now.Modified.Equal(r.was.Modified) {
		u.Record.Claim(r.dir.Copy(r.name, &now), record.Content{}, r.dir.Checksum(w, r.name))
	}
}

// fitIntoTrash drops from the plan each removal for which the trash has no room.
func (p *planner) fitIntoTrash() {
	if p.Trash == nil || len(p.removals) == 0 {
		return
	}
	// What the folder holds leaves the trash.
	room := p.Trash.RoomForKept() + p.Folder.Kept.Bytes
	roomToCopy := int64(trash.CopyLimit)
	tooLarge := map[*plan.Node]bool{}
	for dir, node := range p.Plan.All() {
		info := p.removals[place{dir, node.Name}]
		if info == nil || node.Moved || node.Op&(plan.Update|plan.Delete) == 0 {
			continue
		}
		bytes, copied := p.Trash.Cost(dir, info)
		if bytes > max(room, 0) || copied > roomToCopy {
			tooLarge[node] = true
			p.leave(dir, node.Name, fmt.Errorf("the trash has no room to save it; %s removes it all the same", p.Log.Terms.Spell(option.NoTrash)))
			continue
		}
		room -= bytes
		roomToCopy -= copied
		p.Saves++
	}
	p.Plan.Drop(func(node *plan.Node) bool { return tooLarge[node] })
}
