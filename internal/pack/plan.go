// Package pack writes the wanted tree as a zip or a tar, whose bytes depend on
// nothing but that tree and the [Settings].
//
// [Make] compares the tree with the archive that is there, and only reads. If that
// is not right, [Plan.Write] gives the bytes of a new one, which the caller puts in place.
package pack

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// Options says what to plan.
type Options struct {
	*Settings
	// Archive is where the archive is, or is to be.
	Archive *fsys.Location
	Record  *record.Session
	// ReadsAll takes no word of the record's.
	ReadsAll bool
	// TryReading meets now the errors that opening the files would meet, for a dry run.
	TryReading bool
	// Exact makes Write fail if it would change an entry that the plan does not list.
	Exact bool
	// Jobs bounds the parallel work. Zero suits the machine.
	Jobs int
	// Progress counts the entries that have been looked at, and the bytes compared.
	Progress *plan.Progress
}

// Plan is the entries that an archive is to hold, and how they differ from those that it
// holds. It must be closed.
type Plan struct {
	Options
	// IsRight says that the archive has the very bytes that Write would give.
	IsRight bool
	// Perm is the mode for the archive's file. Write may narrow it.
	Perm fs.FileMode
	// NewestFile is the latest modification time of the files, leaving out those in the future.
	NewestFile time.Time

	tree *source.Tree
	// entries and deleted are in path order.
	entries []*entry
	deleted []deletion
	// rootsPerm is as much of the widest mode as the sources' roots allow.
	rootsPerm fs.FileMode
	// isOwn says that the record knows the old archive to have been written with these settings.
	isOwn bool
	// isRecorded says that the record has all that there is to know of the old archive.
	isRecorded bool
	// old is nil unless the old archive is open.
	old *oldArchive
}

// Make plans an archive. What cannot be read, and what is refused, goes to the tree's log.
func Make(ctx context.Context, tree *source.Tree, options Options) *Plan {
	p := &Plan{Options: options, tree: tree}
	p.listEntries(ctx)
	work.Run(ctx, p.Jobs, func(w *work.Worker) {
		p.rootsPerm = permOfRoots(w, tree)
		p.eachEntry(w, p.examine)
		p.dropVanished()
		if tree.Log.Refusal() == nil && w.Err() == nil {
			p.compare(w)
		}
	})
	p.Perm = p.archivePerm()
	return p
}

// Close closes the old archive. It may be called more than once.
func (p *Plan) Close() {
	if p.old != nil {
		fsys.CloseQuietly(p.old.file)
		p.old = nil
	}
}

// listEntries walks the wanted tree.
func (p *Plan) listEntries(ctx context.Context) {
	// open holds the directories on the way to the latest entry.
	open := []*directory{newDirectory("")}
	addDir := func(name string, perm fs.FileMode, isChosen bool) {
		e := &entry{dir: open[len(open)-1], base: name + "/", kind: fsys.Directory}
		e.perm = p.storedPerm(perm, fsys.Directory, isChosen)
		e.modified = p.storedDate(fsys.Directory, &fsys.Info{})
		p.add(e)
		open = append(open, newDirectory(e.name()))
	}
	for _, name := range pathtree.Split(p.Prefix) {
		addDir(name, cmp.Or(p.DirPerm, 0o755), p.DirPerm != 0)
	}
	now := time.Now()
	// The walk's errors are in the log, or are the context's.
	_ = p.tree.Walk(ctx, source.WalkOptions{Jobs: p.Jobs, Stat: true}, func(item *source.Item) error {
		p.Progress.Entries.Add(1)
		dirPath, name := path.Split(item.Path)
		for len(open[len(open)-1].path) > len(p.Prefix)+len(dirPath) {
			open = open[:len(open)-1]
		}
		if item.Type == fsys.Directory {
			addDir(name, item.Info.Perm, item.HasChosenPerm)
			return nil
		}
		p.add(p.newEntry(open[len(open)-1], strings.Clone(name), item))
		if modified := item.Info.Modified; modified.After(p.NewestFile) && modified.Before(now) {
			p.NewestFile = modified
		}
		return nil
	})
}

// newEntry returns the entry of a file or link.
func (p *Plan) newEntry(dir *directory, name string, item *source.Item) *entry {
	e := &entry{dir: dir, base: name, kind: item.Type, from: item.File.Origin(name)}
	p.describe(e, &item.Info)
	if item.Type == fsys.Symlink {
		e.link = new(item.Link)
		return e
	}
	e.size = item.Info.Size
	e.version = p.versionOf(item.File, &item.Info, item.Volume)
	return e
}

// add refuses an entry whose name the format cannot hold.
func (p *Plan) add(e *entry) {
	p.entries = append(p.entries, e)
	why := p.whyUnstorable(e)
	if why == "" {
		return
	}
	const longestShown = 300
	path := e.path()
	p.tree.Log.Refuse(report.Refuse(report.ErrBadSource, path,
		fmt.Sprintf("a zip cannot hold the name %s: %s", report.Quote(path[:min(len(path), longestShown)]), why),
		"rename or exclude it, or pack a tar"))
}

// describe gives a file or link the mode and the date that it is stored with.
func (p *Plan) describe(e *entry, info *fsys.Info) {
	e.perm = p.storedPerm(info.Perm, e.kind, e.file().HasChosenPerm())
	e.modified = p.storedDate(e.kind, info)
}

// open starts to read an entry's file, and makes the entry describe the version that it finds.
func (p *Plan) open(w *work.Worker, e *entry) (source.Content, error) {
	file := e.file()
	content, err := file.Open(w)
	if err != nil {
		return content, err
	}
	volume := file.Volume(w, content.Source)
	version := p.versionOf(file, &content.Source, volume)
	if version != e.version && e.isKnown {
		if p.Exact && e.change == unchanged {
			content.Close()
			return source.Content{}, errors.New("it has changed since the plan was made")
		}
		e.isKnown, e.change = false, updated
	}
	p.describe(e, &content.Source)
	e.version = version
	e.isSettled = !e.misreportsSize && p.Record.ContentOf(&content.Source, 0, volume).IsSettled
	if !e.misreportsSize {
		e.size = content.Info.Size
	}
	return content, nil
}

// eachEntry calls a function for every entry, in parallel. A worker takes neighbours, which share their directory.
func (p *Plan) eachEntry(w *work.Worker, do func(*work.Worker, *entry)) {
	const run = 32
	w.Each((len(p.entries)+run-1)/run, func(w *work.Worker, i int) {
		for _, e := range p.entries[i*run : min(len(p.entries), (i+1)*run)] {
			do(w, e)
		}
	})
}

// examine asks the record about a file. If that does not know it, examine finds out
// what its stat does not tell, as far as the plan needs it.
func (p *Plan) examine(w *work.Worker, e *entry) {
	if e.kind != fsys.File {
		return
	}
	if e.isKnown = p.holds(e); e.isKnown {
		e.isSettled = true
		return
	}
	var err error
	if p.Archive.Exists() {
		err = p.narrow(w, e)
		e.isKnown = err == nil && p.holds(e)
		e.isSettled = e.isKnown
	}
	file := e.file()
	// The errors of a transformation, and of an archive's entry, can still refuse the run now.
	mustTry := p.TryReading || file.Transformed() || file.Checksummed()
	if err == nil && mustTry && !e.isKnown {
		e.size, err = file.Try(w)
	}
	p.failIfUnread(w, e, err)
}

// narrow takes from a file's mode what its ACL denies, as the old entry and the record have it.
func (p *Plan) narrow(w *work.Worker, e *entry) error {
	file := e.file()
	info, err := file.Stat(w)
	if err != nil || info.Changed.IsZero() { // Only the system's own files have either.
		return err
	}
	info.Perm = file.Narrow(w, info.Perm)
	p.describe(e, &info)
	return nil
}

// failIfUnread reports a file that could not be read for the plan, and leaves it out.
func (p *Plan) failIfUnread(w *work.Worker, e *entry, err error) {
	if err != nil && w.Err() == nil {
		e.file().Fail(err)
		e.hasVanished = true
	}
}

// compare decides whether the archive is right, and how its entries differ if it is not.
func (p *Plan) compare(w *work.Worker) {
	if !p.Archive.Exists() {
		return
	}
	if p.isAllKnown() {
		for _, e := range p.entries {
			e.change = unchanged
		}
		p.IsRight, p.isRecorded = true, true
		return
	}
	p.isOwn = p.holdsLayout()
	if err := p.compareEntries(w); err != nil {
		p.forgetOld() // It cannot be read, or is no such archive, so all of it is replaced.
		return
	}
	for _, e := range p.entries {
		e.data.isCarried = e.isKnown && e.change != created && p.isOwn && p.Format == option.PackZip
		if e.data.isCarried {
			e.file().Forget()
		}
	}
	if p.tree.Log.Failed() {
		// What could not be read is no deletion, and nothing will be written.
		p.deleted = nil
		return
	}
	p.IsRight = !p.hasChanges() && (p.isOwn || p.hasSameBytes(w))
}

// forgetOld plans as if there were no old archive.
func (p *Plan) forgetOld() {
	p.Close()
	p.deleted, p.isOwn = nil, false
	for _, e := range p.entries {
		e.change, e.isKnown, e.data.isCarried = created, false, false
	}
}

// hasSameBytes packs the entries, only to compare the result with the old archive. That
// has the right entries, but another program, or another version, may have written it.
func (p *Plan) hasSameBytes(w *work.Worker) bool {
	old := matcher{bufio.NewReaderSize(p.old.from(0), outputBuffer)}
	_, err := p.writeOnce(w, old, nil)
	return err == nil && old.isAtEnd() && p.old.verify() == nil
}

// LeaveOut takes the entries of some files out of the plan. If the old archive has any of
// them, it does nothing and reports false: a tar's entry cannot be kept as it is.
func (p *Plan) LeaveOut(files map[source.File]bool) (isDone bool) {
	if len(files) == 0 {
		return true
	}
	isLeftOut := func(e *entry) bool { return e.kind != fsys.Directory && files[e.file()] }
	if slices.ContainsFunc(p.entries, func(e *entry) bool { return e.change != created && isLeftOut(e) }) {
		return false
	}
	p.entries = slices.DeleteFunc(p.entries, isLeftOut)
	p.IsRight = p.isOwn && !p.hasChanges()
	p.Perm = p.archivePerm()
	return true
}

// The widest mode that an archive gets, and the part of it that each class of other users has.
const (
	widestPerm fs.FileMode = 0o644
	groupReads fs.FileMode = 0o040
	otherReads fs.FileMode = 0o004
)

// allowedBy returns as much of the widest mode as lets no one read an entry who otherwise could not.
func allowedBy(perm fs.FileMode, kind fsys.Type) fs.FileMode {
	if kind == fsys.Directory {
		perm &= perm << 2 // Its contents are closed to those who cannot search it.
	}
	return widestPerm &^ ((groupReads | otherReads) &^ perm)
}

func permOfRoots(w *work.Worker, tree *source.Tree) fs.FileMode {
	allowed := widestPerm
	for _, root := range tree.Roots {
		info := root.At.Info
		switch {
		case info.Type == fsys.Directory:
			allowed &= allowedBy(w.Source.ACL(root.Filters.Ref, ".", info.Perm).Narrow(info.Perm), info.Type)
		case root.Unpack:
			dir, name := fsys.FileRef(root.At)
			allowed &= allowedBy(w.Source.ACL(dir, name, info.Perm).Narrow(info.Perm), info.Type)
		}
	}
	return allowed
}

// archivePerm returns a mode that is open to group and others only as far as every entry and root is.
func (p *Plan) archivePerm() fs.FileMode {
	allowed := p.rootsPerm
	for _, e := range p.entries {
		allowed &= allowedBy(e.perm.fileMode(), e.kind)
	}
	return allowed
}

// Output is the new file. Write starts it over if a large file changes while it is read.
type Output interface {
	io.WriteSeeker
	Truncate(size int64) error
}

// UnreadError is Write's error if files of the sources could not be read.
type UnreadError struct {
	Files []UnreadFile
}

// UnreadFile is a file of a source, and why it could not be read.
type UnreadFile struct {
	File source.File
	Err  error
}

func (e *UnreadError) Error() string { return e.Files[0].File.Label() + ": " + e.Files[0].Err.Error() }

// Write writes the new archive. The error is an *UnreadError, the context's or the output's.
// The progress counts the changes. It may be called again, into another output.
func (p *Plan) Write(w *work.Worker, out Output, progress *plan.Progress) error {
	for attempt := 1; ; attempt++ {
		progress.Entries.Store(0)
		progress.Bytes.Store(0)
		unread, err := p.writeOnce(w, out, progress)
		if err == nil && p.carries() {
			err = p.old.verify()
		}
		switch {
		case w.Err() != nil:
			return w.Err()
		case err == nil:
			err = p.finishWriting()
			progress.Entries.Add(int64(len(p.deleted)))
			return err
		case errors.Is(err, errOldChanged):
			p.carryNothing()
		case len(unread) == 0:
			return err
		case len(unread) > 1 || !unread[0].mayRetry || attempt >= attempts:
			return newUnreadError(unread)
		}
		if err := rewind(out); err != nil {
			return err
		}
	}
}

func rewind(out Output) error {
	if _, err := out.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return out.Truncate(0)
}

func newUnreadError(unread []*unreadFile) error {
	failed := &UnreadError{}
	for _, u := range unread {
		failed.Files = append(failed.Files, UnreadFile{u.entry.file(), u.err})
	}
	return failed
}

func (p *Plan) carries() bool {
	return slices.ContainsFunc(p.entries, func(e *entry) bool { return e.data.isCarried })
}

func (p *Plan) carryNothing() {
	for _, e := range p.entries {
		e.data.isCarried = false
	}
}

// finishWriting brings the plan up to date with what was found when the files were read.
func (p *Plan) finishWriting() error {
	// Windows replaces no open file.
	p.carryNothing()
	p.Close()

	var vanished []*unreadFile
	for _, e := range p.entries {
		if e.hasVanished {
			vanished = append(vanished, &unreadFile{entry: e, err: errors.New("it has vanished since the plan was made")})
		}
	}
	if len(vanished) > 0 {
		// If a whole source has gone, what is left of it must not replace the old archive.
		p.tree.CheckPresent()
		if p.Exact || p.tree.Log.Failed() {
			return newUnreadError(vanished[:1])
		}
	}
	for _, u := range vanished {
		u.entry.file().Fail(fs.ErrNotExist) // That is only a warning.
	}
	p.dropVanished()
	p.Perm = p.archivePerm()
	return nil
}

func isRefusal(err error) bool {
	_, is := errors.AsType[*report.Refusal](err)
	return is
}
