package trash

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
)

// History is a run's list, with all its passes folded into one tree: for each path,
// what was there before the run and what the run left there.
type History struct {
	Root *Entry
	// KilledBy is zero if the run ended. Otherwise it changed nothing after that time.
	KilledBy time.Time

	// entries has them all, in the order in which they were first read.
	entries []*Entry
}

// Entry is one path of a History. It is in one of these states:
//
//	the run              Was        IsRemoved  Became   also
//	passed through it    Directory  no         Missing  Access
//	created it           Missing    no         a type   Written
//	created, removed it  Missing    no         Missing
//	set its mode         a type     no         Missing  NewMode, Access, Modified, Written
//	deleted it           a type     yes        Missing  Saved or MovedTo, or neither
//	replaced it          a type     yes        a type   Saved or neither, Written
//
// An entry that was removed has NewMode too, if an earlier pass had set its mode.
type Entry struct {
	Parent *Entry
	Name   string
	// OldName, unless empty, is how a volume that folds case spelt the name before.
	OldName string

	// Was is the type of what was there before the run, or Missing. Of an entry that
	// was overwritten it tells only that it was no directory.
	Was fsys.Type
	// IsRemoved says that the run deleted or overwrote that.
	IsRemoved bool
	// Saved is nil unless the list says that it was saved.
	Saved *Saved
	// MovedTo, unless nil, is where the file went instead of being saved.
	MovedTo *Entry

	// Access is what a directory had. With NewMode it is also what a file or link had.
	Access fsys.Access
	// Modified is the time that a file had, if the run moved it or has a NewMode for it.
	Modified time.Time
	// NewMode, unless nil, holds the permissions that the run gave to what was there.
	NewMode *fs.FileMode

	// Became is the type of what the run wrote at the path last, or Missing.
	Became fsys.Type
	// Written is the version of the file or link that the run left. It is nil if the list lacks it.
	Written *Version

	// InDoubt says that the run was killed, and may not have come to the entry.
	InDoubt bool
	// IsBack says that an undo, which then failed, has already put the entry back.
	IsBack bool

	history  *History
	number   int
	children map[string]*Entry
	// isListed says that some change to the path has been folded in.
	isListed bool
}

// Saved describes a file or link when it was put into the trash.
type Saved struct {
	// IsOwn says that it was an own copy.
	IsOwn bool
	Size  int64
	// Modified is zero if the version is not known.
	Modified time.Time
}

// Matches reports whether a saved file is still as it was. Someone may have had it
// open, or have had another link to it.
func (s *Saved) Matches(now *fsys.Info) bool {
	if now.Type != fsys.File || s.Modified.IsZero() {
		return true
	}
	return now.Size == s.Size && now.Modified.Equal(s.Modified)
}

// Version identifies a file that a run wrote or, by its Target alone, a link.
type Version struct {
	Size     int64
	Modified time.Time
	// Changed is zero if the run could not know it. Size and Modified must then do.
	Changed time.Time
	Inode   uint64
	// Perm is nil if it is not known.
	Perm   *fs.FileMode
	Target string
}

func (h *History) newEntry(parent *Entry, name string) *Entry {
	entry := &Entry{Parent: parent, Name: name, history: h, number: len(h.entries)}
	h.entries = append(h.entries, entry)
	return entry
}

func (e *Entry) child(name string) *Entry {
	if e.children == nil {
		e.children = map[string]*Entry{}
	}
	if e.children[name] == nil {
		e.children[name] = e.history.newEntry(e, name)
	}
	return e.children[name]
}

// Child returns the entry with a name in the directory, or nil.
func (e *Entry) Child(name string) *Entry { return e.children[name] }

// Children returns the entries of the directory, sorted by name.
func (e *Entry) Children() []*Entry {
	return slices.SortedFunc(maps.Values(e.children), func(a, b *Entry) int { return strings.Compare(a.Name, b.Name) })
}

// All yields every entry, each directory before what is in it.
func (h *History) All() iter.Seq[*Entry] { return slices.Values(h.entries) }

// Refs gives the entries of a history their refs in one tree, such as the destination or the folder's files.
type Refs map[*Entry]*fsys.DirRef

// NewRefs returns the refs of a tree with a root.
func (h *History) NewRefs(root *fsys.DirRef) Refs { return Refs{h.Root: root} }

// Of returns the ref of an entry, as a directory. It is not safe for concurrent use.
func (r Refs) Of(e *Entry) *fsys.DirRef {
	if r[e] == nil {
		r[e] = r.Of(e.Parent).Child(e.Name)
	}
	return r[e]
}

// History reads the folder's list.
func (f *Folder) History() (*History, error) {
	h := &History{}
	h.Root = h.newEntry(nil, "")
	if f.version == 1 {
		return h, f.readVersion1(h)
	}
	path := filepath.Join(f.Path, listName)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil // The run was killed before its first change.
	}
	if err != nil {
		return nil, err
	}
	reader := listReader{history: h}
	if err := readLines(path, reader.readLine); err != nil {
		return nil, err
	}
	if reader.isDamaged {
		return nil, fmt.Errorf("its list, %s, is damaged", listName)
	}
	if len(reader.steps) > 0 {
		h.KilledBy = info.ModTime().Add(2 * heartbeat)
		reader.foldPass(true)
	}
	return h, f.readProgress(h)
}

// progressName is the file in which an undo that fails notes what it has put back.
const progressName = "undone.txt"

// NoteBack notes that entries have been put back, so that the next undo leaves them alone.
func (f *Folder) NoteBack(entries []*Entry) error {
	if f.version == 1 || len(entries) == 0 {
		return nil // There, an entry is known only by its file.
	}
	var lines line
	for _, entry := range entries {
		lines = lines.word(keyBack).number(int64(entry.number)).end()
	}
	return appendLines(filepath.Join(f.Path, progressName), lines, true)
}

func (f *Folder) readProgress(h *History) error {
	err := readLines(filepath.Join(f.Path, progressName), func(_ string, rest *fields) {
		number := rest.number()
		if !rest.isDamaged && number >= 0 && number < int64(len(h.entries)) {
			h.entries[number].IsBack = true
		}
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// step is what one pass planned for an entry, and what came of it.
type step struct {
	entry *Entry
	// op is zero for a directory that the pass only went through.
	op        plan.Op
	entryType fsys.Type
	access    fsys.Access
	modified  time.Time
	newMode   fs.FileMode
	oldName   string
	// movedFrom is the number of the step that deletes the file's old name, or zero.
	movedFrom int64

	isDone  bool
	saved   *Saved
	written *Version
}

// listReader holds the steps of the pass that is being read.
type listReader struct {
	history   *History
	steps     []*step
	byNumber  map[int64]*step
	isDamaged bool
}

var (
	plannedOps = map[string]plan.Op{keyIn: 0, keyCreate: plan.Create, keyUpdate: plan.Update, keyDelete: plan.Delete, keyMode: plan.Metadata}
	entryTypes = map[string]fsys.Type{"file": fsys.File, "dir": fsys.Directory, "symlink": fsys.Symlink, "other": fsys.Other}
)

func (r *listReader) readLine(keyword string, rest *fields) {
	op, isPlanned := plannedOps[keyword]
	switch {
	case keyword == "":
		return
	case keyword == keyPass:
		r.byNumber = map[int64]*step{}
	case keyword == keyEnd:
		r.foldPass(false)
	case isPlanned:
		r.readStep(op, rest)
	default:
		r.readNews(keyword, rest)
	}
	r.isDamaged = r.isDamaged || rest.isDamaged
}

func (r *listReader) readStep(op plan.Op, rest *fields) {
	number := rest.number()
	parent := r.byNumber[rest.number()]
	name := rest.text()
	s := &step{op: op, entryType: entryTypes[rest.word()], entry: r.history.Root}
	isEntry := parent != nil && name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/"+string(filepath.Separator))
	if r.byNumber == nil || (number != 0 && !isEntry) {
		r.isDamaged = true
		return
	}
	if number != 0 {
		s.entry = parent.entry.child(name)
	}
	if op == plan.Metadata || (s.entryType == fsys.Directory && op != plan.Create) {
		s.access = rest.access()
	}
	if op == plan.Metadata {
		s.modified = rest.time()
		s.newMode = rest.perm()
	}
	r.steps = append(r.steps, s)
	r.byNumber[number] = s
}

// readNews reads a line that adds to a step.
func (r *listReader) readNews(keyword string, rest *fields) {
	s := r.byNumber[rest.number()]
	if s == nil {
		r.isDamaged = true
		return
	}
	switch keyword {
	case keyName:
		s.oldName = rest.text()
	case keyMove:
		s.movedFrom = rest.number()
		s.modified = rest.time()
	case keySaved:
		s.saved = &Saved{IsOwn: rest.word() == "own", Size: rest.number(), Modified: rest.time()}
	case keyDone:
		s.isDone = true
	case keyWrote:
		s.isDone = true
		s.written = &Version{Size: rest.number(), Modified: rest.time(), Changed: rest.time(), Inode: uint64(rest.number())}
		s.written.Perm = new(rest.perm())
		s.written.Target = rest.text()
	default:
		r.isDamaged = true
	}
}

// foldPass adds the steps that were taken to the history. Of a killed pass, any may have been.
func (r *listReader) foldPass(wasKilled bool) {
	movedTo := map[*step]*step{}
	for _, s := range r.steps {
		if from := r.byNumber[s.movedFrom]; s.movedFrom != 0 && from != nil {
			movedTo[from] = s
		}
	}
	for _, s := range r.steps {
		if s.isDone || s.saved != nil || wasKilled || s.op == 0 {
			s.fold(movedTo[s])
		} else if s.entryType == fsys.Directory && s.op != plan.Create {
			s.foldAsPassedThrough()
		}
	}
	r.steps, r.byNumber = nil, nil
}

func (s *step) foldAsPassedThrough() {
	if !s.entry.isListed && s.entry.Was == fsys.Missing {
		s.entry.Was, s.entry.Access = fsys.Directory, s.access
	}
}

// fold adds one step. If it deletes the old name of a file that moves, movedTo makes the new one.
func (s *step) fold(movedTo *step) {
	e := s.entry
	if s.op == 0 {
		s.foldAsPassedThrough()
		return
	}
	isFirst := !e.isListed
	e.isListed = true
	e.InDoubt = (isFirst || e.InDoubt) && !s.isDone
	if isFirst {
		e.OldName = s.oldName
		if s.op != plan.Create {
			e.Was, e.Access, e.Modified = s.entryType, s.access, s.modified
		}
	}
	// What was there before the run stays until a step takes its place. A step that
	// saved something did that, whatever was planned.
	holdsOriginal := isFirst || (!e.IsRemoved && e.Became == fsys.Missing && e.Was != fsys.Missing)
	removes := s.op&(plan.Update|plan.Delete) != 0 || s.saved != nil
	switch {
	case holdsOriginal && removes:
		e.IsRemoved, e.Saved = true, s.saved
		if e.Was == fsys.Missing {
			e.Was = s.entryType
		}
		if movedTo != nil && s.saved == nil && (movedTo.isDone || !s.isDone) {
			e.MovedTo = movedTo.entry
			if e.NewMode == nil {
				e.Modified = movedTo.modified
			}
		}
	case holdsOriginal && s.op == plan.Metadata:
		e.NewMode = &s.newMode
	}
	switch {
	case s.op == plan.Delete && s.isDone:
		e.Became, e.Written = fsys.Missing, nil
	case s.op&(plan.Create|plan.Update) != 0 || (s.op == plan.Metadata && s.saved != nil):
		e.Became, e.Written = s.entryType, s.written
	case s.written != nil:
		e.Written = s.written
	}
}
