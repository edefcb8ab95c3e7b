package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/report"
)

// This file refuses two tasks that copy each other's destinations, which would
// nest one level deeper with every run.

// refuseFeedback returns nil unless the loop is certain.
func (s *survey) refuseFeedback(ctx context.Context, ours *site) *report.Refusal {
	for _, feed := range ours.feeds {
		theirs := s.sites[feed.Maker]
		isMutual := slices.ContainsFunc(theirs.feeds, func(f Feed) bool { return f.Maker == ours.Member })
		if !isMutual {
			continue
		}
		path, weCopy := ours.copiesDestOf(ctx, theirs)
		if !weCopy || path == "" {
			continue
		}
		if _, theyCopy := theirs.copiesDestOf(ctx, ours); theyCopy {
			return report.Refuse(report.ErrOverlap, theirs.job.into(),
				fmt.Sprintf("the tasks %q and %q copy each other's destinations, which would grow with every run", ours.Name, theirs.Name),
				fmt.Sprintf("in %q, exclude '%s'", ours.Name, glob.Quote(path)))
		}
	}
	return nil
}

// copiesDestOf reports whether a source gives another task's destination whole, and its path there.
func (s *site) copiesDestOf(ctx context.Context, other *site) (path string, copies bool) {
	for _, from := range s.job.Sources.Sources {
		at := locateTarget(from.FS, from.Path) // It need not exist yet.
		if at != nil && isSame(at, other.dest) && from.IsPlain() && from.Exclude.Empty() {
			return "", true
		}
	}
	sources, err := s.job.OpenSources(ctx)
	if err != nil {
		return "", false // The task's own run will say why.
	}
	defer sources.Close()
	for _, root := range sources.Roots {
		path, inside := other.dest.Within(root.At)
		if inside && root.GivesWhole(path) {
			return path, true
		}
	}
	return "", false
}
