// Package identity decides whether two directories are one, seen through two views.
//
// Inode numbers settle that only on volumes that keep them. Elsewhere they may
// repeat, change or differ between views, so directories that hold the same
// names are suspects, and a temporary name made in one is looked for in the other.
package identity

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
)

// Dir is a directory as one view shows it.
type Dir struct {
	FS   fsys.Filesystem
	Ref  *fsys.DirRef
	Info fsys.Info
	IDs  fsys.IDKind
}

// At returns the directory at a location.
func At(at *fsys.Location) *Dir {
	return &Dir{FS: at.FS, Ref: fsys.RootRef(at, at.Path), Info: at.Info, IDs: at.Volume.IDs}
}

// Name returns the directory's own name.
func (d *Dir) Name() string {
	if d.Ref.At != nil {
		return filepath.Base(d.Ref.At.Path)
	}
	return d.Ref.Name
}

// Verdict is what is known of two directories.
type Verdict uint8

const (
	Different Verdict = iota
	Same
	Unknown
)

// Compare judges by IDs and paths. It reads nothing.
func Compare(a, b *Dir) Verdict {
	onOneVolume := a.Info.ID.Device == b.Info.ID.Device
	switch {
	case a.Info.Type == fsys.Missing || b.Info.Type == fsys.Missing:
		return Different
	case onOneVolume && (a.IDs.Unique() || b.IDs.Unique()):
		if a.Info.ID == b.Info.ID {
			return Same
		}
		return Different
	case a.IDs == fsys.IDsStable && b.IDs == fsys.IDsStable:
		return Different
	case a.FS.Caps().Immutable || b.FS.Caps().Immutable:
		return Different
	case a.FS == b.FS && a.Name() == b.Name() && a.Ref.RealPath("") == b.Ref.RealPath(""):
		return Same
	}
	return Unknown
}

// SameTime reports whether two directories were last changed at one time, as far
// as a view that keeps only whole seconds can tell.
func SameTime(a, b *Dir) bool {
	timeA, timeB := a.Info.Modified, b.Info.Modified
	if timeA.Nanosecond() == 0 || timeB.Nanosecond() == 0 {
		return timeA.Unix() == timeB.Unix()
	}
	return timeA.Equal(timeB)
}

// SameNames reports whether two sorted listings agree, temporary names aside.
// Types are left out, since a view may show a link as its target.
func SameNames(a, b []fsys.Entry) bool {
	for {
		a, b = skipTemporary(a), skipTemporary(b)
		if len(a) == 0 || len(b) == 0 {
			return len(a) == len(b)
		}
		if a[0].Name != b[0].Name {
			return false
		}
		a, b = a[1:], b[1:]
	}
}

func skipTemporary(entries []fsys.Entry) []fsys.Entry {
	first := slices.IndexFunc(entries, func(e fsys.Entry) bool { return !strings.HasPrefix(e.Name, fsys.TempPrefix) })
	if first < 0 {
		return nil
	}
	return entries[first:]
}

// List returns the sorted entries of a directory.
func (d *Dir) List() ([]fsys.Entry, error) {
	var cursor fsys.Cursor
	defer cursor.Close()
	return cursor.List(d.Ref)
}

// Probe makes a temporary name in one directory, and looks for it in another.
// It says Unknown if it cannot write there.
type Probe func(writeIn, lookIn *Dir) Verdict

// Confirm settles whether a directory of a source is one that the sync writes in,
// which it resembles. A nil Probe goes by their looks.
func (probe Probe) Confirm(source, output *Dir) bool {
	if probe == nil {
		return source.Info.LooksLike(output.Info)
	}
	sourceEntries, err := source.List()
	if err != nil {
		return false
	}
	outputEntries, err := output.List()
	if err != nil || !SameNames(sourceEntries, outputEntries) {
		return false
	}
	verdict := probe(output, source)
	if verdict == Unknown {
		return source.Info.LooksLike(output.Info)
	}
	return verdict == Same
}
