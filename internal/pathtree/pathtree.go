// Package pathtree holds a set of relative paths as a tree of names, which a
// walk can step through.
package pathtree

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// Tree maps each name to the paths below it. A path's last name maps to an
// empty Tree, and a name that is on no path to nil.
type Tree map[string]Tree

// Split returns the names of a slash-separated path, without those that lead nowhere.
func Split(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return name == "" || name == "." })
}

// Add inserts a slash-separated path.
func (t Tree) Add(path string) {
	for _, name := range Split(path) {
		if t[name] == nil {
			t[name] = Tree{}
		}
		t = t[name]
	}
}

// Cover inserts a path that stands for all below it, so that it stays a last
// name whatever else is covered.
func (t Tree) Cover(path string) {
	for _, name := range Split(path) {
		if t[name] == nil {
			t[name] = Tree{}
		} else if len(t[name]) == 0 {
			return
		}
		t = t[name]
	}
	clear(t)
}

// Ends reports whether a name is the last of a path, with no path below it.
func (t Tree) Ends(name string) bool { return t[name] != nil && len(t[name]) == 0 }

// First returns the least of the paths, or "" if there is none.
func (t Tree) First() string {
	if len(t) == 0 {
		return ""
	}
	name := slices.Min(slices.Collect(maps.Keys(t)))
	return path.Join(name, t[name].First())
}

// Below returns the paths under a slash-separated path.
func (t Tree) Below(path string) Tree {
	for _, name := range Split(path) {
		t = t[name]
	}
	return t
}

// Cut returns what is left of a slash-separated path below dir, and whether the
// path is dir or lies below it.
func Cut(path, dir string) (rest string, within bool) {
	rest, ok := strings.CutPrefix(path, dir)
	return strings.TrimPrefix(rest, "/"), ok && (dir == "" || rest == "" || rest[0] == '/')
}
