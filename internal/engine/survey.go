package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/source"
)

// survey is where the tasks of a group read and write, at one moment. It locates
// each path once, and reads a task's output only when that is asked for.
type survey struct {
	sites map[*Member]*site
	dests placeIndex[*site]
	// followers are the tasks that follow links in their sources.
	followers    []*site
	findFollowed sync.Once
}

func newSurvey(members []*Member) *survey {
	s := &survey{sites: map[*Member]*site{}, dests: placeIndex[*site]{}}
	var sites []*site
	for _, member := range members {
		at := &site{Member: member, required: map[string]requirement{}, followed: map[string]requirement{}, protected: pathtree.Tree{}}
		at.dest = locateTarget(member.job.FS, member.job.into())
		if at.dest != nil {
			s.dests.add(at.dest, at)
		}
		s.sites[member] = at
		sites = append(sites, at)
	}
	inputs := placeIndex[input]{}
	for _, at := range sites {
		s.addDest(at)
		s.addOwnFiles(at)
		s.addSources(at, inputs)
		if slices.ContainsFunc(at.job.Sources.Sources, followsLinks) && at.dest != nil {
			s.followers = append(s.followers, at)
		}
	}
	for _, at := range sites {
		at.addInputsAbove(inputs)
	}
	return s
}

// othersHolding calls found for each other task whose destination is or holds a location, which may be nil.
func (s *survey) othersHolding(at *fsys.Location, self *site, found func(other *site, below string)) {
	if at == nil {
		return
	}
	for other, below := range s.dests.holding(at) {
		if other != self {
			found(other, below)
		}
	}
}

func (s *survey) addDest(ours *site) {
	s.othersHolding(ours.dest, ours, func(outer *site, below string) {
		outer.addNeighbour(neighbour{site: ours, theirsInOurs: below})
		if below != "" { // Otherwise the outer one meets us in its own turn.
			ours.addNeighbour(neighbour{site: outer, oursInTheirs: below})
			outer.affectsOthers = true
		}
	})
	for _, link := range fsys.LinksOn(ours.job.FS, ours.job.into()) {
		s.othersHolding(link, ours, func(holder *site, below string) {
			holder.affectsOthers = true
			holder.require(below, requirement{ours.Member, link.Path, "a link to the destination", fsys.Symlink})
		})
	}
}

func (s *survey) addOwnFiles(ours *site) {
	j := ours.job
	for _, given := range slices.Concat([]string{j.BackupDir}, j.Sources.IgnoreFiles) {
		if given == "" {
			continue
		}
		path := j.Path(given)
		for _, at := range append(fsys.LinksOn(j.FS, path), locateTarget(j.FS, path)) {
			s.othersHolding(at, ours, func(holder *site, below string) {
				if below != "" {
					holder.protected.Cover(below)
				}
				if given != j.BackupDir {
					holder.feed(input{reader: ours, label: path})
				} else if below == "" {
					holder.backupsOf = ours.Member
				}
			})
		}
	}
}

// addSources notes the sources that lie in other destinations. An optional one is not
// required: it may be output that has become stale, and nothing tells that from a
// source made by hand.
func (s *survey) addSources(ours *site, inputs placeIndex[input]) {
	for _, from := range ours.job.Sources.Sources {
		if from.FS != ours.job.FS {
			continue
		}
		in := input{reader: ours, label: from.Label, from: from}
		for _, link := range fsys.LinksOn(from.FS, from.Path) {
			s.othersHolding(link, ours, func(holder *site, below string) {
				holder.feed(in)
				if !from.Optional {
					holder.require(below, requirement{ours.Member, link.Path, "a link to a source", fsys.Symlink})
				}
			})
		}
		at := locateTarget(from.FS, from.Path)
		if at == nil {
			continue
		}
		inputs.add(at, in)
		s.othersHolding(at, ours, func(holder *site, below string) {
			holder.feed(in)
			holder.requireListed(in, from.Files, "", below)
			if !from.Optional {
				holder.require(below, requirement{ours.Member, from.Label, roleSource, at.Info.Type})
			}
		})
	}
}

func followsLinks(from *source.Source) bool { return from.Symlinks == option.SymlinksFollow }

// addFollowed notes the entries that followed links lead to. That takes a walk of
// the sources, so it is left until some task has something to delete.
func (s *survey) addFollowed(ctx context.Context) {
	s.findFollowed.Do(func() {
		for _, follower := range s.followers {
			for _, link := range follower.output(ctx).followed {
				s.othersHolding(link.target, follower, func(holder *site, below string) {
					dir := locateTarget(link.target.FS, link.dir)
					if dir == nil || isWithin(dir, holder.dest) {
						return // The holder may be about to delete the link too.
					}
					holder.followed[below] = requirement{follower.Member, link.target.Path, "the target of a link in a source", link.target.Info.Type}
				})
			}
		}
	})
}
