package group

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
)

// This file finds out which of many paths lie inside which, without comparing every pair.

// placeIndex holds values by location. It passes over a nil one, which cannot be reached.
type placeIndex[T any] map[placeKey][]*placed[T]

type placed[T any] struct {
	at    *fsys.Location
	value T
}

// placeKey is either a whole path, or the ID of what exists and the missing names below it.
// The second is the same through every mount of a directory.
type placeKey struct {
	id   fsys.ID
	path string
}

func (index placeIndex[T]) add(at *fsys.Location, value T) {
	if at == nil {
		return
	}
	entry := &placed[T]{at, value}
	keys := keysDownTo(at)
	for _, key := range keys[len(keys)-2:] { // The location's own two.
		index[key] = append(index[key], entry)
	}
}

// holding yields the values at or above a location, each with the path from there to it.
func (index placeIndex[T]) holding(at *fsys.Location) iter.Seq2[T, string] {
	return func(yield func(T, string) bool) {
		seen := map[*placed[T]]bool{}
		for _, key := range keysDownTo(at) {
			for _, candidate := range index[key] {
				if seen[candidate] {
					continue
				}
				seen[candidate] = true
				below, within := identity.Within(at, candidate.at)
				if within && !yield(candidate.value, below) {
					return
				}
			}
		}
	}
}

// keysDownTo returns both keys of each directory above a location, and then its own two.
func keysDownTo(at *fsys.Location) (keys []placeKey) {
	if at == nil {
		return nil
	}
	var byPath, byID placeKey
	step := func(name string, info fsys.Info) {
		byPath.path += "/" + name
		byID.path += "/" + name
		if info.Type != fsys.Missing {
			byID = placeKey{id: info.ID}
		}
		keys = append(keys, byPath, byID)
	}
	name := ""
	for _, ancestor := range at.Ancestors {
		step(name, ancestor.Dir)
		name = ancestor.Name
	}
	step(name, at.Info)
	return keys
}

// isWithin takes nil for a path that cannot be reached.
func isWithin(at, dir *fsys.Location) bool {
	if at == nil || dir == nil {
		return false
	}
	_, within := identity.Within(at, dir)
	return within
}

// route is where a path leads, and through which links.
type route struct {
	links []*fsys.Location
	// end is nil if the path cannot be reached.
	end *fsys.Location
}

func findRoute(on fsys.Filesystem, path string) route {
	return route{links: fsys.LinksOn(on, path), end: locateTarget(on, path)}
}

// stops returns the links and the end: all that must stay for the path to work.
func (r route) stops() []*fsys.Location {
	if r.end == nil {
		return r.links
	}
	return append(slices.Clip(r.links), r.end)
}

// overlaps reports whether a directory holds one of the stops, or lies in the end.
func (r route) overlaps(dir *fsys.Location) bool {
	return isWithin(dir, r.end) || slices.ContainsFunc(r.stops(), func(at *fsys.Location) bool { return isWithin(at, dir) })
}

// passedNames holds, by directory, the names that some routes pass. The routes lead where
// they did as long as the same ones among those are the same links.
type passedNames map[pathOn]map[string]bool

type pathOn struct {
	on   fsys.Filesystem
	path string
}

func (s passedNames) add(on fsys.Filesystem, path string) {
	for {
		parent, name := filepath.Split(fsys.TrimSeparators(path))
		if name == "" {
			return
		}
		dir := pathOn{on, cmp.Or(parent, ".")}
		if s[dir] == nil {
			s[dir] = map[string]bool{}
		}
		s[dir][name] = true
		path = parent
	}
}

// readLinks returns the targets of those names that are links now.
func (s passedNames) readLinks() map[pathOn]string {
	targets := map[pathOn]string{}
	for at, names := range s {
		dir, err := at.on.OpenRoot(at.path)
		if err != nil {
			continue
		}
		for name := range names {
			if target, err := dir.ReadLink(name); err == nil {
				targets[pathOn{at.on, fsys.Join(at.path, name)}] = target
			}
		}
		fsys.CloseQuietly(dir)
	}
	return targets
}

// locateTarget is fsys.Locate, but also follows a link to something that does not
// exist yet. It returns nil for a path that cannot be reached.
func locateTarget(on fsys.Filesystem, path string) *fsys.Location {
	for range fsys.MaxLinks {
		at, err := fsys.Locate(on, path)
		if err != nil {
			return nil
		}
		path = at.DanglingTarget()
		if path == "" {
			return at
		}
	}
	return nil
}
