package source

import (
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file decides between entries that land at one path.

// merge makes one entry of those that share a name: directories are laid over each other,
// and one file wins. A file against a directory is refused.
func (d *Dir) merge(w *work.Worker, namesakes []Entry) Entry {
	var file, dir Entry
	// last is the chain that was joined last, which spares going over all of them each time.
	var last *layer
	for _, entry := range namesakes {
		if entry.isFile() {
			entry.File.root.noteSelected()
			file = d.chooseDuplicate(w, file, entry)
			continue
		}
		if dir.Dir == nil {
			dir = entry
		}
		chain(last, entry.Dir.layers)
		last = entry.Dir.layers
	}
	if file.Type == fsys.Missing {
		return dir
	}
	if dir.Dir.HasContent(w) {
		target := d.at.PathOf(file.Name)
		cause := fmt.Sprintf("%s is given as a file by %s and as a directory by %s",
			report.Quote(target), report.Quote(file.File.Label()), report.Quote(dir.Dir.Label(w)))
		file.File.root.tree.Log.Refuse(report.Refuse(report.ErrDuplicate, target, cause, "exclude or rename one of them"))
	}
	return file
}

// chooseDuplicate decides between two files by the rule of the later one's source.
// The earlier one may be the zero Entry.
func (d *Dir) chooseDuplicate(w *work.Worker, earlier, later Entry) Entry {
	if earlier.Type == fsys.Missing {
		return later
	}
	root, target := later.File.root, d.at.PathOf(later.Name)
	winner, loser := earlier, later
	if root.Duplicates.LastWins() {
		winner, loser = later, earlier
	}
	if earlier.File.sameAs(w, later.File) {
		return winner
	}
	both := fmt.Sprintf("%s is given by both %s and %s", report.Quote(target), report.Quote(earlier.File.Label()), report.Quote(later.File.Label()))
	switch {
	case root.Duplicates == option.DuplicatesWarn:
		root.tree.Log.Warn(report.Duplicate, target, both+"; the last is used")
	case !root.Duplicates.FirstWins() && !root.Duplicates.LastWins():
		terms := root.tree.Log.Terms
		advice := "choose with " + terms.Set(option.DuplicateRule, "first") + " or last"
		if terms != option.TermsFlags { // A flag applies to all sources, and would exclude both.
			advice = "exclude it in one source, or " + advice
		}
		root.tree.Log.Refuse(report.Refuse(report.ErrDuplicate, target, both, advice))
	}
	if root.tree.OnOmit != nil {
		root.tree.OnOmit(Omission{Target: target, Label: loser.File.Label(), Reason: "the rule for duplicates, which prefers " + winner.File.Label()})
	}
	return winner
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
