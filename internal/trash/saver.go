package trash

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/work"
)

// Why a run's own copies may be missing from its folder.
const (
	onOtherVolume = "the trash is on another volume, or this one has no hard links"
	noRoom        = "the trash had no room for them"
	tooOld        = "only those of the latest 20 syncs are kept"
)

// Options describes the run that a Saver serves.
type Options struct {
	About
	// KeepsAll saves own copies as foreign files are saved, which an undo asks for.
	KeepsAll bool
	// KeepsEmpty keeps the folder even if nothing changes. An undo that only retires a killed
	// run renews some change times all the same, and the next undo must know that.
	KeepsEmpty bool
	// Flush puts the list, and each foreign file, on the device before the destination changes.
	Flush bool
	// Series, unless nil, lets the pass share the folder of the one before.
	Series *Series
}

// Saver fills a run's folder while one plan is applied. It is safe for concurrent use.
type Saver struct {
	Options
	folder *Folder
	lock   io.Closer
	list   *listWriter
	mirror mirror
	// before is what the folder held when the pass began.
	before usage

	mu sync.Mutex
	// room is how many more bytes of own copies may be kept.
	room int64
	// trashed counts what this pass has added to the folder's Kept.
	trashed int
	// hasChanges says that some pass of the run has changed the destination.
	hasChanges bool

	// sparing is held for reading while an own copy is saved, and for writing while all are dropped.
	sparing sync.RWMutex
}

// Begin gives a plan its folder, and lists the plan there. The Saver must be closed.
func (t *Trash) Begin(w *work.Worker, p *plan.Plan, options Options) (*Saver, error) {
	s := &Saver{Options: options}
	s.mirror.makeTop, s.mirror.flush = s.makeFilesDir, options.Flush
	s.folder, s.lock = options.Series.resume(t, p, options.Into)
	s.hasChanges = s.folder != nil
	var description line
	if s.folder == nil {
		if err := s.makeFolder(t); err != nil {
			return nil, err
		}
		description = s.folder.header()
	}
	s.before = usageOf(s.folder)
	s.room = t.spareLimit() - s.folder.Spare.Bytes
	if err := s.listPlan(w, p, description); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Saver) makeFolder(t *Trash) error {
	destDir := t.destDir(s.Into)
	ids, err := t.readRunIDs(destDir)
	if fsys.IsFault(err) {
		return err // A serial number that is used twice would put the runs out of order.
	}
	serial := 1
	if len(ids) > 0 {
		serial = serialOf(ids[0]) + 1
	}
	id := fmt.Sprintf("%d-%06x", serial, rand.IntN(1<<24))
	path := filepath.Join(destDir, id)
	err = t.mkdirIn(destDir, path)
	if errors.Is(err, fs.ErrNotExist) { // A pruning has just removed the empty directory above it.
		err = t.mkdirIn(destDir, path)
	}
	if err != nil {
		return err
	}
	s.folder = &Folder{About: s.About, Path: path, ID: id, Time: time.Now(), trash: t, version: 2}
	s.lock, err = s.folder.Lock()
	return err
}

func (t *Trash) mkdirIn(destDir, path string) error {
	if err := t.FS.MkdirAll(destDir, ownerAll); err != nil {
		return err
	}
	if err := t.checkOurs(destDir); err != nil {
		return err
	}
	return os.Mkdir(path, ownerAll)
}

func (s *Saver) listPlan(w *work.Worker, p *plan.Plan, description line) (err error) {
	for _, mountPoint := range s.InnerMounts {
		description = description.word("mount").text(mountPoint).end()
	}
	began := time.Now()
	if err := s.folder.describe(description.word("pass").number(began.UnixNano()).end(), s.Flush); err != nil {
		return err
	}
	s.list, err = s.folder.openList()
	if err != nil {
		return err
	}
	if err := s.list.addPlan(w, p, began, s.Flush); err != nil || !s.Flush {
		return err
	}
	return s.flushWayToFolder(w)
}

// flushWayToFolder puts the names of the folder's files, and of the directories above them, on the device.
func (s *Saver) flushWayToFolder(w *work.Worker) error {
	at, err := fsys.Locate(s.folder.trash.FS, s.folder.Path)
	if err != nil {
		return err
	}
	for range 3 { // The folder, its destination's directory, and the trash.
		dir, err := w.Aside.EnterToWrite(fsys.RootRef(at, at.Path))
		if err != nil {
			return err
		}
		if err := dir.Sync(); err != nil {
			return err
		}
		at, _ = at.Parent()
	}
	return nil
}

func (s *Saver) makeFilesDir(w *work.Worker) (*fsys.DirRef, error) {
	files, err := s.folder.Files()
	if err != nil {
		return nil, err
	}
	err = s.mirror.mkdir(w, files.Parent, files.Name)
	if errors.Is(err, fs.ErrExist) { // An earlier pass of the run has made it.
		err = nil
	}
	return files, err
}

// Displaced is an entry that is about to be deleted or overwritten.
type Displaced struct {
	Original
	// Parent and Node are its place in the plan.
	Parent *plan.Dir
	Node   *plan.Node
	// IsOwn says that it is an own copy.
	IsOwn bool
	// MayMove lets the entry be moved into the trash, since it is deleted anyway.
	MayMove bool
}

// Saving says what Save did.
type Saving uint8

const (
	// NotSaved is for an own copy that would have taken copying or room, and for a special file.
	NotSaved Saving = iota
	// Copied leaves the entry in the destination. The trash has a copy of it, or a link to it.
	Copied
	// Moved has taken the entry out of the destination.
	Moved
)

// Save saves an entry if the trash keeps such entries. After an error the entry must stay.
// Once the entry has gone from the destination, the caller says so with NoteSaved.
func (s *Saver) Save(w *work.Worker, entry *Displaced) (Saving, error) {
	if s.mustKeep(entry) {
		return s.saveForGood(w, entry)
	}
	if s.Series.hasOriginal(entry) {
		return NotSaved, nil
	}
	return s.saveIfFree(w, entry)
}

// mustKeep reports whether an entry is saved whatever that costs, and never pruned early.
func (s *Saver) mustKeep(entry *Displaced) bool {
	return entry.Info.Type != fsys.Other && (!entry.IsOwn || s.KeepsAll)
}

var errEditedAgain = errors.New("it was edited while treesync was replacing it")

func (s *Saver) saveForGood(w *work.Worker, entry *Displaced) (Saving, error) {
	if s.Series.hasOriginal(entry) {
		return NotSaved, errEditedAgain // The next plan sees that, and gets a folder of its own.
	}
	into, err := s.mirror.enter(w, entry.Dir)
	if err != nil {
		s.Series.End()
		return NotSaved, err
	}
	saving := Moved
	if !entry.mayMove() || entry.mayChangeLater() || entry.move(into) != nil {
		saving = Copied
		err = entry.keepSafe(w, into, s.Flush)
	}
	if err != nil {
		s.Series.End()
		return NotSaved, err
	}
	if s.Flush {
		err = into.Sync()
	}
	if saving == Moved {
		return Moved, nil // There is no way back, and no other copy to lose.
	}
	return saving, err
}

func (s *Saver) saveIfFree(w *work.Worker, entry *Displaced) (Saving, error) {
	s.sparing.RLock()
	defer s.sparing.RUnlock()
	if !s.folder.trash.SharesVolume(entry.Parent) {
		return s.notKept(entry, onOtherVolume), nil
	}
	if !s.takeRoom(entry.Info.Used) {
		return s.notKept(entry, noRoom), nil
	}
	saving, err := s.moveOrLink(w, entry)
	switch {
	case err == nil || fsys.IsFault(err):
		return saving, err
	case disk.Full(err):
		return s.notKept(entry, noRoom), nil
	}
	return s.notKept(entry, onOtherVolume), nil
}

func (s *Saver) moveOrLink(w *work.Worker, entry *Displaced) (Saving, error) {
	into, err := s.mirror.enter(w, entry.Dir)
	if err != nil {
		return NotSaved, err
	}
	if entry.mayMove() && entry.move(into) == nil {
		return Moved, nil
	}
	if err := entry.Link(into, entry.Name); err != nil {
		return NotSaved, err
	}
	return Copied, nil
}

// mayMove is false for another user's file, which we might be unable to bring back.
func (d *Displaced) mayMove() bool { return d.MayMove && !d.Info.OtherOwner }

// move takes the entry out of the destination. Accepted race: if a directory has taken
// its name since it was looked at, that goes to the trash whole.
func (d *Displaced) move(into fsys.WriteDir) error {
	from, err := d.Cursor.EnterToWrite(d.Dir)
	if err != nil {
		return err
	}
	return from.Move(d.Name, into, d.Name)
}

func (s *Saver) takeRoom(bytes int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bytes > s.room {
		return false
	}
	s.room -= bytes
	return true
}

func (s *Saver) notKept(entry *Displaced, why string) Saving {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry.Info.Type != fsys.Other && s.folder.WhyNotKept == "" {
		s.folder.WhyNotKept = why
		_ = s.folder.describe(s.folder.whyNotKept(), false) // It is for the undo of a killed run. Close writes it again.
	}
	return NotSaved
}

// NoteSaved lists an entry that Save has saved, and that has left the destination.
func (s *Saver) NoteSaved(entry *Displaced) {
	kind := "foreign"
	if entry.IsOwn {
		kind = "own"
	}
	s.list.add(func(text line) line {
		return text.word(keySaved).number(int64(entry.Node.Index)).word(kind).number(entry.Info.Size).time(entry.Info.Modified)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasChanges = true
	if s.mustKeep(entry) {
		s.trashed++
		s.folder.Kept.add(entry.Info.Used)
	} else {
		s.folder.Spare.add(entry.Info.Used)
	}
}

// Unsave is for an entry that was Copied, and has stayed in the destination after all.
func (s *Saver) Unsave(w *work.Worker, dir *fsys.DirRef, name string) { s.mirror.remove(w, dir, name) }

// BeforeChange is called before each change to the destination.
func (s *Saver) BeforeChange() { s.list.beat() }

// NoteDone lists a change that has been made. For a file or link that was written or
// retouched, written describes it; otherwise that is nil.
func (s *Saver) NoteDone(dir *plan.Dir, node *plan.Node, written *record.Copy) {
	s.list.add(func(text line) line {
		if written == nil {
			return text.word(keyDone).number(int64(node.Index))
		}
		info := written.Info
		if info == nil {
			info = &fsys.Info{}
		}
		text = text.word(keyWrote).number(int64(node.Index)).number(info.Size).time(info.Modified).time(info.Changed)
		return text.number(int64(info.ID.Inode)).perm(info.Perm).text(written.Target)
	})
	s.Series.noteDone(dir, node)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasChanges = s.hasChanges || !node.TimeOnly
}

// dropSpare removes the own copies that the run has saved so far, and keeps no more.
func (s *Saver) dropSpare(ctx context.Context) {
	s.sparing.Lock()
	defer s.sparing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.room = -1
	if s.folder.Spare.Files == 0 {
		return
	}
	s.list.mu.Lock()
	defer s.list.mu.Unlock()
	_ = s.list.writeOut() // Copies that the list lacks stay.
	_ = s.folder.removeSpareFiles(ctx, noRoom)
}

// Close completes the folder. It returns the run's ID, and how many entries the pass has
// saved for good. A run that changed nothing loses its folder, and has no ID.
//
// No error is reported, since none costs a file: the run then counts as killed.
func (s *Saver) Close() (id string, trashed int) {
	defer fsys.CloseQuietly(s.lock)
	isComplete := s.list != nil && s.list.close() == nil
	isWorthKeeping := s.hasChanges || (s.KeepsEmpty && s.list != nil)
	if !isWorthKeeping {
		_ = s.folder.Remove()
		removeIfUnused(filepath.Dir(s.folder.Path))
		return "", 0
	}
	isComplete = isComplete && s.folder.describe(s.folder.totals(), false) == nil
	s.folder.trash.addUsage(usageOf(s.folder).minus(s.before))
	if isComplete {
		s.Series.continueIn(s.folder.ID)
	} else {
		s.Series.End()
	}
	return s.folder.ID, s.trashed
}
