package plan

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

// This file holds the refusals that concern the destination.

// LocateDest finds the destination, and refuses one that cannot or should not be synced into.
func LocateDest(on fsys.Filesystem, into string, deletes bool) (*fsys.Location, error) {
	dest, err := LocateDir(on, into, "the destination")
	if err != nil || !deletes {
		return dest, err
	}
	refuse := func(what string) error {
		return report.Refuse(report.ErrDangerousInto, into,
			fmt.Sprintf("the destination %q is %s, and all else in it would be deleted", into, what),
			"sync into a subdirectory, or use --no-delete")
	}
	if len(dest.Way) == 0 || dest.Exists() && dest.Info.ID == dest.Way[0].Dir {
		return nil, refuse("the root of the filesystem")
	}
	// A home that cannot be reached is judged by the nearest directory above it that can.
	homePath, _ := os.UserHomeDir()
	for path, below := homePath, ""; homePath != "" && path != below; path, below = filepath.Dir(path), path {
		home, err := fsys.Locate(on, path)
		if err != nil {
			continue
		}
		switch rest, within := home.Within(dest); {
		case !within:
			return dest, nil
		case rest == "" && path == homePath:
			return nil, refuse("your home directory")
		}
		return nil, refuse("above your home directory")
	}
	return dest, nil
}

// LocateDir finds a directory that is to be written in, and may be missing yet.
func LocateDir(on fsys.Filesystem, path, role string) (*fsys.Location, error) {
	refuse := func(problem, advice string) error {
		return report.Refuse(report.ErrInvalidSpec, path, fmt.Sprintf("%s %q %s", role, path, problem), advice)
	}
	dir, err := fsys.Locate(on, path)
	switch {
	case err != nil && !fsys.BadPath(err):
		return nil, report.Failure("reach", path, err)
	case err != nil:
		return nil, refuse(fmt.Sprint("cannot be reached: ", report.Cause(err)), "check the path")
	case dir.Exists() && dir.Info.Type != fsys.Directory:
		return nil, refuse("is a file", "name a directory")
	case !dir.Exists() && dir.Dangles():
		return nil, refuse("is behind a link that points to nothing", "create what it points to, or remove the link")
	}
	return dir, nil
}

// check judges the finished plan as a whole.
func (p *planner) check(plan *Plan) {
	p.sources.CheckPresent()
	deletions, _ := plan.Count(Delete)
	if deletions == 0 || p.log.Failed() {
		return // After a failure nothing is deleted.
	}
	entries := report.Count(deletions, "entry", "entries")
	var selecting bool
	var idle []string
	for _, root := range p.sources.Roots {
		if selecting = selecting || root.Selected(); !root.Selected() && !root.Optional {
			idle = append(idle, root.Path)
		}
	}
	switch {
	case !selecting && !p.AllowEmpty:
		p.log.Refuse(report.Refuse(report.ErrNothingSelected, p.Into,
			fmt.Sprintf("the sources select no file, and %s in %q would be deleted", entries, p.Into),
			"check the sources and patterns, or use --allow-empty"))
	case p.MaxDelete != nil && deletions > *p.MaxDelete:
		p.log.Refuse(report.Refuse(report.ErrTooManyDeletions, p.Into,
			fmt.Sprintf("%s in %q would be deleted, more than the limit of %d", entries, p.Into, *p.MaxDelete),
			fmt.Sprintf("if that is right, use --max-delete %d", deletions)))
	case selecting:
		for _, path := range idle {
			p.log.Warn(report.EmptySource, path, fmt.Sprintf("the source %q selects no file, and this run deletes %s", path, entries))
		}
	}
}

// reserved refuses a wanted name that would land on something of the sync's own,
// or, on a volume that folds case, on a name that is never touched.
func (p *planner) reserved(v *visit, name string, have fsys.Entry) *report.Refusal {
	if below := v.shelter.backup[name]; below != nil && len(below) == 0 {
		label := v.Place.Label(name)
		return report.Refuse(report.ErrOverlap, label,
			fmt.Sprintf("a source gives %q, which is the backup directory", label), "exclude it, or keep the backups elsewhere")
	}
	if have.Type != fsys.Missing && have.Name != name &&
		(p.DefaultExcludes.Match(have.Name) != "" || v.shelter.protected[have.Name] != nil) {
		label := v.Place.Label(have.Name)
		return report.Refuse(report.ErrInTheWay, label,
			fmt.Sprintf("a source gives %q, which this volume takes for %q", v.Place.Label(name), label), "exclude or rename it")
	}
	return nil
}

func inTheWay(label string, have, want fsys.Type, kept keeper) *report.Refusal {
	nouns := map[fsys.Type]string{fsys.File: "a file", fsys.Directory: "a directory", fsys.Symlink: "a link", fsys.Other: "a special file"}
	advice := "move it away, or stop preserving it"
	if kept.kind == byNoDelete {
		advice = "move it away, or drop --no-delete"
	}
	return report.Refuse(report.ErrInTheWay, label,
		fmt.Sprintf("%q is %s and must become %s, but %v", label, nouns[have], nouns[want], kept), advice)
}
