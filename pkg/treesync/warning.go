package treesync

import "github.com/treesync/treesync/internal/report"

// Warning is something that the user should know, and that is no failure.
type Warning struct {
	Kind WarningKind
	// Path is the path in question, if there is one.
	Path string
	// Message is a whole sentence, which names the path itself.
	Message string
}

// WarningKind tells warnings apart.
type WarningKind = report.Kind

const (
	// WarnSkipped: an entry of a source was not copied. It is a FIFO, a socket or
	// a device, or it vanished, or (when watching) it is still being written.
	WarnSkipped = report.Skipped
	// WarnLeft: an entry of the destination was left as it is. It is a mount
	// point, or someone else's, or it changed after the plan was made.
	WarnLeft = report.Left
	// WarnDuplicate: one file won a path over another, under DuplicatesWarn.
	WarnDuplicate = report.Duplicate
	// WarnEmptySource: one of several sources selects nothing, in a run that deletes.
	WarnEmptySource = report.EmptySource
	// WarnWaiting: another run holds the destination, and this one waits for it.
	WarnWaiting = report.Waiting
	// WarnPolling: Watch cannot get events, and polls instead.
	WarnPolling = report.Polling
	// WarnOwner: replacing files changed their owners.
	WarnOwner = report.Owner
	// WarnNote: a dry run cannot see output that an earlier task has still to make,
	// or a single sync leaves out a command that is a server.
	WarnNote = report.Note
	// WarnHint: a rule probably does not say what was meant.
	WarnHint = report.Hint
)

func exportedWarning(w report.Warning) Warning {
	return Warning{Kind: w.Kind, Path: w.Path, Message: w.Message}
}
