package proof

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

func TestReadOnlyTreesAreUpdated(t *testing.T) {
	p := newProcess(t)
	edit := func(change func()) {
		p.tool("chmod", "-R", "u+w", p.Path("src"))
		change()
		p.tool("chmod", "-R", "a-w", p.Path("src"))
		p.dropRoot()
		p.sync(0, "--preserve", "**/mine", "--backup-dir", "backups")
	}
	p.Write(treetest.Tree{"src/mod/a.go": "a", "src/mod/gone.go": "g", "src/mod/old/x.go": "x", "src/mod/kind/y": "y", "dst/kept/mine": "m", "dst/kept/stale": "s"})
	p.Chmod("dst/kept", 0o555)
	p.Chmod("dst", 0o555)
	edit(func() {})
	edit(func() {
		for _, path := range []string{"gone.go", "old", "kind"} {
			p.Remove("src/mod/" + path)
		}
		p.Write(treetest.Tree{"src/mod/a.go": "edited", "src/mod/new/b.go": "b", "src/mod/kind": "file"})
	})
	p.Require("dst", treetest.Tree{"mod/a.go": "edited", "mod/new/b.go": "b", "mod/kind": "file", "kept/mine": "m"})
	for path, perm := range map[string]fs.FileMode{"": 0o555, "kept": 0o555, "mod": 0o555, "mod/new": 0o555, "mod/a.go": 0o444} {
		require.Equal(t, perm, p.Info("dst/"+path).Perm, path)
	}
}

func TestUnreadableDirectoriesThatDoNotMatter(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "src/private/x": "x", "dst/kept/x": "x", "dst/stale": "s"})
	p.dropRoot()
	p.Chmod("src/private", 0)
	p.Chmod("dst/kept", 0)
	require.Equal(t, "1 created, 1 deleted, 1 preserved, 1 B written; 1 file went to the trash: treesync undo dst\n",
		p.sync(0, "--exclude", "private", "--preserve", "kept"))
}

func TestAnUnreadableSourceStopsDeletions(t *testing.T) {
	for _, closed := range []string{"src/d", "src/d/f", "src"} {
		p := newProcess(t)
		p.Write(treetest.Tree{"src/d/f": "new!", "dst/d/f": "old", "dst/stale": "s"})
		p.dropRoot()
		p.Chmod(closed, 0)
		require.Contains(t, p.sync(1), closed+": permission denied")
		p.Require("dst", treetest.Tree{"d/f": "old", "stale": "s"})
	}
}

func TestComparingBytesThatCannotBeRead(t *testing.T) {
	for _, flag := range []string{"--no-times", "--compare=content"} {
		p := newProcess(t)
		p.Write(treetest.Tree{"src/f": "new", "dst/f": "old"})
		p.dropRoot()
		p.Chmod("src/f", 0)
		require.Contains(t, p.sync(1, flag), "src/f: permission denied")
		p.Require("dst", treetest.Tree{"f": "old"})

		p.Chmod("src/f", 0o644)
		p.Chmod("dst/f", 0)
		p.sync(0, flag)
		p.Require("dst", treetest.Tree{"f": "new"})
	}
}

func TestAFileInADirectoryThatCannotBeListed(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/": "", "closed/f": "f"})
	p.dropRoot()
	p.Chmod("closed", 0o111)
	p.sync(0, "--from", "closed/f")
	p.Require("dst", treetest.Tree{"f": "f"})
}

func TestAStaleFileThatCannotBeRemoved(t *testing.T) {
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "dst/theirs/stale": "s", "dst/stale": "s"})
	p.dropRoot()
	require.NoError(t, os.Chown(p.Path("dst/theirs"), 0, 0))
	require.Contains(t, p.sync(1), "dst/theirs/stale: permission denied")
	p.Require("dst", treetest.Tree{"f": "f", "theirs/stale": "s"})
}

func TestADestinationThatIsSomeoneElses(t *testing.T) {
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/same": "same", "src/d/edited": "new!", "src/new/f": "f"})
	p.dropRoot()
	p.Write(treetest.Tree{"dst/d/same": "same", "dst/d/edited": "old", "dst/d/stale": "s"})
	p.Chmod("dst", 0o777)
	p.Chmod("dst/d", 0o777)
	require.Contains(t, p.sync(1), "set the mode or owner of dst/d: operation not permitted; if it is someone else's, --no-perms")
	require.Subset(t, p.Read("dst"), p.Read("src"), "the copies go on")
	p.sync(0, "--no-perms")
	p.Require("dst", p.Read("src"))
	p.sync(0, "--no-perms", "--check")
	require.Equal(t, p.Info("src/d/same").Modified, p.Info("dst/d/same").Modified)
}

func TestADirectoryKeepsItsSpecialBitsAndTheUmaskHasNoSay(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/new/f": "f", "dst/d/": ""})
	p.Chmod("dst/d", 0o700|fs.ModeSticky)
	p.wrapper = []string{"sh", "-c", `umask 077 && exec "$@"`, "sh"}
	p.sync(0)
	require.Equal(t, "1755\n755\n644", p.tool("stat", "-c", "%a", p.Path("dst/d"), p.Path("dst/d/new"), p.Path("dst/d/new/f")))
}
