package report

import (
	"io/fs"
	"log/slog"
	"time"
)

// This file has the values that a run gives its caller. Package treesync exports them.

// Result counts what a sync did or, in a dry run, would do. Files, links and
// directories all count; the destination's root does not.
type Result struct {
	Created, Updated, Deleted int
	// Moved counts the files that got a new name instead of being copied again. Each
	// is also in Created and in Deleted, and adds nothing to Bytes.
	Moved int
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
	// Postponed counts the entries that a pass of Watch has left to a later one.
	Postponed int
	// Run is the ID of the run's folder in Spec.TrashDir, by which it can be undone.
	// It is empty if the run has none.
	Run string
	// Trashed counts the foreign files and links that were saved in Spec.TrashDir:
	// those that the record does not know as copies that a sync made. For an undo it counts all.
	Trashed int
	// TrashedFrom is then the destination, as Undo takes it.
	TrashedFrom string
	// KnownForeign says that a record shows that no sync wrote those. Without one, any may have.
	KnownForeign bool
	// Undone is the run that an undo takes back. It is nil for a sync.
	Undone *TrashFolder
	// Backup is the dated folder that was made in Spec.BackupDir, if any.
	Backup string
	// DryRun says that nothing was really done.
	DryRun bool
	// Partial marks a quick pass of Watch, which only creates and updates, and
	// only where it saw events. A full pass follows.
	Partial bool

	changed bool
}

// Changed reports whether anything but times changed.
func (r Result) Changed() bool { return r.changed }

// MarkChanged makes a result's Changed method report true.
func MarkChanged(r *Result) { r.changed = true }

// LogValue makes a result a group of attributes for [log/slog].
func (r Result) LogValue() slog.Value {
	attrs := []slog.Attr{
		slog.Bool("changed", r.changed),
		slog.Int("created", r.Created),
		slog.Int("updated", r.Updated),
		slog.Int("metadata", r.Metadata),
		slog.Int("deleted", r.Deleted),
		slog.Int("unchanged", r.Unchanged),
		slog.Int("preserved", r.Preserved),
		slog.Int64("bytes", r.Bytes),
		slog.Int("errors", r.Errors),
	}
	if r.DryRun {
		attrs = append(attrs, slog.Bool("dryRun", true))
	}
	if r.Partial {
		attrs = append(attrs, slog.Bool("partial", true))
	}
	if r.Moved > 0 {
		attrs = append(attrs, slog.Int("moved", r.Moved))
	}
	if r.Run != "" {
		attrs = append(attrs, slog.String("run", r.Run))
	}
	if r.Trashed > 0 {
		attrs = append(attrs, slog.Int("trashed", r.Trashed))
	}
	if r.Backup != "" {
		attrs = append(attrs, slog.String("backup", r.Backup))
	}
	return slog.GroupValue(attrs...)
}

// TrashFolder is what the trash holds of one run.
type TrashFolder struct {
	// ID names the run. Undoes, unless empty, is the ID of the run that it took back.
	ID, Undoes string
	// Path is the directory that holds the files, at their paths in the destination.
	Path string
	// Into is the absolute path of the destination, and From has those of the sources, with commas between them.
	Into, From string
	// Time is when the run began to write.
	Time time.Time
	// Files counts the files and links, and Bytes the blocks that they use. Trashed counts
	// those among them that stay for 14 days, as Result.Trashed does.
	Files, Trashed int
	Bytes          int64
}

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

// LogValue makes a change a group of attributes for [log/slog].
func (c Change) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("op", string(c.Op)), slog.String("path", c.Path), slog.String("type", string(c.Type))}
	if c.TimeOnly {
		attrs = append(attrs, slog.Bool("timeOnly", true))
	}
	return slog.GroupValue(attrs...)
}

// Progress says how far a sync has come.
type Progress struct {
	// Planning is true until the totals are known. Meanwhile Files counts the
	// entries that have been looked at, and Bytes the bytes compared.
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

// Warning is something that the user should know, and that is no failure.
type Warning struct {
	Kind Kind
	// Path is the path in question, if there is one.
	Path string
	// Message is a whole sentence, which names the path itself.
	Message string
}

// Kind tells warnings apart.
type Kind string

// The kinds of warning. Package treesync says what each means.
const (
	Skipped     Kind = "skipped"
	Left        Kind = "left"
	Held        Kind = "held"
	Duplicate   Kind = "duplicate"
	EmptySource Kind = "empty-source"
	Waiting     Kind = "waiting"
	Polling     Kind = "polling"
	Hint        Kind = "hint"
	Owner       Kind = "owner"
	Note        Kind = "note"
)

// Explanation says what a sync would do with one path, and why.
type Explanation struct {
	// Path is slash-separated and relative to the destination.
	Path    string
	Verdict Verdict
	// From is the file or directory of a source that gives the path, if one does.
	From string
	// Reasons are for people to read, in the order in which they take effect.
	Reasons []string
}

// Verdict is what a sync would do with a path.
type Verdict string

// The verdicts. VerdictAbsent is for a path that is not in the destination, and
// would not be put there.
const (
	VerdictCopied    Verdict = "copied"
	VerdictUpdated   Verdict = "updated"
	VerdictUnchanged Verdict = "unchanged"
	VerdictPreserved Verdict = "preserved"
	VerdictDeleted   Verdict = "deleted"
	VerdictAbsent    Verdict = "absent"
)
