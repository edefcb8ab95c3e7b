package treesync_test

import (
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestRootAndHomeAreGuarded(t *testing.T) {
	t.Run("root", func(t *testing.T) {
		box := treetest.New(t, treetest.Memory)
		box.Write(tree{"src/f": "f"})
		spec := box.Spec()
		spec.Into = "/"
		mustRefuse(t, box, spec, treesync.ErrDangerousInto, "root", "Spec.NoDelete")
	})
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "f", "users/me/mine": "mine", "alias": link + "users/me"})
		t.Setenv("HOME", box.Path("users/me"))
		spec := box.Spec()
		for _, spec.Into = range []string{"users/me", "users/me/", "alias", "users", "alias/.."} {
			mustRefuse(t, box, spec, treesync.ErrDangerousInto, "home")
		}
		box.Write(tree{"homes/me": link + "../users/me"})
		t.Setenv("HOME", box.Path("homes/me"))
		for _, spec.Into = range []string{"homes", "homes/me", "users"} {
			mustRefuse(t, box, spec, treesync.ErrDangerousInto, "home")
		}
		spec.Into = "users/me/sub"
		mustSync(t, spec)
		spec.Into, spec.NoDelete = "users/me", true
		mustSync(t, spec)
		box.Require("users/me", tree{"f": "f", "mine": "mine", "sub/f": "f"})
	})
}

func TestBadSpecsAreRefused(t *testing.T) {
	mistakes := map[string]func(*treesync.Spec){
		"no source":            func(s *treesync.Spec) { s.From = nil },
		"source is blank":      func(s *treesync.Spec) { s.From[0].Path = " " },
		"destination is blank": func(s *treesync.Spec) { s.Into = "" },
		"is a file":            func(s *treesync.Spec) { s.Into = "file" },
		"not a directory":      func(s *treesync.Spec) { s.Into = "file/below" },
		"points to nothing":    func(s *treesync.Spec) { s.Into = "dangling/below" },
		"keep, follow, skip":   func(s *treesync.Spec) { s.Symlinks = "copy" },
		"jobs":                 func(s *treesync.Spec) { s.Jobs = -1 },
		"deletions":            func(s *treesync.Spec) { s.MaxDelete = new(-1) },
		"strip":                func(s *treesync.Spec) { s.From[0].Strip = -1 },
		"permission bits":      func(s *treesync.Spec) { s.FileMode = 755 },
		"lock the owner out":   func(s *treesync.Spec) { s.DirMode = 0o644 },
		"leads out":            func(s *treesync.Spec) { s.From[0].Into = `a\..\..\b` },
		"cannot be used":       func(s *treesync.Spec) { s.From[0].Into = ".treesync-tmp-x+0" },
		"$1":                   func(s *treesync.Spec) { s.Rename = []treesync.Rename{{Match: "(a)", To: `\1`}} },
	}
	for mention, mistake := range mistakes {
		t.Run(mention, func(t *testing.T) {
			box := treetest.New(t, treetest.Native)
			box.Write(tree{"src/f": "f", "file": "", "dangling": link + "nowhere"})
			spec := box.Spec()
			mistake(&spec)
			mustRefuse(t, box, spec, treesync.ErrInvalidSpec, mention)
		})
	}
}

func TestRefusalsCanBeToldApart(t *testing.T) {
	follow := func(s *treesync.Spec) { s.Symlinks = treesync.SymlinksFollow }
	refusals := map[string]struct {
		tree     tree
		adjust   func(*treesync.Spec)
		reason   error
		mentions []string
	}{
		"missing": {tree{}, nil, treesync.ErrSourceMissing, []string{"src"}},
		"inside":  {tree{"dst/in/f": "", "src": link + "dst/in"}, nil, treesync.ErrOverlap, nil},
		"empty":   {tree{"src/d/": "", "dst/d/f": ""}, nil, treesync.ErrNothingSelected, []string{"Spec.AllowEmpty"}},
		"too many": {tree{"src/f": "", "dst/d/f": ""}, func(s *treesync.Spec) { s.MaxDelete = new(1) },
			treesync.ErrTooManyDeletions, []string{"Spec.MaxDelete = 2"}},
		"twice": {tree{"src/f": "", "more/f": ""}, func(s *treesync.Spec) { s.From = append(s.From, treesync.Source{Path: "more"}) },
			treesync.ErrDuplicate, []string{"src/f", "more/f"}},
		"in the way":       {tree{"src/x": "", "dst/x/.git/HEAD": ""}, nil, treesync.ErrInTheWay, []string{"preserved"}},
		"link into dest":   {tree{"src/l": link + "../dst/f", "dst/f": ""}, follow, treesync.ErrOverlap, []string{"src/l"}},
		"link to itself":   {tree{"src/l": link + "l"}, follow, treesync.ErrBadSource, []string{"src/l"}},
		"links in a ring":  {tree{"src/l": link + "../a", "a/l": link + "../b", "b/l": link + "../a"}, follow, treesync.ErrBadSource, []string{"loop"}},
		"link far above":   {tree{"src/l": link + ".."}, follow, treesync.ErrBadSource, []string{"loop"}},
		"backup is dest":   {tree{"src/f": ""}, func(s *treesync.Spec) { s.BackupDir = "dst" }, treesync.ErrOverlap, nil},
		"backup is source": {tree{"src/f": ""}, func(s *treesync.Spec) { s.BackupDir = "src" }, treesync.ErrOverlap, nil},
		"backup is given":  {tree{"src/b/f": ""}, func(s *treesync.Spec) { s.BackupDir = "dst/b" }, treesync.ErrOverlap, nil},
		"unknown name": {tree{"src/f": "1\n${nope}"}, func(s *treesync.Spec) { s.Expand = map[string]string{} },
			treesync.ErrBadSource, []string{"src/f:2", "nope"}},
	}
	for name, refusal := range refusals {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
				box.Write(refusal.tree)
				spec := box.Spec()
				if refusal.adjust != nil {
					refusal.adjust(&spec)
				}
				mustRefuse(t, box, spec, refusal.reason, refusal.mentions...)
			})
		})
	}
}

func TestOneIdleSourceAmongSeveralIsNamed(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/f": "f", "idle/": "", "maybe/": "", "dst/stale": "s"})
	spec := box.Spec()
	spec.From = append(spec.From, treesync.Source{Path: "idle"}, treesync.Source{Path: "maybe", Optional: true})
	requireWarning(t, mustSync(t, spec), treesync.WarnEmptySource, "idle")
	require.Empty(t, mustSync(t, spec).warnings, "a run that deletes nothing is quiet")
}

func TestWhatIsExcludedOrWhollyPreservedIsNeverOpened(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{
			"src/in/f": "f", "src/in/closed-1/x": "", "src/in/closed-2/x": "", "src/closed-3/x": "",
			"dst/closed-4/x": "", "dst/.git/closed-5/x": "",
		})
		box.Intercept(func(op, path string) error {
			isRead := op == "list" || op == "opendir" && strings.HasPrefix(path, "src/")
			assert.False(t, isRead && strings.Contains(path, "closed"), path)
			return nil
		})
		spec := box.Spec()
		spec.Include, spec.Exclude, spec.Preserve.Include = []string{"in"}, []string{"**/closed-1", "in/closed-2/*"}, []string{"closed-4"}
		require.Equal(t, 2, mustSync(t, spec).Preserved)
		box.Require("dst/in", tree{"f": "f", "closed-2/": ""})
	})
}

func TestAFailureStopsDeletionsButNotCopies(t *testing.T) {
	for _, deleteFirst := range []bool{false, true} {
		treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
			box.Write(tree{"src/bad": "bad", "src/d/good": "good", "src/kind/f": "f", "dst/kind": "file", "dst/stale": "s"})
			box.Intercept(func(op, path string) error {
				if op == "open" && path == "src/bad" {
					return syscall.EACCES
				}
				return nil
			})
			spec := box.Spec()
			spec.DeleteFirst, spec.DryRun = deleteFirst, true
			planned := mustFail(t, spec, "src/bad")
			spec.DryRun = false
			done := mustFail(t, spec, "src/bad")
			require.ErrorIs(t, done.err, syscall.EACCES)
			require.Equal(t, 1, done.Errors)
			require.Equal(t, planned.changes, done.changes)
			box.Require("dst", tree{"d/good": "good", "kind": "file", "stale": "s"})
		})
	}
}

func TestPartOfAFileThatCannotBeRemovedNeverGetsItsName(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/new/deep/f": "whole"})
		clean := box.Spec()
		box.Intercept(func(op, _ string) error {
			if op == "write" || op == "remove" {
				return syscall.EIO
			}
			return nil
		})
		mustFail(t, box.Spec(), "src/new/deep/f")
		require.NotContains(t, box.Read("dst"), "new/deep/f")
		mustSync(t, clean)
		box.Require("dst", box.Read("src"))
	})
}

func TestWritesComeInASafeOrder(t *testing.T) {
	orderOf := func(adjust func(*treesync.Spec)) (ops []string) {
		box := treetest.New(t, treetest.Native)
		box.Write(tree{"src/f": "f", "dst/stale": "s"})
		var mu sync.Mutex
		box.Intercept(func(op, _ string) error {
			mu.Lock()
			defer mu.Unlock()
			if op == "flush" || op == "rename" || op == "remove" {
				ops = append(ops, op)
			}
			return nil
		})
		spec := box.Spec()
		adjust(&spec)
		mustSync(t, spec)
		return ops
	}
	require.Equal(t, []string{"rename", "remove"}, orderOf(func(*treesync.Spec) {}))
	require.Equal(t, []string{"remove", "rename"}, orderOf(func(s *treesync.Spec) { s.DeleteFirst = true }))
	require.Equal(t, []string{"flush", "rename", "flush", "remove", "flush"}, orderOf(func(s *treesync.Spec) { s.Fsync = true }))
}

func TestLeftoversAreSweptAndNeverCopied(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/f": "f", "src/.treesync-tmp-a+0": "", "dst/.treesync-tmp-b+0": "", "dst/.treesync-tmp-c+0/.git/x": ""})
		spec := box.Spec()
		spec.NoDelete = true
		require.Equal(t, []string{"create f"}, mustSync(t, spec).changes)
		box.Require("dst", tree{"f": "f"})
	})
}

func TestWhatTheSyncUsesIsNotDeleted(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		needed := tree{"conf/real.yaml": "", "hop.yaml": link + "conf/real.yaml", "source": link + "../src", "whole/a/x": "", "whole/b": ""}
		box.Write(tree{"src/f": "f", "task.yaml": link + "dst/hop.yaml", "dst/conf/stale": ""})
		for path, content := range needed {
			box.Write(tree{"dst/" + path: content})
		}
		spec := box.Spec()
		spec.From[0].Path = "dst/source"
		spec.Protect = []string{"task.yaml", "elsewhere/missing", "dst/whole/a/y", "dst/whole", "dst/whole/a/z"}
		mustSync(t, spec)
		needed["f"] = "f"
		box.Require("dst", needed)
	})
}

func TestASourceThatLandsInAVCSDirectoryDeletesNothingThere(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/pre-commit": "hook", "dst/.git/HEAD": "head", "dst/.git/hooks/mine": "mine"})
	spec := box.Spec()
	spec.From[0].Into = ".git/hooks"
	mustSync(t, spec)
	box.Require("dst/.git", tree{"HEAD": "head", "hooks/mine": "mine", "hooks/pre-commit": "hook"})
}

func TestTheWayToTheDestinationIsNotCopied(t *testing.T) {
	for _, exclude := range [][]string{nil, {"build/*"}} {
		treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
			box.Write(tree{"src/f": "f", "src/build/": ""})
			spec := box.Spec()
			spec.Into, spec.Exclude = "src/build/deep/out", exclude
			require.Equal(t, []string{"create f"}, mustSync(t, spec).changes)
			require.Empty(t, mustSync(t, spec).changes)
		})
	}
}
