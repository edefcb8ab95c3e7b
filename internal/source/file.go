package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/transform"
	"github.com/treesync/treesync/internal/work"
)

// File is a file or link of a source.
type File struct {
	*origin
	name string
}

// Origin is a File less the name of its copy. It is small, since a plan holds one for every copy.
type Origin struct{ shared *origin }

// Origin returns what is needed to find the file again from the name of its copy.
func (f File) Origin(copyName string) Origin {
	if f.name == copyName {
		return Origin{f.origin}
	}
	own := *f.origin
	own.renamedFrom = f.name
	return Origin{&own}
}

// File returns the file from which a copy with the name is made.
func (o Origin) File(copyName string) File {
	if o.shared == nil {
		return File{}
	}
	return File{origin: o.shared, name: cmp.Or(o.shared.renamedFrom, copyName)}
}

// origin is what the files of one directory mostly share.
type origin struct {
	root   *Root
	dir    *fsys.DirRef
	recipe *transform.Recipe
	// targetDir and targetName, if set, are where a followed link leads.
	targetDir  *fsys.DirRef
	targetName string
	// renamedFrom is the file's name, if its copy has another.
	renamedFrom string
}

func (o origin) withRecipe(recipe *transform.Recipe) *origin {
	o.recipe = recipe
	return &o
}

func (o origin) withTarget(target *fsys.Location) *origin {
	o.targetDir, o.targetName = fsys.FileRef(target)
	return &o
}

// Where returns the directory and the name by which the file is read.
func (f File) Where() (*fsys.DirRef, string) {
	return cmp.Or(f.targetDir, f.dir), cmp.Or(f.targetName, f.name)
}

func (f File) Label() string { return f.dir.Label(f.name) }

func (f File) IsFrom(root *Root) bool { return f.origin != nil && f.root == root }

func (f File) SourcePath() string { return f.dir.PathOf(f.name) }

// DiskPath returns the file's real path, or "" if it is not on the disk.
func (f File) DiskPath() string {
	if f.origin == nil || f.root.Unpack || !f.root.FS.Caps().Disk {
		return ""
	}
	dir, name := f.Where()
	return dir.RealPath(name)
}

func (f File) IncludedBy() *glob.Pattern { return f.root.Include.Root().MatchPath(f.SourcePath()) }

func (f File) Transformed() bool { return f.recipe.Transforms() }

// HasChosenPerm reports whether a rule or a hook gives the copy its permissions.
func (f File) HasChosenPerm() bool { return f.recipe.Perm != 0 }

// Digest stands for the file's source and its recipe in the record. There is none if a hook has a say.
func (f File) Digest() (digest record.Hash, ok bool) {
	return f.recipe.Digest().Number(uint64(f.root.Index)).Number(uint64(f.recipe.Perm)), f.recipe.Hook == nil
}

// Checksummed reports whether damage to the file shows only once it is read to its end.
func (f File) Checksummed() bool { return f.root.Filters.Ref.At.FS.Caps().Checksummed }

func (f File) Volume(w *work.Worker, info fsys.Info) fsys.VolumeCaps {
	dir, _ := f.Where()
	return w.Source.Volume(dir, info.ID.Device)
}

// Fail reports that the file could not be read, or warns that it has vanished.
func (f File) Fail(err error) { f.root.tree.fail("read", f.dir, f.name, err) }

// Stat describes the file, with the permissions that its copy is to have.
func (f File) Stat(w *work.Worker) (fsys.Info, error) {
	info, err := w.Source.Stat(f.Where())
	info.Perm = cmp.Or(f.recipe.Perm, info.Perm)
	return info, err
}

// Narrow takes from the permissions that Stat gave what the file's ACL denies. Open does so by itself.
func (f File) Narrow(w *work.Worker, perm fs.FileMode) fs.FileMode {
	dir, name := f.Where()
	return cmp.Or(f.recipe.Perm, w.Source.ACL(dir, name, perm).Narrow(perm))
}

func (f File) ReadLink(w *work.Worker) (string, error) { return w.Source.ReadLink(f.Where()) }

// Resolves reports whether a link leads to something in its source.
func (f File) Resolves() bool {
	at, err := fsys.Locate(f.root.Filters.Ref.At.FS, f.dir.RealPath(f.name))
	return err == nil && at.Exists()
}

// sameAs reports whether two entries are one file, and would give the same copy.
func (f File) sameAs(w *work.Worker, other File) bool {
	a, errA := f.Stat(w)
	b, errB := other.Stat(w)
	if errA != nil || errB != nil || a.ID != b.ID || a.Perm != b.Perm {
		return false
	}
	if a.Type == fsys.Symlink {
		textA, errA := f.ReadLink(w)
		textB, errB := other.ReadLink(w)
		return errA == nil && errB == nil && textA == textB
	}
	isVerbatim := !f.Transformed() && !other.Transformed()
	if isVerbatim && identity.SameFile(&b, &a, f.Volume(w, a).IDs) {
		return true
	}
	sumA, errA := f.checksum(w)
	sumB, errB := other.checksum(w)
	return errA == nil && errB == nil && sumA == sumB
}

// checksum lets two copies be compared without holding both, for which the budget may have no room.
func (f File) checksum(w *work.Worker) (string, error) {
	content, err := f.Open(w)
	if err != nil {
		return "", err
	}
	defer content.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, work.Stoppable(w.Context(), content.Reader))
	return string(hash.Sum(nil)), err
}

func (f File) refusal(verb string, err error, advice string) *report.Refusal {
	label, reason := f.Label(), errors.Join(report.ErrBadSource, err)
	if _, isLimit := errors.AsType[transform.LimitError](err); isLimit {
		reason = report.ErrLimit
	}
	return report.Refuse(reason, label, fmt.Sprintf("cannot %s %s: %v", verb, report.Quote(label), err), advice)
}

// earlierLimit returns a refusal for a limit that would outrank any of the file's own.
// To reach a limit takes time, which should not be spent again on every file.
func (f File) earlierLimit() *report.Refusal {
	refusal := f.root.tree.Log.Refusal()
	if refusal == nil || !refusal.Is(report.ErrLimit) || refusal.Path > f.Label() {
		return nil
	}
	return refusal
}

type Content struct {
	Reader io.Reader
	// Info has the size and permissions of the copy.
	Info fsys.Info
	// Source is the file as Stat describes it, when it was opened.
	Source      fsys.Info
	file        fsys.Reader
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
	content.Reader, content.Info.Size, content.Info.Sparse = bytes.NewReader(text), int64(len(text)), false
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
func (c *Content) Verify() error {
	now, err := c.file.Info()
	if err == nil && !c.Source.SameVersion(now) {
		return fsys.ErrChanged
	}
	return err
}

func (c *Content) Close() {
	fsys.CloseQuietly(c.file)
	if c.transformed != nil {
		c.transformed.Release()
	}
}
