package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/transform"
	"github.com/treesync/treesync/internal/work"
)

// This file reads the bytes that a file's copy is to hold.

// Content is what a file's copy is to hold. It must be closed.
type Content struct {
	Reader io.Reader
	// Info has the size and permissions of the copy.
	Info fsys.Info
	// Source is the file as Stat describes it, when it was opened.
	Source fsys.Info

	file fsys.Reader
	// transformed, unless nil, is what Reader reads.
	transformed *transform.Content
}

// Open starts to read the file, and transforms it if its recipe says so. It may
// wait for memory, so a worker must close one Content before it opens the next.
func (f File) Open(w *work.Worker) (Content, error) {
	content, err := f.openPlain(w)
	if err != nil || !f.Transformed() {
		return content, err
	}
	content.transformed, err = f.transform(w, content)
	if err != nil {
		content.Close()
		if errors.Is(err, transform.ErrBinary) {
			return f.openPlain(w)
		}
		return Content{}, err
	}
	text := content.transformed.Bytes
	content.Reader = bytes.NewReader(text)
	content.Info.Size = int64(len(text))
	content.Info.Sparse = false
	return content, nil
}

// OpenFile is File.Open for a caller that has no worker. It looks the file up from the
// top of its source, so a worker is faster for many files.
func (t *Tree) OpenFile(ctx context.Context, file File) (content Content, err error) {
	work.Run(ctx, 1, func(w *work.Worker) { content, err = file.Open(w) })
	return content, err
}

// Forget says that the file will not be opened again, which frees what was kept of its
// hook's result for other files.
func (f File) Forget() { f.recipe.Hook.Forget(f.root.tree.budget) }

// transform applies the recipe to an open file. A rule's or a hook's error comes back as a refusal.
func (f File) transform(w *work.Worker, plain Content) (*transform.Content, error) {
	if refusal := f.earlierLimit(); refusal != nil {
		return nil, refusal
	}
	content, err := f.recipe.Apply(w.Context(), f.root.tree.budget, plain.Reader, plain.Info.Size)
	failed, isRuleError := errors.AsType[*transform.RuleError](err)
	if !isRuleError {
		return content, err
	}
	terms := f.root.tree.Log.Terms
	if unknown, ok := errors.AsType[transform.UnknownNameError](err); ok {
		return nil, report.Refuse(report.ErrBadSource, f.Label(),
			fmt.Sprintf("%s:%d: %v", f.Label(), unknown.Line, unknown),
			"add it to "+terms.Spell(option.Expand)+`, or write \$ for a plain dollar`)
	}
	advice := ""
	if f.recipe.Hook == nil {
		advice = "use " + terms.Spell(option.Matching) + " to transform only some files"
	}
	return nil, f.refusal("transform", failed.Err, advice)
}

// Try meets the errors that copying the file would meet in its source, and
// returns the size of the copy.
func (f File) Try(w *work.Worker) (size int64, err error) {
	content, err := f.Open(w)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	if f.Checksummed() {
		_, err = io.Copy(io.Discard, work.Stoppable(w.Context(), content.Reader))
	}
	return content.Info.Size, err
}

// openPlain is Open without the recipe's changes to the bytes.
func (f File) openPlain(w *work.Worker) (Content, error) {
	dir, name := f.Where()
	file, err := w.Open(&w.Source, dir, name)
	if err != nil {
		return Content{}, err
	}
	info, err := file.Info()
	if err == nil && info.Type != fsys.File {
		err = fsys.ErrReplaced
	}
	if err != nil {
		fsys.CloseQuietly(file)
		return Content{}, err
	}
	info.Perm = cmp.Or(f.recipe.Perm, fsys.ReadACL(file, ".", info.Perm).Narrow(info.Perm))
	if volume := f.Volume(w, info); volume.ShowsWrites(&info) { // Otherwise nothing is recorded anyway.
		info.MayBeMapped = fsys.MayBeMapped(file, &info, &volume, !f.root.tree.NoLeases)
	}
	return Content{Reader: file, Info: info, Source: info, file: file}, nil
}

// Bytes returns the whole of a transformed file, which must not be changed. It reports
// false for a file that is read as it is.
func (c *Content) Bytes() ([]byte, bool) {
	if c.transformed == nil {
		return nil, false
	}
	return c.transformed.Bytes, true
}

// Verify returns fsys.ErrChanged if the file has been written since it was opened.
//
// Accepted race: a write that moves neither the size nor a time is missed here. The record
// leaves out a file for which that can happen, so the next run compares it.
func (c *Content) Verify() error {
	now, err := c.file.Info()
	if err == nil && !c.Source.SameVersion(now) {
		return fsys.ErrChanged
	}
	return err
}

// Close closes the file, and gives its memory back to the budget.
func (c *Content) Close() {
	fsys.CloseQuietly(c.file)
	if c.transformed != nil {
		c.transformed.Release()
	}
}
