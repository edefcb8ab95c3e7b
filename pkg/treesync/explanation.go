package treesync

import (
	"github.com/treesync/treesync/internal/engine"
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

func exportedExplanation(e engine.Explanation) Explanation {
	return Explanation{Path: e.Path, Verdict: Verdict(e.Verdict), From: e.From, Reasons: e.Reasons}
}
