package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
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

// withRecipe returns a copy for a file that has a recipe of its own.
func (o origin) withRecipe(recipe *transform.Recipe) *origin {
	o.recipe = recipe
	return &o
}

// withTarget returns a copy for a file that is read from another place.
func (o origin) withTarget(target *fsys.Location) *origin {
	o.targetDir, o.targetName = fsys.FileRef(target)
	return &o
}

// Where returns the directory and the name by which the file is read.
func (f File) Where() (*fsys.DirRef, string) {
	return cmp.Or(f.targetDir, f.dir), cmp.Or(f.targetName, f.name)
}

// Label names the file as messages do.
func (f File) Label() string { return f.dir.Label(f.name) }

// IsFrom reports whether a source gives the file. None gives the zero File.
func (f File) IsFrom(root *Root) bool { return f.origin != nil && f.root == root }

// SourcePath returns the slash-separated path in the file's source.
func (f File) SourcePath() string { return f.dir.PathOf(f.name) }

// DiskPath returns the file's real path, or "" if it is not on the disk.
func (f File) DiskPath() string {
	if f.origin == nil || f.root.Unpack || !f.root.FS.Caps().Disk {
		return ""
	}
	dir, name := f.Where()
	return dir.RealPath(name)
}

// IncludedBy returns the include pattern that selects the file, or nil if there are none.
func (f File) IncludedBy() *glob.Pattern { return f.root.Include.Root().MatchPath(f.SourcePath()) }

// Transformed reports whether the copy's bytes may differ from the file's.
func (f File) Transformed() bool { return f.recipe.Transforms() }

// HasChosenPerm reports whether a rule or a hook gives the copy its permissions.
func (f File) HasChosenPerm() bool { return f.recipe.Perm != 0 }

// Digest stands for the file's source and its recipe in the record. There is none if a hook has a say.
func (f File) Digest() (digest record.Hash, ok bool) {
	digest = f.recipe.Digest().Number(uint64(f.root.Index)).Number(uint64(f.recipe.Perm))
	return digest, f.recipe.Hook == nil
}

// Checksummed reports whether damage to the file shows only once it is read to its end.
func (f File) Checksummed() bool { return f.root.Filters.Ref.At.FS.Caps().Checksummed }

// Volume describes the volume of the file, which info describes.
func (f File) Volume(w *work.Worker, info fsys.Info) fsys.VolumeCaps {
	dir, _ := f.Where()
	return w.Source.Volume(dir, info.ID.Device)
}

// Fail reports that the file could not be read, or warns that it has vanished.
func (f File) Fail(err error) { f.root.tree.failToRead(f.dir, f.name, err) }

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

// ReadLink returns the text of a link.
func (f File) ReadLink(w *work.Worker) (string, error) { return w.Source.ReadLink(f.Where()) }

// Resolves reports whether a link leads to something in its source.
func (f File) Resolves() bool {
	at, err := fsys.Locate(f.root.Filters.Ref.At.FS, f.dir.RealPath(f.name))
	return err == nil && at.Exists()
}

// refusal says that a rule or a hook has failed for the file.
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
