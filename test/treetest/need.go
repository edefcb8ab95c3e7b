package treetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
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

// NeedProgram skips unless a program is installed.
func NeedProgram(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		Skip(t, program+" is not installed")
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
func HasLinks(t testing.TB) bool {
	link := filepath.Join(t.TempDir(), "link")
	if os.Symlink("target", link) != nil {
		return false
	}
	_, err := os.Readlink(link)
	return err == nil
}

// NeedLinks skips where no symbolic link can be made.
func NeedLinks(t testing.TB) {
	t.Helper()
	if !HasLinks(t) {
		t.Skip("no symbolic link can be made here, as under Wine")
	}
}

// TakesNames reports whether the scratch volume stores each of the names as it is, apart from the others.
func TakesNames(t testing.TB, names ...string) bool {
	dir := t.TempDir()
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name] = os.WriteFile(filepath.Join(dir, name), nil, 0o644) == nil
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !wanted[entry.Name()] {
			return false
		}
	}
	return len(entries) == len(wanted)
}

// NeedNames skips on a volume that folds some of the names together, or cannot store one.
func NeedNames(t testing.TB, names ...string) {
	t.Helper()
	if !TakesNames(t, names...) {
		t.Skipf("this volume cannot store the names %q as they are", names)
	}
}
