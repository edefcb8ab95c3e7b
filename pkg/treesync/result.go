package treesync

import (
	"io/fs"
	"time"
)

// Result counts what a sync did or, in a dry run, would do. Files, links and
// directories all count; the destination's root does not.
type Result struct {
	Created, Updated, Deleted int
	// Metadata counts entries of which only the mode or the time was put right.
	Metadata int
	// Unchanged counts entries that were already right.
	Unchanged int
	// Preserved counts stale entries that were kept. A directory that was not
	// entered counts once.
	Preserved int
	// Bytes is the size of the files that were written.
	Bytes int64
	// Errors counts the entries that could not be read or written.
	Errors int
	// Backup is the dated folder that was made in Spec.BackupDir, if any.
	Backup string
	// DryRun says that nothing was really done.
	DryRun bool
	// Partial marks a quick pass of [Watch], which only creates and updates, and
	// only where it saw events. A full pass follows.
	Partial bool

	changed bool
}

// Changed reports whether anything but times changed.
func (r Result) Changed() bool { return r.changed }

// Op is a kind of change.
type Op string

// The kinds of change. A directory that becomes something else, or the
// reverse, is an OpDelete and then an OpCreate.
const (
	OpCreate   Op = "create"
	OpUpdate   Op = "update"
	OpMetadata Op = "metadata"
	OpDelete   Op = "delete"
)

// EntryType is the type of an entry of a directory.
type EntryType string

// The types of entry. TypeOther is a FIFO, a socket or a device.
const (
	TypeFile    EntryType = "file"
	TypeDir     EntryType = "dir"
	TypeSymlink EntryType = "symlink"
	TypeOther   EntryType = "other"
)

// Change is one change to the destination.
type Change struct {
	Op Op
	// Path is slash-separated and relative to the destination.
	Path string
	Type EntryType
	// TimeOnly marks an OpMetadata that sets nothing but the modification time.
	TimeOnly bool
	// Under Spec.Diff, Diff is a unified diff of an updated text file, or a line
	// that says why there is none; OldMode and NewMode are set if the mode changes.
	Diff             string
	OldMode, NewMode fs.FileMode
}

// Progress says how far a sync has come.
type Progress struct {
	// Planning is true until the totals are known. Meanwhile Files counts the
	// entries that have been looked at.
	Planning bool
	// Files and TotalFiles count the entries to create, update or delete.
	Files, TotalFiles int64
	// Bytes and TotalBytes measure the files to write.
	Bytes, TotalBytes int64
	// Elapsed is the time since the sync began.
	Elapsed time.Duration
	// Done marks the last report, whether or not the sync succeeded.
	Done bool
}
