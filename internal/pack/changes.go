package pack

import (
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file tells others what a plan changes. All paths are those of the archive, with the prefix.

var reportedOps = [...]report.Op{created: report.OpCreate, updated: report.OpUpdate, retouched: report.OpMetadata, unchanged: ""}

func (p *Plan) hasChanges() bool {
	return len(p.deleted) > 0 || slices.ContainsFunc(p.entries, func(e *entry) bool { return e.change != unchanged })
}

// Changes yields the changes in path order, each with the file or link of a source that it
// packs, if there is one. No change is TimeOnly, since an entry's date is part of the archive's bytes.
func (p *Plan) Changes() iter.Seq2[report.Change, source.File] {
	return func(yield func(report.Change, source.File) bool) {
		deleted := p.deleted
		for _, e := range p.entries {
			if e.change == unchanged {
				continue
			}
			for len(deleted) > 0 && e.comparePath(deleted[0].path) >= 0 {
				if !yield(deleted[0].report(), source.File{}) {
					return
				}
				deleted = deleted[1:]
			}
			if !yield(e.report(), e.file()) {
				return
			}
		}
		for _, d := range deleted {
			if !yield(d.report(), source.File{}) {
				return
			}
		}
	}
}

func (e *entry) report() report.Change {
	return report.Change{Op: reportedOps[e.change], Path: e.path(), Type: report.EntryType(e.kind.String())}
}

func (d deletion) report() report.Change {
	return report.Change{Op: report.OpDelete, Path: d.path, Type: report.EntryType(d.kind.String())}
}

// Counts returns a result that has only the counts of the entries, and the size of the files that are new or updated.
func (p *Plan) Counts() report.Result {
	result := report.Result{Deleted: len(p.deleted)}
	counts := [...]*int{created: &result.Created, updated: &result.Updated, retouched: &result.Metadata, unchanged: &result.Unchanged}
	for _, e := range p.entries {
		*counts[e.change]++
		if e.isWritten() {
			result.Bytes += e.size
		}
	}
	return result
}

// isWritten reports whether an entry's content is new to the archive.
func (e *entry) isWritten() bool { return e.change == created || e.change == updated }

// KeptFiles counts the files and links that both archives have.
func (p *Plan) KeptFiles() (count int) {
	for _, e := range p.entries {
		if e.kind != fsys.Directory && e.change != created {
			count++
		}
	}
	return count
}

// Find returns the change to the entry that the sources give at a path, with an empty Op if
// it is right, and its file or link. It reports whether they give one.
func (p *Plan) Find(path string) (_ report.Change, _ source.File, isGiven bool) {
	at, found := p.find(path, 0)
	if !found {
		return report.Change{}, source.File{}, false
	}
	return p.entries[at].report(), p.entries[at].file(), true
}

// Deletes reports whether the old archive has an entry at a path that the new one lacks.
func (p *Plan) Deletes(path string) bool {
	_, found := slices.BinarySearchFunc(p.deleted, path, func(d deletion, path string) int { return comparePaths(d.path, path) })
	return found
}

// Revision is an entry that both archives have, and that changes.
type Revision struct {
	Path             string
	OldType, NewType fsys.Type
	OldPerm, NewPerm fs.FileMode
	// Old reads the old content or link text, and File is the source of the new. Both are set only for an update.
	Old  io.Reader
	File source.File
}

// EachRevision reads the old archive once more, to show what changes in it. A revision
// is valid only during its call. Those that cannot be read are left out.
func (p *Plan) EachRevision(w *work.Worker, show func(Revision)) {
	if p.old == nil {
		return
	}
	zipContent := newZipContentReader()
	_ = p.old.scan(w.Context(), p.Format, func(old *oldEntry) (err error) {
		at, found := p.find(cleanPath(old.name), 0)
		if !found || p.entries[at].change == created || p.entries[at].change == unchanged {
			return nil
		}
		e := p.entries[at]
		revision := Revision{Path: e.path(), OldType: old.kind, NewType: e.kind, OldPerm: old.perm.fileMode(), NewPerm: e.perm.fileMode()}
		switch {
		case e.change != updated:
		case p.Format == option.PackZip:
			revision.Old, err = zipContent.open(p.old, old.data)
		case old.kind == fsys.Symlink:
			revision.Old = strings.NewReader(old.link)
		default:
			revision.Old = old.content
		}
		if revision.Old != nil {
			revision.File = e.file()
		}
		if err == nil {
			show(revision)
		}
		return nil
	})
}
