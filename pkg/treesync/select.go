package treesync

import (
	"context"
	"io/fs"

	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/selection"
)

// Selection is what the sources of a [Spec] give, as a read-only filesystem. It is
// safe for concurrent use.
//
// Its entries are those that [Select] found, and a file's bytes are read when it is
// opened. Files can seek. Open and Stat follow a link only within the selection, so one
// that is absolute or leads out of it does not exist for them.
type Selection struct {
	files *selection.FS
	gate  *callback.Gate
}

var _ interface {
	fs.ReadDirFS
	fs.ReadLinkFS
	fs.StatFS
} = (*Selection)(nil)

// Select returns what a sync would put in an empty directory: the sources after their
// filters, renames, rules on text, modes and hooks. It writes nothing. The selection
// must be closed, and ctx bounds only this call.
//
// Spec.Into may be empty. If it is set, it is left out of a source that holds it, as in
// a sync. Options about the destination have no effect. The errors are those of [Sync],
// likely mistakes included, but an empty selection is none.
func Select(ctx context.Context, spec Spec) (*Selection, error) {
	shared := newCompiler(&callback.Gate{})
	shared.intoIsOptional = true
	c, err := shared.compile(spec, shared.adapt(spec.Filesystem))
	if err != nil {
		return nil, err
	}
	ctx, leave := c.gate.Enter(ctx)
	defer leave()
	files, err := selection.Read(ctx, c.job)
	if err != nil {
		return nil, err
	}
	return &Selection{files: files, gate: c.gate}, nil
}

// Open opens a file or a directory. A file that is written while it is read gives an
// error in place of [io.EOF].
func (s *Selection) Open(name string) (fs.File, error) {
	defer s.gate.RaisePanic() // A File.Transform may be called again.
	return s.files.Open(name)
}

// ReadDir returns the entries of a directory, sorted by name.
func (s *Selection) ReadDir(name string) ([]fs.DirEntry, error) { return s.files.ReadDir(name) }

// Stat describes an entry as its copy would be. Directories have no time.
func (s *Selection) Stat(name string) (fs.FileInfo, error) { return s.files.Stat(name) }

// Lstat is Stat, but describes a link itself.
func (s *Selection) Lstat(name string) (fs.FileInfo, error) { return s.files.Lstat(name) }

// ReadLink returns the text of a link.
func (s *Selection) ReadLink(name string) (string, error) { return s.files.ReadLink(name) }

// Close lets go of the archives among the sources. After it nothing can be opened or
// read. It may be called more than once, and the error is always nil.
func (s *Selection) Close() error {
	s.files.Close()
	return nil
}
