package review

import (
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// This file finds the likely mistakes that only earlier runs can show.

// History is what the record says of earlier runs.
type History struct {
	// IsReversed says that only the sync in the other direction has a record.
	IsReversed bool
	// LostVolume, unless empty, is where the destination's volume was mounted, and is no longer.
	LostVolume string
	// LostSources has the volumes, at or below a source, that are no longer mounted.
	LostSources []LostMount
}

// LostMount is a volume that an earlier run read from, and that is no longer mounted.
type LostMount struct {
	Source *source.Source
	// MountPoint is the whole path.
	MountPoint string
	// Below is the mount point's slash-separated path in the source. It is empty if
	// the source itself lay on the volume.
	Below string
}

func (r *review) checkDirection() {
	if !r.History.IsReversed {
		return
	}
	verbs := map[plan.Op]string{plan.Delete: "delete", plan.Update: "overwrite"}
	for dir, node := range r.plan.All() {
		if verb := verbs[node.Op]; verb != "" {
			r.log.Mistake(option.Reverse, r.into,
				fmt.Sprintf("until now %s was synced into %s, and this run goes the other way and would %s %s",
					report.Quote(r.into), report.Quote(r.Sources.Roots[0].Label), verb, report.Quote(change{dir: dir, node: node}.label())),
				"swap the source and the destination")
			return
		}
	}
}

func (r *review) checkDestVolume() {
	if r.History.LostVolume == "" || !r.plan.Top.Involves(plan.Visible) {
		return
	}
	r.log.Mistake(option.Unmounted, r.into,
		fmt.Sprintf("the volume that held %s is no longer mounted at %s, so this run would write to the one under it",
			report.Quote(r.into), report.Quote(r.History.LostVolume)),
		"mount it there")
}

func (r *review) checkSourceVolumes() {
	for _, lost := range r.History.LostSources {
		copied, isDeleted := r.deletedFileIn(r.copiesDir(lost))
		if !isDeleted {
			continue
		}
		r.log.Mistake(option.Unmounted, lost.MountPoint,
			fmt.Sprintf("the source %s had files on a volume that is no longer mounted at %s, so their copies would be deleted, such as %s",
				report.Quote(lost.Source.Label), report.Quote(lost.MountPoint), report.Quote(copied.label())),
			"mount it there")
	}
}

// copiesDir returns the directory of the destination that holds the copies of a volume's files.
func (r *review) copiesDir(lost LostMount) string {
	if r.Sources.EachFile != nil {
		return "" // The hook may have put them anywhere.
	}
	if dir, lands := lost.Source.Target(lost.Below, true); lands {
		return dir
	}
	return lost.Source.Into
}

func (r *review) deletedFileIn(dir string) (_ change, found bool) {
	for _, deletion := range r.deletionsIn(dir) {
		if deletion.node.Type != fsys.Directory {
			return deletion, true
		}
	}
	return change{}, false
}
