package treetest

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/fsys"
)

// This file finds out what the machine can do, and skips the tests that need more.

// Skip skips a test for want of a tool or a privilege. Where everything is meant
// to be there, it fails instead.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("TREESYNC_TEST_SKIP_NOTHING") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Effort picks how much of a long test is run: the least under -short, which is for
// Wine, where every call is slow, and all of it under "make test-long".
func Effort(short, usual, long int) int {
	switch {
	case testing.Short():
		return short
	case os.Getenv("TREESYNC_TEST_LONG") != "":
		return long
	}
	return usual
}

// NeedProgram skips unless a program is installed.
func NeedProgram(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		Skip(t, program+" is not installed")
	}
}

// VersionOf returns what a program prints for --version, or "" if it has no such option.
func VersionOf(program string) string {
	output, err := exec.Command(program, "--version").Output()
	if err != nil {
		return ""
	}
	return string(output)
}

// NeedRsync skips unless rsync 3 is installed. A Mac has openrsync or rsync 2 under that name.
func NeedRsync(t testing.TB) {
	t.Helper()
	if !regexp.MustCompile(`^rsync +version v?3\.`).MatchString(VersionOf("rsync")) {
		Skip(t, "rsync 3 is not installed")
	}
}

// HasModes reports whether the system stores Unix permissions.
const HasModes = runtime.GOOS != "windows"

// NeedModes skips where there are no Unix permissions.
func NeedModes(t testing.TB) {
	t.Helper()
	if !HasModes {
		t.Skip("Windows has no Unix permissions")
	}
}

// HasLinks reports whether symbolic links can be made. Wine only pretends to.
func HasLinks(testing.TB) bool { return hasLinks() }

var hasLinks = sync.OnceValue(func() bool {
	return inScratch(func(dir string) bool {
		link := filepath.Join(dir, "link")
		if os.Symlink("target", link) != nil {
			return false
		}
		_, err := os.Readlink(link)
		return err == nil
	})
})

func inScratch(try func(dir string) bool) bool {
	dir, err := os.MkdirTemp("", "treesync-need-")
	if err != nil {
		panic(err) // Saying no would skip tests for the wrong reason.
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return try(dir)
}

const (
	noLinks = "no symbolic link can be made here, as under Wine"
	noNames = "this volume folds some of the test's names together, or cannot store one"
)

// NeedLinks skips where no symbolic link can be made.
func NeedLinks(t testing.TB) {
	t.Helper()
	if !hasLinks() {
		t.Skip(noLinks)
	}
}

// TakesNames reports whether the scratch volume stores each of the names as it is, apart from the others.
func TakesNames(_ testing.TB, names ...string) bool { return takesNames(names) }

func takesNames(names []string) bool {
	return inScratch(func(dir string) bool {
		for _, name := range names {
			if !fsys.ValidName(name) || os.WriteFile(filepath.Join(dir, name), nil, 0o644) != nil {
				return false
			}
		}
		entries, _ := os.ReadDir(dir)
		var stored []string
		for _, entry := range entries {
			stored = append(stored, entry.Name())
		}
		return slices.Equal(stored, slices.Compact(slices.Sorted(slices.Values(names))))
	})
}

// NeedNames skips on a volume that folds some of the names together, or cannot store one.
func NeedNames(t testing.TB, names ...string) {
	t.Helper()
	if !takesNames(names) {
		t.Skip(noNames)
	}
}

// unstorable says why the scratch volume cannot hold a tree, or returns "" if it can.
func unstorable(tree Tree) string {
	siblings := map[string][]string{}
	for entry, content := range tree.WithParents() {
		if strings.HasPrefix(content, LinkTo) && !hasLinks() {
			return noLinks
		}
		dir, name := path.Split(strings.TrimSuffix(entry, "/"))
		siblings[dir] = append(siblings[dir], name)
	}
	for _, names := range siblings {
		if !arePlain(names) && !takesNames(names) {
			return noNames
		}
	}
	return ""
}

var plainName = regexp.MustCompile(`^[\w.+-]*\w$`)

// arePlain reports whether any volume takes the names, which spares most tests a trial.
func arePlain(names []string) bool {
	seen := map[string]bool{}
	for _, name := range names {
		folded := strings.ToLower(name)
		if seen[folded] || !plainName.MatchString(name) || !fsys.ValidName(name) {
			return false
		}
		seen[folded] = true
	}
	return true
}

// NeedToHold skips unless the sandbox's volume can hold a tree.
func (s *Sandbox) NeedToHold(tree Tree) {
	test, canSkip := s.t.(interface{ Skip(...any) })
	_, isOnDisk := s.Files.(*afero.OsFs)
	if !canSkip || !isOnDisk {
		return
	}
	if reason := unstorable(tree); reason != "" {
		test.Skip(reason)
	}
}
