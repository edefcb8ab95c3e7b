package trash

import (
	"bufio"
	"cmp"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// This file writes a run's list, and history.go reads it. Each pass writes its whole
// plan before its first change, so that a killed run can be undone, and then a line for
// each thing that it has done. An entry names its directory by number, so the list does
// not grow with the depth.

// The keywords of the list. N is an entry's number within its pass.
const (
	keyPass   = "pass"   // time
	keyIn     = "in"     // N parent name type access
	keyCreate = "create" // N parent name type
	keyUpdate = "update" // N parent name type
	keyDelete = "delete" // N parent name type, and a directory's access
	keyMode   = "mode"   // N parent name type access modified, and the new permissions
	keyName   = "name"   // N, and how the entry was spelt before
	keyMove   = "move"   // N, the N of the deleted name, and the file's modification time
	keySaved  = "saved"  // N foreign|own size modified
	keyDone   = "done"   // N
	keyWrote  = "wrote"  // N size modified changed inode permissions target
	keyEnd    = "end"
	keyBack   = "back" // an undo has put an entry back: its number within the history
)

// heartbeat is the longest that a change can follow the list's last write. So a killed
// run wrote nothing later than that after the list's modification time.
const heartbeat = 50 * time.Millisecond

// listWriter appends to a list. It is safe for concurrent use. A failed write is
// remembered, and ends the writing: the list then reads as that of a killed run.
type listWriter struct {
	mu        sync.Mutex
	file      *os.File
	buffer    *bufio.Writer
	lastWrite time.Time
}

func (f *Folder) openList() (*listWriter, error) {
	file, err := openToAppend(filepath.Join(f.Path, listName))
	if err != nil {
		return nil, err
	}
	return &listWriter{file: file, buffer: bufio.NewWriterSize(file, 32<<10)}, nil
}

// add writes the line that build makes.
func (l *listWriter) add(build func(line) line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.buffer.Write(build(l.buffer.AvailableBuffer()).end())
}

// beat precedes each change, and writes the list out if that is due.
func (l *listWriter) beat() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.lastWrite) > heartbeat {
		_ = l.buffer.WriteByte('\n') // There may be nothing else to write.
		_ = l.writeOut()
	}
}

// writeOut is called with the lock held, or while nobody else uses the list.
func (l *listWriter) writeOut() error {
	l.lastWrite = time.Now()
	return l.buffer.Flush()
}

func (l *listWriter) close() error {
	l.add(func(text line) line { return text.word(keyEnd) })
	return cmp.Or(l.writeOut(), l.file.Close())
}

// addPlan writes what a pass is about to do. With flush, that is then on the device.
func (l *listWriter) addPlan(w *work.Worker, p *plan.Plan, began time.Time, flush bool) error {
	l.add(func(text line) line { return text.word(keyPass).time(began) })
	l.addNode(w, nil, 0, &p.Top)
	if err := l.writeOut(); err != nil || !flush {
		return err
	}
	return l.file.Sync()
}

func (l *listWriter) addNode(w *work.Worker, dir *plan.Dir, parent int32, node *plan.Node) {
	if blocker := node.Blocker(); blocker != nil {
		l.addNode(w, dir, parent, blocker)
	}
	if !node.Involves(plan.Visible) {
		return
	}
	var access fsys.Access
	if node.Dir != nil && node.Op != plan.Create {
		access = accessBefore(w, node)
	} else if node.Op == plan.Metadata {
		access = fileAccessBefore(w, dir, node)
	}
	l.add(func(text line) line { return describeNode(text, parent, node, access) })
	if detail := node.Detail; detail != nil && detail.OldName != "" {
		l.add(func(text line) line { return text.word(keyName).number(int64(node.Index)).text(detail.OldName) })
	}
	if move := node.Move(); move != nil {
		l.add(func(text line) line {
			return text.word(keyMove).number(int64(node.Index)).number(int64(move.Node.Index)).time(node.Detail.Dest.Modified)
		})
	}
	if node.Dir == nil {
		return
	}
	for i := range node.Dir.Nodes {
		l.addNode(w, node.Dir, node.Index, &node.Dir.Nodes[i])
	}
}

// accessBefore describes a directory that exists. Its ACL is read only if an undo may
// have to make the directory again, or set its mode.
func accessBefore(w *work.Worker, node *plan.Node) fsys.Access {
	dir := node.Dir
	access := fsys.Access{Perm: dir.OldPerm, Owner: dir.OldOwner}
	if node.Op == 0 && dir.Below&(plan.Update|plan.Delete) == 0 {
		return access
	}
	handle, err := w.Dest.Enter(dir.Ref)
	if err != nil {
		return access // Nothing in it can be changed either.
	}
	if now, err := fsys.AccessOf(handle); err == nil {
		return now
	}
	return access
}

func fileAccessBefore(w *work.Worker, dir *plan.Dir, node *plan.Node) fsys.Access {
	was := &node.Detail.Dest
	access := fsys.Access{Perm: was.Perm, Owner: was.Owner}
	if !node.TimeOnly {
		access.ACL = w.Dest.ACL(dir.Ref, node.Name, was.Perm)
	}
	return access
}

// describeNode returns a node's line. The access is what its entry has now.
func describeNode(text line, parent int32, node *plan.Node, access fsys.Access) line {
	start := func(keyword string) line {
		return text.word(keyword).number(int64(node.Index)).number(int64(parent)).text(node.Name).word(node.Type.String())
	}
	isDir := node.Dir != nil
	switch {
	case node.Op == plan.Create:
		return start(keyCreate)
	case node.Op == plan.Delete && isDir:
		return start(keyDelete).access(access)
	case node.Op == plan.Delete:
		return start(keyDelete)
	case node.Op == plan.Update && !isDir:
		return start(keyUpdate)
	case node.Op&plan.Visible == 0:
		return start(keyIn).access(access)
	case isDir:
		return start(keyMode).access(access).time(time.Time{}).perm(node.Dir.Perm)
	}
	return start(keyMode).access(access).time(node.Detail.Dest.Modified).perm(node.Detail.Wanted.Perm)
}
