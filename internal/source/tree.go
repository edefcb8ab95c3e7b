package source

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

// Inputs is the circumstances of one run.
type Inputs struct {
	// Dest, and Backup and Cache unless they are nil, are never read as part of a source.
	Dest, Backup, Cache *fsys.Location
	// Probe, unless nil, tells whether a directory is one of those through another view.
	Probe identity.Probe
	// Only, unless nil, names the only paths of the destination that matter. It
	// does not go with EachFile, which may move any file there.
	Only pathtree.Tree
	// Hints asks for slips in the patterns to be looked out for.
	Hints bool
	// OnOmit, unless nil, is told of what is left out. It is called concurrently.
	OnOmit func(Omission)
	Log    *report.Log
}

// Omission is an entry of a source that does not reach the destination.
type Omission struct {
	// Target is where it would have landed, and Label where it is.
	Target, Label string
	Reason        string
}

// Tree is the tree that the sources give, for one run.
type Tree struct {
	*Config
	Inputs
	// Roots has no entry for an optional source that is missing.
	Roots    []*Root
	archives []io.Closer
	// ignore holds the ignore file that applies from a source's root.
	ignore  map[*Source]*glob.IgnoreFile
	outputs outputs
	// followed maps the inode number of each directory that a link led to, to a followedLink.
	followed sync.Map
	// utf16 holds the labels of the files that transform passed over.
	utf16 sync.Map
}

// Root is a source that has been found.
type Root struct {
	*Source
	// At is the source as it was named: for an archive, its file.
	At *fsys.Location
	// Scope is that of the top directory or, for a single file, of the one that holds it.
	Scope Scope
	// File is the name of a source that is a single file.
	File     string
	tree     *Tree
	slips    *glob.Slips
	selected atomic.Bool
}

// Open finds the sources. It reads no directory yet.
func Open(config *Config, inputs Inputs) (*Tree, error) {
	ignore, err := config.readIgnoreFiles()
	if err != nil {
		return nil, err
	}
	t := &Tree{Config: config, Inputs: inputs, ignore: ignore, outputs: newOutputs(inputs.Outputs())}
	for _, source := range config.Sources {
		if err := t.open(source); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t, nil
}

// Close closes the archives.
func (t *Tree) Close() {
	for _, archive := range t.archives {
		_ = archive.Close() // It was only read.
	}
}

// Locate finds a source, or returns nil if it is missing.
func (s *Source) Locate() (*fsys.Location, error) {
	at, err := fsys.Locate(s.FS, s.Path)
	switch {
	case fsys.Absent(err):
		return nil, nil
	case err != nil && !fsys.BadPath(err):
		return nil, report.Failure("read", s.Path, err)
	case err != nil:
		return nil, report.Refuse(report.ErrBadSource, s.Path,
			fmt.Sprintf("the source %q cannot be reached: %v", s.Path, report.Cause(err)), "check the path")
	case !at.Exists():
		return nil, nil
	}
	return at, nil
}

func (t *Tree) open(source *Source) error {
	at, err := source.Locate()
	if err != nil || at == nil && source.Optional {
		return err
	}
	if at == nil {
		return source.Missing()
	}
	if _, inside := at.Within(t.Dest); inside {
		return source.InsideDest()
	}
	root := &Root{Source: source, At: at, tree: t}
	place := fsys.RootRef(at, source.Path)
	switch {
	case source.Unzip:
		if place.At, err = t.openArchive(source, at); err != nil {
			return err
		}
	case at.Info.Type != fsys.Directory:
		parent, _ := at.Parent()
		place, root.File = fsys.RootRef(parent, filepath.Dir(filepath.Clean(source.Path))), filepath.Base(source.Path)
	}
	root.Scope = root.topScope(place)
	t.Roots = append(t.Roots, root)
	return nil
}

// Missing is the refusal for a source that is not there.
func (s *Source) Missing() *report.Refusal {
	return report.Refuse(report.ErrSourceMissing, s.Path, fmt.Sprintf("the source %q does not exist", s.Path), "check the path, or create it")
}

// InsideDest is the refusal for a source that the sync would delete or overwrite.
func (s *Source) InsideDest() *report.Refusal {
	return report.Refuse(report.ErrOverlap, s.Path,
		fmt.Sprintf("the source %q is the destination or lies inside it, so the sync would destroy it", s.Path),
		"sync into another directory")
}

func (t *Tree) openArchive(source *Source, at *fsys.Location) (*fsys.Location, error) {
	refuse := func(err error) error {
		return report.Refuse(report.ErrBadSource, source.Path,
			fmt.Sprintf("cannot unzip %q: %v", source.Path, report.Cause(err)), "give a sound zip or jar file")
	}
	if at.Info.Type != fsys.File {
		return nil, refuse(errors.New("it is not a file"))
	}
	entries, closer, err := fsys.OpenZip(at, source.Duplicates)
	if err != nil {
		return nil, refuse(err)
	}
	t.archives = append(t.archives, closer)
	return fsys.Locate(entries, ".")
}

// Holder returns the source's directory or, for a file or an archive, the one that holds it.
func (r *Root) Holder() *identity.Dir {
	if r.At.Info.Type == fsys.Directory {
		return identity.At(r.At)
	}
	parent, _ := r.At.Parent()
	return identity.At(parent)
}

// IsLoneFile reports whether the only source is one plain file.
func (t *Tree) IsLoneFile() bool {
	return len(t.Sources) == 1 && len(t.Roots) == 1 && t.Roots[0].File != ""
}

// Listed reports whether every source is a list of paths, so that a run need not see whole directories.
func (t *Tree) Listed() bool { return false }

// Selected reports whether the walk has met a file or link that the source gives.
func (r *Root) Selected() bool { return r.selected.Load() }

// CheckPresent refuses if a source has been removed, or its directory replaced,
// since it was found: what it no longer gives must not be taken for stale.
func (t *Tree) CheckPresent() {
	for _, r := range t.Roots {
		now, err := r.At.FS.Stat(r.At.Path)
		if err != nil && !fsys.Absent(err) {
			t.Log.Fail("read", r.Path, err)
		} else if r.isReplacedBy(now) {
			t.Log.Refuse(r.Missing())
		}
	}
}

func (r *Root) isReplacedBy(now fsys.Info) bool {
	was := r.At.Info
	if now.Type != fsys.Directory || was.Type != fsys.Directory {
		return now.Type != was.Type
	}
	// Where numbers change by themselves, a new directory also shows by its time.
	isNew := now.ID != was.ID && !now.Modified.Equal(was.Modified)
	return isNew || r.At.Volume.IDs.Replaced(was.ID, now.ID)
}

func (r *Root) omit(place *fsys.DirRef, name string, isDir bool, reason fmt.Stringer) {
	if r.tree.OnOmit == nil {
		return
	}
	if target, ok := r.Target(place.PathOf(name), isDir); ok {
		r.tree.OnOmit(Omission{Target: target, Label: place.Label(name), Reason: reason.String()})
	}
}

// because is a reason for an omission that needs no working out.
type because string

func (b because) String() string { return string(b) }
