package proof

import (
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// access describes who may use an entry, as in "user::rw- group::r-- other::---".
func (p *process) access(path string) string {
	return strings.Join(strings.Fields(p.tool("getfacl", "-acnpE", p.Path(path))), " ")
}

func (p *process) setACL(args ...string) {
	last := len(args) - 1
	p.tool("setfacl", append(args[:last], p.Path(args[last]))...)
}

// traced syncs, and returns the calls of some kinds.
func (p *process) traced(calls string, flags ...string) string {
	treetest.NeedProgram(p.t, "strace")
	p.wrapper = []string{"strace", "-f", "-y", "-o", p.Path("trace"), "-e", "trace=" + calls}
	defer func() { p.wrapper = nil }()
	p.sync(0, flags...)
	trace, err := os.ReadFile(p.Path("trace"))
	require.NoError(p.t, err)
	return string(trace)
}

func TestTheModeOfANewRoot(t *testing.T) {
	for _, c := range []struct {
		source fs.FileMode
		args   string
		want   fs.FileMode
	}{
		{0o700, "src", 0o700},
		{0o775, "src", 0o775},
		{0o555, "src", 0o755},
		{0o775, "src --no-perms", 0o750},
		{0o755, "src --chmod go=", 0o700},
		{0o700, "src --chmod u=rwX,go=rX", 0o755},
		{0o700, "src --dir-mode 711", 0o711},
		{0o700, "src/f", 0o750},
		{0o700, "src/f --chmod go=rX", 0o755},
		{0o700, "other --from src", 0o755},
		{0o700, "other/g --from src", 0o700},
		{0o700, "other/g --from sub=src", 0o750},
	} {
		p := newProcess(t)
		p.Write(treetest.Tree{"src/f": "f", "other/g": "g"})
		p.Chmod("src", c.source)
		p.dropRoot()
		p.wrapper = []string{"sh", "-c", `umask 027 && exec "$@"`, "sh"}
		args := append(strings.Fields(c.args), "above/dst")
		p.syncPaths(0, args...)
		p.syncPaths(0, append(args, "--check")...)
		require.Equal(t, []fs.FileMode{0o750, c.want}, []fs.FileMode{p.Info("above").Perm, p.Info("above/dst").Perm}, c.args)
		p.Chmod("src", 0o755)
	}
}

func TestARootThatExistsChangesOnlyWhenAsked(t *testing.T) {
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/f": "f", "dst/": ""})
	p.Chmod("dst", 0o750)
	p.sync(0)
	p.RequireMode("dst", 0o750)
	p.sync(0, "--chmod", "o=")
	for _, flags := range [][]string{{"--dir-mode", "711"}, {"--chmod", "o=,o-x"}} {
		flags = append(flags, "--file-mode", "640")
		p.sync(3, append(flags, "--check")...)
		require.Contains(t, p.sync(0, flags...), "destination's mode or owner set")
		p.sync(0, append(flags, "--check")...)
	}
	p.sync(0, "--chown", "65534:65534")
	require.Equal(t, "710 65534:65534", p.tool("stat", "-c", "%a %u:%g", p.Path("dst")))
}

func TestADirectoryThatCannotBeClosedGetsNoCopies(t *testing.T) {
	needRoot(t)
	p := newProcess(t)
	p.Write(treetest.Tree{"src/private/key": "key", "dst/": ""})
	p.Chmod("src/private", 0o700)
	p.dropRoot()
	p.Write(treetest.Tree{"dst/private/": ""})
	p.Chmod("dst/private", 0o777)
	require.Contains(t, p.sync(1), "not permitted")
	require.Empty(t, p.Read("dst/private"))
}

func TestNothingIsCreatedWiderThanItEnds(t *testing.T) {
	creation := regexp.MustCompile(`(?m)/dst.*(?:O_CREAT\S*|"), (0[0-7]{3})\b`)
	for _, flags := range []string{"--chmod go=", "--no-perms --chmod go="} {
		p := newProcess(t)
		p.Write(treetest.Tree{"src/d/f": "f", "src/g": "g"})
		created := creation.FindAllStringSubmatch(p.traced("openat,mkdirat", strings.Fields(flags)...), -1)
		require.Len(t, created, 4)
		for _, call := range created {
			mode, err := strconv.ParseUint(call[1], 8, 32)
			require.NoError(t, err)
			require.Zero(t, mode&0o077, call[0])
		}
	}
}

func TestADirectoryIsClosedBeforeItIsFilled(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(treetest.Tree{"src/d/f": "f", "dst/d/": ""})
	box.Chmod("src/d", 0o700)
	var whenFilled fs.FileMode
	box.Intercept(func(op, _ string) error {
		if op == "create" {
			whenFilled = box.Info("dst/d").Perm
		}
		return nil
	})
	_, err := treesync.Sync(t.Context(), box.Spec())
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o700), whenFilled)
}

func TestASourcesACLGivesTheCopysGroupNothing(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/key": "key", "src/unread/x": "", "src/denied": "d", "src/later": "l"})
	for path, mode := range map[string]fs.FileMode{"src": 0o700, "src/d": 0o710, "src/unread": 0o700, "src/d/key": 0o600} {
		p.Chmod(path, mode)
		p.setACL("-m", "u:1234:rwX", path)
	}
	p.setACL("-m", "u:1234:-", "src/denied")
	p.Chmod("src/later", 0o660)
	p.Age("src")
	flags := []string{"--exclude", "unread/*"}
	p.sync(0, flags...)
	for path, mode := range map[string]fs.FileMode{"dst": 0o700, "dst/d": 0o710, "dst/unread": 0o700, "dst/d/key": 0o600, "dst/denied": 0o640} {
		p.RequireMode(path, mode)
	}
	require.NotRegexp(t, "key|denied|later", p.traced("openat,getxattr,lgetxattr,fgetxattr", flags...), "the record spares every call")

	for _, compare := range []string{"auto", "quick", "content"} {
		p.setACL("-m", "g::rw", "src/later")
		p.sync(0, append(flags, "--compare", compare)...)
		p.RequireMode("dst/later", 0o660)
		p.setACL("-m", "u:1234:rw,g::-", "src/later")
		p.sync(0, append(flags, "--compare", compare)...)
		p.RequireMode("dst/later", 0o600)
		p.sync(0, append(flags, "--compare", compare, "--check")...)
	}
}

func TestAnACLThatCannotBeReadGivesTheCopysGroupNothing(t *testing.T) {
	treetest.NeedProgram(t, "strace")
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/f": "f"})
	p.Chmod("src/d", 0o700)
	p.Chmod("src/d/f", 0o600)
	p.setACL("-m", "u:nobody:rwX", "src/d", "src/d/f")
	p.wrapper = []string{"strace", "-fqq", "-o", p.Path("trace"), "-e", "inject=lgetxattr,fgetxattr:error=EIO"}
	p.sync(0)
	p.RequireMode("dst/d", 0o700)
	p.RequireMode("dst/d/f", 0o600)
}

func TestADestinationsACLGrantsNoMoreThanTheSource(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/d/f": "f", "src/key": "k", "dst/": ""})
	p.setACL("-m", "d:u:1234:rwx", "dst")
	p.Chmod("src/d", 0o750)
	p.Chmod("src/d/f", 0o640)
	p.Chmod("src/key", 0o600)
	p.sync(0)
	p.Chmod("src/key", 0o640)
	for range 2 {
		require.NotContains(t, p.sync(0), "up to date")
		require.Equal(t, "user::rwx group::r-x other::---", p.access("dst/d"))
		require.Equal(t, "user::rw- group::r-- other::---", p.access("dst/d/f"))
		require.Equal(t, "user::rw- group::r-- other::---", p.access("dst/key"))
		p.sync(0, "--check")
		p.setACL("-Rm", "u:1234:rX", "dst/d")
	}
}

func TestNoPermsKeepsTheACLOfAReplacedFile(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/key": "new!", "src/added": "a", "dst/key": "old"})
	p.Chmod("dst/key", 0o600)
	p.setACL("-m", "u:1234:rw", "dst/key")
	p.setACL("-m", "d:u:4321:r", "dst")
	before := p.access("dst/key")
	p.sync(0, "--no-perms")
	p.Require("dst", p.Read("src"))
	require.Equal(t, before, p.access("dst/key"))
	require.Contains(t, p.access("dst/added"), "user:4321:r--")
}

func TestACLsCountThroughAfero(t *testing.T) {
	p := newProcess(t)
	p.Write(treetest.Tree{"src/key": "key", "src/f": "f", "dst/": ""})
	p.Chmod("src/key", 0o600)
	p.Chmod("src/f", 0o640)
	p.setACL("-m", "u:1234:rw", "src/key")
	p.setACL("-m", "d:u:1234:rw", "dst")
	spec := treesync.Spec{Filesystem: afero.NewBasePathFs(afero.NewOsFs(), p.Root), From: []treesync.Source{{Path: "src"}}, Into: "dst"}
	_, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	p.RequireMode("dst/key", 0o600)
	require.Equal(t, "user::rw- group::r-- other::---", p.access("dst/f"))
}
