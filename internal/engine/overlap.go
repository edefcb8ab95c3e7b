package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

// CheckOverlap refuses if one job would delete the output of another, or a source that it requires.
func CheckOverlap(ctx context.Context, job, other *Job) error {
	ours, theirs := newOutput(job), newOutput(other)
	if job.Keep.NoDelete || ours.dest == nil {
		return nil
	}
	err := ours.sparesOutput(ctx, theirs)
	if err == nil {
		err = ours.sparesSources(ctx, theirs)
	}
	return cmp.Or(ctx.Err(), err)
}

func (o *output) sparesOutput(ctx context.Context, theirs *output) error {
	if theirs.dest == nil {
		return nil
	}
	theirsInOurs, isInner := theirs.dest.Within(o.dest)
	oursInTheirs, isOuter := o.dest.Within(theirs.dest)
	if !isInner && !isOuter {
		return nil
	}
	if err := o.readRules(ctx); err != nil {
		return err
	}
	theirs.read(ctx)
	patterns := map[string]bool{}
	for _, entry := range theirs.leaves {
		inOurs := true
		if isInner {
			entry.path = path.Join(theirsInOurs, entry.path)
		} else {
			entry.path, inOurs = pathtree.Cut(entry.path, oursInTheirs)
		}
		if inOurs && o.deletes(entry) {
			patterns[o.preservePattern(entry, theirsInOurs)] = true
		}
	}
	if len(patterns) == 0 {
		return nil
	}
	return report.Refuse(report.ErrOverlap, "",
		fmt.Sprintf("syncing into %q would delete what the other sync puts into %q", o.into(), theirs.into()),
		"preserve "+quoteSome(slices.Sorted(maps.Keys(patterns))))
}

// sparesSources lets an optional source go: it may be output of ours that has
// become stale, and nothing tells that from one made by hand.
func (o *output) sparesSources(ctx context.Context, theirs *output) error {
	for _, from := range theirs.Sources.Sources {
		at, _ := from.Locate()
		if at == nil || from.Optional || from.FS != theirs.FS {
			continue
		}
		inOurs, inside := at.Within(o.dest)
		if !inside || inOurs == "" {
			continue
		}
		if err := o.readRules(ctx); err != nil || !o.complete {
			return err
		}
		if entry := (leaf{path: inOurs, entryType: at.Info.Type}); o.deletes(entry) {
			return report.Refuse(report.ErrOverlap, from.Path,
				fmt.Sprintf("syncing into %q would delete %q, a source of the other sync", o.into(), from.Path),
				"preserve "+quoteSome([]string{o.preservePattern(entry, inOurs)}))
		}
	}
	return nil
}

func quoteSome(patterns []string) string {
	const most = 12
	text := "'" + strings.Join(patterns[:min(most, len(patterns))], "', '") + "'"
	if len(patterns) > most {
		text += fmt.Sprintf(" and %d more", len(patterns)-most)
	}
	return text
}
