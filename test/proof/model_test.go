package proof

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// This file is a naive model of a sync: whole paths, whole trees, no pruning.

// model returns the destination after the sync, or false if it is refused.
func model(spec treesync.Spec, sources []treetest.Tree, dest treetest.Tree) (treetest.Tree, bool) {
	wanted, ok := modelWanted(spec, sources)
	if !ok {
		return nil, false
	}
	kept := treetest.Tree{}
	for entry, content := range dest {
		if _, given := wanted[entry]; !given && modelKeeps(spec, entry, wanted) {
			kept[entry] = content
		}
	}
	result := kept.WithParents()
	maps.Copy(result, wanted)
	deletions := 0
	for entry := range dest {
		if _, stays := result[entry]; !stays {
			deletions++
		}
	}
	selectsFile := slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(entry string) bool { return !isDir(entry) })
	refused := hasClash(result) || deletions > 0 && !selectsFile && !spec.AllowEmpty || spec.MaxDelete != nil && deletions > *spec.MaxDelete
	return result, !refused
}

func modelWanted(spec treesync.Spec, sources []treetest.Tree) (treetest.Tree, bool) {
	wanted := treetest.Tree{}
	for i, tree := range sources {
		for _, entry := range slices.SortedFunc(maps.Keys(tree), inPathOrder) {
			content := tree[entry]
			target, lands := modelTarget(spec.From[i], entry)
			if !lands || !modelSelects(spec, entry, content) {
				continue
			}
			_, taken := wanted[target]
			switch {
			case !taken || isDir(entry) || spec.Duplicates == treesync.DuplicatesLast:
				wanted[target] = content
			case spec.Duplicates != treesync.DuplicatesFirst:
				return nil, false
			}
		}
	}
	return wanted.WithParents(), true
}

func modelTarget(from treesync.Source, entry string) (string, bool) {
	names := strings.Split(strings.TrimSuffix(entry, "/"), "/")
	if len(names) <= from.Strip || from.Flatten && isDir(entry) {
		return "", false
	}
	if names = names[from.Strip:]; from.Flatten {
		names = names[len(names)-1:]
	}
	if isDir(entry) {
		return path.Join(from.Into, path.Join(names...)) + "/", true
	}
	for _, rule := range from.Rename {
		names[len(names)-1] = regexp.MustCompile(rule.Match).ReplaceAllString(names[len(names)-1], rule.To)
	}
	return path.Join(from.Into, path.Join(names...)), true
}

func inPathOrder(a, b string) int {
	return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
}

func modelSelects(spec treesync.Spec, entry, content string) bool {
	included := len(spec.Include) == 0 || slices.ContainsFunc(spec.Include, func(pattern string) bool {
		return matches(pattern, entry) || !strings.ContainsAny(path.Base(pattern), "*?[") && covers(pattern, entry)
	})
	return included && !anyOf(spec.Exclude, covers, entry) && !covers("**/.git", entry) &&
		(!isDir(entry) || !spec.NoEmptyDirs) &&
		(spec.Symlinks != treesync.SymlinksSkip || !strings.HasPrefix(content, link))
}

func modelKeeps(spec treesync.Spec, entry string, wanted treetest.Tree) bool {
	isInTheWay := slices.ContainsFunc(lineage(entry), func(above string) bool {
		_, clashes := wanted[ofOtherKind(above)]
		return clashes
	})
	if spec.NoDelete && (!spec.Force || !isInTheWay) || covers("**/.git", entry) {
		return true
	}
	for _, above := range lineage(entry) {
		if _, given := wanted[above]; !given && anyOf(spec.Preserve.Exclude, matches, above) {
			return false
		}
	}
	return anyOf(spec.Preserve.Include, covers, entry) || len(spec.Preserve.Include) == 0 && len(spec.Preserve.Exclude) > 0
}

func hasClash(tree treetest.Tree) bool {
	for entry := range tree {
		if _, both := tree[entry+"/"]; both {
			return true
		}
	}
	return false
}

// ofOtherKind turns a file into the directory of its name, and the reverse.
func ofOtherKind(entry string) string {
	if isDir(entry) {
		return strings.TrimSuffix(entry, "/")
	}
	return entry + "/"
}

func isDir(entry string) bool { return strings.HasSuffix(entry, "/") }

// lineage lists the directories above an entry, and the entry.
func lineage(entry string) []string {
	return slices.Collect(maps.Keys(treetest.Tree{entry: ""}.WithParents()))
}

func anyOf(patterns []string, test func(pattern, entry string) bool, entry string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return test(pattern, entry) })
}

func covers(pattern, entry string) bool {
	return slices.ContainsFunc(lineage(entry), func(above string) bool { return matches(pattern, above) })
}

func matches(pattern, entry string) bool {
	return matchNames(strings.Split(pattern, "/"), strings.Split(strings.TrimSuffix(entry, "/"), "/"))
}

func matchNames(pattern, names []string) bool {
	switch {
	case len(pattern) == 0:
		return len(names) == 0
	case pattern[0] == "**":
		return matchNames(pattern[1:], names) || len(names) > 0 && matchNames(pattern, names[1:])
	}
	return len(names) > 0 && doublestar.MatchUnvalidated(pattern[0], names[0]) && matchNames(pattern[1:], names[1:])
}
