package undo

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/trash"
	"github.com/treesync/treesync/internal/work"
)

// This file plans the return of one file or link.

// original is where an entry comes back from: the trash, or its new name if it has moved.
// It is a plan.Builder.
type original struct {
	dir  *fsys.DirRef
	name string
	// info has the mode, owner and time to come back with.
	info fsys.Info
	// mayLink says that those are the file's own, and that it leaves its place.
	mayLink bool
}

// Build links the entry where it can, which brings back all that it had.
func (o *original) Build(w *work.Worker, dir fsys.WriteDir, name string, flush bool) (size int64, err error) {
	from := trash.Original{Cursor: &w.Aside, Dir: o.dir, Name: o.name, Info: o.info}
	if o.mayLink && from.Link(dir, name) == nil {
		return 0, nil
	}
	return o.size(), from.Copy(w, dir, name, flush)
}

func (o *original) size() int64 {
	if o.info.Type != fsys.File {
		return 0
	}
	return o.info.Size
}

// isSavedUnlisted reports whether a killed run has saved an entry that it had not planned to overwrite.
func (p *planner) isSavedUnlisted(entry *trash.Entry) bool {
	return entry.InDoubt && p.findSaved(entry) != nil
}

// findSaved returns nil if the trash does not have the entry.
func (p *planner) findSaved(entry *trash.Entry) *original {
	if entry.Saved == nil && !entry.InDoubt {
		return nil // On a volume that folds case, what has its name may be another's.
	}
	dir := p.saved.Of(entry.Parent)
	info, err := p.w.Aside.Stat(dir, entry.Name)
	if err != nil && !fsys.BadPath(err) {
		p.Log.Fail("read", dir.Label(entry.Name), err)
	}
	if err != nil || info.Type == fsys.Directory {
		return nil
	}
	return &original{dir: dir, name: entry.Name, info: info, mayLink: true}
}

// findMoved returns nil unless the entry has moved, and is still as the run left it.
func (p *planner) findMoved(entry *trash.Entry) *original {
	to := entry.MovedTo
	if to == nil {
		return nil
	}
	dir := p.liveDir(to.Parent)
	info, err := p.w.Dest.Stat(dir.Ref, to.Name)
	if err != nil && !fsys.BadPath(err) {
		p.Log.Fail("read", dir.Ref.Label(to.Name), err)
	}
	if err != nil || info.Type != fsys.File {
		return nil
	}
	if written := to.Written; hasOnlyNewMode(written, &info) {
		info.Perm = narrowTo(info.Perm, *written.Perm)
	} else if !p.isAsWritten(dir, to, &info) {
		return nil
	}
	info.Modified = entry.Modified
	return &original{dir: dir.Ref, name: to.Name, info: info}
}

// hasOnlyNewMode reports whether a change of mode explains all that has happened to a file since it was written.
func hasOnlyNewMode(written *trash.Version, now *fsys.Info) bool {
	if written == nil || written.Perm == nil || now.Perm == *written.Perm {
		return false
	}
	return now.ID.Inode == written.Inode && now.Size == written.Size && now.Modified.Equal(written.Modified)
}

// liveDir describes a directory of the destination well enough to ask the record about its files.
func (p *planner) liveDir(entry *trash.Entry) *plan.Dir {
	if entry.Parent == nil {
		return p.Plan.Root
	}
	if p.live[entry] == nil {
		parent := p.liveDir(entry.Parent)
		info, _ := p.w.Dest.Stat(parent.Ref, entry.Name) // If it is gone, so are its files.
		p.live[entry] = parent.Subdir(p.w, entry.Name, &info)
	}
	return p.live[entry]
}

// restoreFile plans a path at which the run has removed something other than a directory.
func (p *planner) restoreFile(dir *plan.Dir, entry *trash.Entry, now *fsys.Info) plan.Node {
	name, presentName := formerName(entry, now)
	r := &returning{entry: entry, dir: dir, name: name, isOwn: entry.Saved != nil && entry.Saved.IsOwn}
	from := p.findSaved(entry)
	switch {
	case from != nil:
		r.savedIn = from.dir
		if entry.Saved != nil && !entry.Saved.Matches(&from.info) {
			r.isOwn = false
			p.lack(dir, name, "someone has written to it since it was saved, so it comes back as it is now")
		}
	case p.wasNeverReached(entry, now):
		return plan.Node{}
	default:
		from, r.isOwn = p.findMoved(entry), true
	}
	if from == nil {
		p.noteMissing(dir, entry, now)
		return plan.Node{}
	}
	from.adjustMode(entry, now)
	r.was, r.isThere = from.info, presentName == "" && p.isAlreadyBack(dir, from, name, now)
	p.returns = append(p.returns, r)
	if r.isThere {
		return plan.Node{}
	}
	node := plan.Node{Name: name, Type: from.info.Type, Op: plan.Create, Detail: &plan.Detail{Builder: from, OldName: presentName}}
	if !from.mayLink || from.info.ID.Device != p.Plan.Root.ID.Device {
		node.Size = from.size()
	}
	switch now.Type {
	case fsys.Missing:
	case fsys.Directory:
		return p.blockedBy(dir, entry.Name, node)
	default:
		node.Op = plan.Update
		p.noteRemoval(dir, name, now)
	}
	return node
}

// wasNeverReached reports whether a killed run has left an entry as it was, given that it did not save it.
func (p *planner) wasNeverReached(entry *trash.Entry, now *fsys.Info) bool {
	switch {
	case !entry.InDoubt:
		return false
	case entry.MovedTo != nil:
		return now.Type != fsys.Missing
	case p.Folder.WhyNotKept == "":
		return true // It would have been saved.
	}
	return now.Type != fsys.Missing && now.Changed.Before(p.Folder.Time)
}

func (p *planner) noteMissing(dir *plan.Dir, entry *trash.Entry, now *fsys.Info) {
	switch {
	case entry.Was == fsys.Other: // It held no data.
	case entry.MovedTo != nil && now.Type == fsys.File && now.Modified.Equal(entry.Modified):
		// An undo that was killed has moved it back.
	case entry.MovedTo != nil:
		newName := p.liveDir(entry.MovedTo.Parent).Ref.Label(entry.MovedTo.Name)
		p.lack(dir, entry.Name, fmt.Sprintf("the run moved it to %s, which has changed since", report.Quote(newName)))
	default:
		p.lack(dir, entry.Name, "it was not kept: "+cmp.Or(p.Folder.WhyNotKept, "someone has taken it out of the trash"))
	}
}

// adjustMode gives the original the mode and time that it had before the run, less any
// permission that what has its name now has lost since the run.
func (o *original) adjustMode(entry *trash.Entry, now *fsys.Info) {
	if o.info.Type != fsys.File {
		return
	}
	perm, modified := o.info.Perm, o.info.Modified
	if entry.NewMode != nil { // An earlier pass of the run had set them.
		perm, modified = entry.Access.ACL.Narrow(entry.Access.Perm), entry.Modified
	}
	written := entry.Written
	if now.Type == fsys.File && written != nil && written.Perm != nil && now.Perm != *written.Perm && now.ID != o.info.ID {
		perm = narrowTo(now.Perm, perm)
	}
	if perm != o.info.Perm || !modified.Equal(o.info.Modified) {
		o.info.Perm, o.info.Modified, o.mayLink = perm, modified, false
	}
}

// isAlreadyBack reports whether the entry that has a name is the original, or an exact copy of it.
func (p *planner) isAlreadyBack(dir *plan.Dir, from *original, name string, now *fsys.Info) bool {
	was := &from.info
	switch {
	case now.Type != was.Type:
		return false
	case now.ID == was.ID && dir.Volume.IDs.Unique():
		return true
	case now.Type == fsys.Symlink:
		saved, savedErr := p.w.Aside.ReadLink(from.dir, from.name)
		present, presentErr := p.w.Dest.ReadLink(dir.Ref, name)
		return savedErr == nil && presentErr == nil && saved == present && now.Owner == was.Owner
	case now.Type != fsys.File || now.Size != was.Size || now.Perm != was.Perm || !now.Modified.Equal(was.Modified):
		return false
	}
	saved, err := p.w.Aside.Open(from.dir, from.name)
	if err != nil {
		return false
	}
	defer fsys.CloseQuietly(saved)
	present, err := p.w.Dest.Open(dir.Ref, name)
	if err != nil {
		return false
	}
	defer fsys.CloseQuietly(present)
	return p.w.Copier.Equal(saved, present, p.w.Meter)
}

// restoreFileMode plans a file or link of which the run has set only the mode, the owner or the time.
func (p *planner) restoreFileMode(dir *plan.Dir, entry *trash.Entry, now *fsys.Info) plan.Node {
	if now.Type != entry.Was {
		return plan.Node{}
	}
	now.ACL = p.w.Dest.ACL(dir.Ref, entry.Name, fs.ModePerm)
	wanted := plan.WantedMeta{Perm: entry.Access.Perm, ACL: now.ACL}
	if now.ACL == "" { // The run may have dropped one, whose mask the group must not get.
		wanted.Perm = entry.Access.ACL.Narrow(wanted.Perm)
	}
	if now.Perm != *entry.NewMode {
		wanted.Perm = narrowTo(now.Perm, wanted.Perm)
	}
	if p.isAsWritten(dir, entry, now) {
		wanted.Owner = entry.Access.Owner
		if now.Type == fsys.File {
			wanted.Modified = entry.Modified
		}
	}
	diff := wanted.DiffFrom(now, dir.Volume)
	if !diff.Any() {
		return plan.Node{}
	}
	restored := *now
	restored.Perm, restored.Owner = wanted.Perm, cmp.Or(wanted.Owner, now.Owner)
	if !wanted.Modified.IsZero() {
		restored.Modified = wanted.Modified
	}
	isOwn := !dir.IsForeign(p.w, p.Record, entry.Name, now)
	p.returns = append(p.returns, &returning{entry: entry, dir: dir, name: entry.Name, was: restored, isOwn: isOwn})
	detail := &plan.Detail{Dest: *now, Wanted: wanted, Builder: &original{dir: dir.Ref, name: entry.Name, info: restored}}
	return plan.Node{Name: entry.Name, Type: now.Type, Op: plan.Metadata, TimeOnly: !diff.Mode && !diff.Owner, Detail: detail}
}

// isAsWritten reports whether a file or link is still what the run left at its path.
func (p *planner) isAsWritten(dir *plan.Dir, entry *trash.Entry, now *fsys.Info) bool {
	isOwn := func() bool { return !dir.IsForeign(p.w, p.Record, entry.Name, now) }
	written := entry.Written
	if written == nil {
		lastChange := now.Changed
		if p.FollowsUndo { // Later runs, and their undoing, renew change times.
			lastChange = now.Modified
		}
		killedBy := p.history.KilledBy
		return (!killedBy.IsZero() && lastChange.Before(killedBy)) || isOwn()
	}
	if now.Type == fsys.Symlink {
		target, err := p.w.Dest.ReadLink(dir.Ref, entry.Name)
		return err == nil && target == written.Target
	}
	return isSameVersion(written, now, &dir.Volume, p.FollowsUndo, isOwn)
}

// isSameVersion reports whether a file has the bytes that a run wrote. Later runs, and
// their undoing, renew a file's change time and may set its time, but leave it an own
// copy. Without a record, only an undo can be known to have done that.
func isSameVersion(written *trash.Version, now *fsys.Info, volume *fsys.VolumeCaps, followsUndo bool, isOwn func() bool) bool {
	hasSameTime := now.Modified.Equal(written.Modified)
	hasSameInode := now.ID.Inode == written.Inode
	hasLastingInode := volume.IDs == fsys.IDsStable
	isUntouched := (hasSameInode || !hasLastingInode) && (now.Changed.Equal(written.Changed) || !volume.HasChangeTime(now))
	switch {
	case now.Size != written.Size:
		return false
	case hasSameTime:
		return isUntouched || written.Changed.IsZero() || followsUndo || isOwn()
	}
	return hasLastingInode && hasSameInode && isOwn()
}
