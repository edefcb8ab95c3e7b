package proof

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

// Each test here meets a failure or a refusal, does what its message says, and sees the job through.

func TestTheAdviceForAColleaguesTree(t *testing.T) {
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/f": "new", "src/equal": "e", "dst/d/f": "theirs", "dst/equal": "e", "dst/stale": "s"})
	p.dropRoot()
	p.tool("chown", "-R", "12345", p.Path("dst"))
	p.tool("chmod", "-R", "g+w", p.Path("dst"))

	require.Contains(t, p.sync(1), "--no-perms leaves its mode as it is")
	p.sync(0, "--no-perms")
	p.Require("dst", treetest.Tree{"d/f": "new", "equal": "e"})
}

func TestTheAdviceForAFileThatIsAMountPoint(t *testing.T) {
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/conf": "new", "src/a": "a", "dst/conf": "", "dst/stale": "s", "mounted": "mine"})
	p.tool("mount", "--bind", p.Path("mounted"), p.Path("dst/conf"))
	t.Cleanup(func() { p.tool("umount", p.Path("dst/conf")) })

	require.Contains(t, p.sync(1), "exclude and preserve it")
	p.sync(0, "--exclude", "/conf", "--preserve", "/conf")
	p.Require("dst", treetest.Tree{"a": "a", "conf": "mine"})
}

func TestTheAdviceForATrashThatIsNoDirectory(t *testing.T) {
	for advice, follow := range map[string]func(*process){
		"set TREESYNC_TRASH to another directory": func(p *process) {
			p.Remove("trash")
			p.sync(0)
		},
		"--backup-dir": func(p *process) { p.sync(0, "--backup-dir", "old") },
		"--no-trash":   func(p *process) { p.sync(0, "--no-trash") },
	} {
		p := newProcess(t)
		p.Write(treetest.Tree{"src/a": "a", "dst/mine": "m", "trash": "a file"})
		require.Contains(t, p.sync(2), advice)
		follow(p)
		p.Require("dst", treetest.Tree{"a": "a"})
	}
}
