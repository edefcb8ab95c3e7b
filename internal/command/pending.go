package command

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/shell"
)

// Pending is the changes that one run of a command is to deal with. It does not depend
// on its History, so the command may run on another goroutine.
type Pending struct {
	isDone, isComplete bool
	changed, deleted   []string
	// note, unless nil, gets the outcome if the command succeeds.
	note    Note
	outcome success
}

// IsDone reports whether the command is known to have succeeded for the destination as it is.
func (p *Pending) IsDone() bool { return p.isDone }

// IsComplete reports whether all that was written is known. If not, call AssumeWritten.
func (p *Pending) IsComplete() bool { return p.isComplete }

// AssumeWritten takes every file and link that the sources give, as paths in the destination.
func (p *Pending) AssumeWritten(given []string) {
	slices.Sort(given)
	p.changed = given
	p.deleted = slices.DeleteFunc(p.deleted, func(path string) bool {
		_, isGiven := slices.BinarySearch(given, path)
		return isGiven
	})
}

// Run is shell.Job.Run with the lists of changes, and notes a success. The lists lie in
// the temporary directory or, if that cannot be written, in spareDir unless it is empty.
func (p *Pending) Run(ctx context.Context, job shell.Job, spareDir string) error {
	err := p.withLists(ctx, job, spareDir, shell.Job.Run)
	if err == nil {
		p.noteSuccess()
	}
	return err
}

// Serve is Run for a server, which has succeeded if it lasted until it was stopped.
func (p *Pending) Serve(ctx context.Context, job shell.Job, spareDir string) error {
	err := p.withLists(ctx, job, spareDir, shell.Job.Serve)
	if _, failed := errors.AsType[*shell.Error](err); !failed {
		p.noteSuccess()
	}
	return err
}

func (p *Pending) noteSuccess() {
	if p.note != nil {
		p.note.WriteNote(p.outcome.encode())
	}
}

// withLists runs a job while the two lists exist.
func (p *Pending) withLists(ctx context.Context, job shell.Job, spareDir string, run func(shell.Job, context.Context) error) error {
	// A container with a read-only root may have nothing but /dev/shm to write in.
	dir, err := p.writeListsInAny(os.TempDir(), spareDir, "/dev/shm")
	if err != nil {
		return &shell.Error{Line: job.Line, Err: fmt.Errorf("its lists of changes cannot be written (%w); set TMPDIR to a directory with room", err)}
	}
	defer removeLists(dir)
	job.Env = slices.Concat(job.Env, []string{
		"TREESYNC_CHANGED=" + filepath.Join(dir, changedName),
		"TREESYNC_DELETED=" + filepath.Join(dir, deletedName),
	})
	return run(job, ctx)
}

const changedName, deletedName = "changed", "deleted"

// writeListsInAny uses the first parent that will do. The error is that of the first of all.
func (p *Pending) writeListsInAny(parents ...string) (dir string, firstErr error) {
	for _, parent := range parents {
		if parent == "" {
			continue
		}
		dir, err := p.writeLists(parent)
		if err == nil {
			return dir, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return "", firstErr
}

// writeLists makes a private directory with the lists, and returns its absolute path.
func (p *Pending) writeLists(parent string) (string, error) {
	// Under such a name it is not copied, and starts no pass, if the parent is in a source.
	dir, err := filepath.Abs(filepath.Join(parent, fsys.TempName(0)))
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	err = writeList(filepath.Join(dir, changedName), p.changed)
	if err == nil {
		err = writeList(filepath.Join(dir, deletedName), p.deleted)
	}
	if err != nil {
		removeLists(dir)
	}
	return dir, err
}

func writeList(name string, paths []string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	for _, path := range paths {
		_, _ = buffered.WriteString(path + "\x00") // Flush reports any error.
	}
	return errors.Join(buffered.Flush(), file.Close())
}

func removeLists(dir string) {
	_ = os.RemoveAll(dir) // On Windows, a process in the background may still have one open.
}
