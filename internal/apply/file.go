package apply

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// attempts is how often a file that changes while it is copied is tried.
const attempts = 4

// readError marks an error as the source's.
type readError struct{ error }

// tornError marks an error after which part of a file could not be removed. It
// does not unwrap, so that the copy is not tried again.
type tornError struct{ error }

// install builds a file or link out of sight, and then gives it its name.
func (a *applier) install(w *work.Worker, t *target, node *plan.Node) {
	name := node.Name
	if !t.hidden {
		name = tempName(t.Ref)
	}
	build := a.buildFile
	if node.Type == fsys.Symlink {
		build = a.buildLink
	}
	err := build(w, t, node, name)
	for try := 1; try < attempts && errors.Is(err, fsys.ErrChanged); try++ {
		err = build(w, t, node, name)
	}
	if err == nil {
		a.publish(w, t, node, name)
		return
	}
	if errors.Is(err, fs.ErrExist) {
		err = errFolds
	}
	if _, torn := errors.AsType[tornError](err); torn && t.hidden {
		a.hidesTorn.Store(true)
	}
	if read, ok := errors.AsType[readError](err); ok {
		node.File.Fail(read.error)
	} else if a.Watch != nil && errors.Is(err, fsys.ErrChanged) {
		a.Watch.StillChanging.Store(true)
		a.Log.Warn(report.Skipped, node.File.Label(), fmt.Sprintf("skipped %q for now: it is still being written", node.File.Label()))
	} else {
		a.fail(w, "copy "+node.File.Label()+" to", t.Dir, node.Name, err)
	}
}

func (a *applier) buildLink(w *work.Worker, t *target, node *plan.Node, name string) error {
	text, err := node.File.ReadLink(w)
	if err != nil {
		return readError{err}
	}
	dir, err := a.open(w, t.Dir)
	if err != nil {
		return err
	}
	if err = dir.Symlink(text, name); err != nil && fsys.Unsupported(err) {
		return fmt.Errorf("cannot make a link here (%w); use %s or %s", report.Cause(err),
			a.Log.Terms.Set(option.SymlinkRule, "follow"), a.Log.Terms.Set(option.SymlinkRule, "skip"))
	}
	return err
}

func (a *applier) buildFile(w *work.Worker, t *target, node *plan.Node, name string) error {
	content, err := node.File.Open(w)
	if err != nil {
		return readError{err}
	}
	defer content.Close()
	dir, err := a.open(w, t.Dir)
	if err != nil {
		return err
	}
	var counted int64
	meter := func(bytes int64) error {
		counted += bytes
		a.Progress.Bytes.Add(bytes)
		return w.Err()
	}
	err = writeFile(dir, name, a.meta(content.Info), func(file fsys.Writer) error {
		if _, err := w.Copier.Copy(file, content.Reader, content.Info, meter); err != nil {
			return err
		}
		return content.Verify()
	})
	if err != nil {
		a.Progress.Bytes.Add(-counted)
	} else if node.Op != plan.Metadata {
		node.Size = content.Info.Size
	}
	return err
}

// writeFile makes a complete file, or leaves none, or returns a tornError.
func writeFile(dir fsys.WriteDir, name string, meta fsys.Meta, write func(fsys.Writer) error) error {
	file, err := dir.Create(name, meta.Perm)
	if err != nil {
		return err
	}
	if err = write(file); err != nil {
		closeQuietly(file)
	} else {
		err = file.Finish(meta)
	}
	if err != nil && dir.Remove(name) != nil {
		return tornError{report.Cause(err)}
	}
	return err
}

func (a *applier) meta(source fsys.Info) fsys.Meta {
	meta := fsys.Meta{Perm: source.Perm, Modified: source.Modified, Flush: a.Fsync}
	if a.NoTimes {
		meta.Modified = time.Time{}
	}
	return meta
}

func closeQuietly(c io.Closer) { _ = c.Close() }
