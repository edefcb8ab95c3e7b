package identity

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
)

// Within returns the slash-separated path of a location below dir, or "" if it is
// dir itself. It says yes only if that is certain.
func Within(at, dir *fsys.Location) (string, bool) { return within(at, dir, false) }

// MayBeWithin is Within for a guard, where a wrong yes does less harm than a wrong no.
func MayBeWithin(at, dir *fsys.Location) (string, bool) { return within(at, dir, true) }

// within takes a likeness for proof if it is cautious.
func within(at, dir *fsys.Location, isCautious bool) (string, bool) {
	if at.FS == dir.FS {
		if below, ok := pathBelow(at.Path, dir.Path); ok {
			return below, true
		}
	}
	if !dir.Exists() {
		if len(dir.Ancestors) == 0 {
			return "", false
		}
		parent, name := dir.Parent()
		belowParent, inParent := within(at, parent, isCautious)
		below, inDir := pathtree.Cut(belowParent, name)
		if !inParent || !inDir {
			return "", false
		}
		return below, true
	}
	isDir := func(info fsys.Info) bool {
		known := compareIDs(&info, &dir.Info, idsOf(at, &info), dir.Volume.IDs)
		return known == same || (known == unknown && isCautious && (info.ID == dir.Info.ID || looksAlike(&info, &dir.Info)))
	}
	if isDir(at.Info) {
		return "", true
	}
	for i, ancestor := range slices.Backward(at.Ancestors) {
		if isDir(ancestor.Dir) {
			return pathThrough(at.Ancestors[i:]), true
		}
	}
	return "", false
}

func pathThrough(ancestors []fsys.Ancestor) (below string) {
	for _, ancestor := range ancestors {
		below = path.Join(below, ancestor.Name)
	}
	return below
}

// idsOf knows the IDs of only those directories above a location that share its volume.
func idsOf(at *fsys.Location, above *fsys.Info) fsys.IDKind {
	if above.ID.Device == at.Info.ID.Device {
		return at.Volume.IDs
	}
	return fsys.IDsUnsure
}

func pathBelow(at, dir string) (string, bool) {
	below, err := filepath.Rel(dir, at)
	if err != nil || below == ".." || strings.HasPrefix(below, ".."+string(filepath.Separator)) {
		return "", false
	}
	return strings.Join(pathtree.Split(filepath.ToSlash(below)), "/"), true
}

// Loops reports whether following a link in a directory to its target would lead
// back to the link, by the way that was walked or by the real way.
func Loops(dir *fsys.DirRef, target *fsys.Location) bool {
	// Where a path keeps its links, the target shows among its own ancestors.
	isTarget := func(above fsys.Ancestor) bool {
		return above.Dir.ID == target.Info.ID && looksAlike(&above.Dir, &target.Info)
	}
	if target.FS.Caps().LinksInPaths && slices.ContainsFunc(target.Ancestors, isTarget) {
		return true
	}
	for ; dir != nil; dir = dir.Parent {
		if _, isBelow := pathBelow(dir.RealPath(""), target.Path); isBelow {
			return true
		}
		for dir.At == nil { // The directories up to here are on the same real path.
			dir = dir.Parent
		}
	}
	return false
}
