package treesync_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/filesystems"
	"github.com/treesync/treesync/test/treetest"
)

func permsIn(box *sandbox, dir string) map[string]fs.FileMode {
	perms := map[string]fs.FileMode{}
	for path := range box.Read(dir) {
		perms[path] = box.Info(dir + "/" + path).Perm
	}
	return perms
}

func TestChmodAgreesWithTheCommand(t *testing.T) {
	treetest.NeedModes(t)
	treetest.NeedProgram(t, "chmod")
	isGNU := strings.Contains(treetest.VersionOf("chmod"), "GNU")
	for _, mode := range []string{
		"u+w", "u=rwX,go=rX", "a+X", "go=", "go-w", "g=u", "o=g,g=u", "g+u-w", "ug=rwx,o-r+x", "a=rX", "a-x,a+X", "u=rX+w",
		"+x", "+w", "-w", "=rX", "+rwX", "=u", "g+", "uu+w,oa+r",
	} {
		t.Run(mode, func(t *testing.T) {
			if bsdDiffers := mode == "a-x,a+X" || mode == "=u"; bsdDiffers && !isGNU {
				t.Skip("BSD's chmod reads this otherwise, and treesync follows GNU's")
			}
			box := treetest.New(t, treetest.Native)
			for _, root := range []string{"src", "peer"} {
				for _, perm := range []fs.FileMode{0o400, 0o444, 0o555, 0o600, 0o610, 0o641, 0o666, 0o754, 0o777} {
					file, dir := fmt.Sprintf("%s/f%o", root, perm), fmt.Sprintf("%s/d%o/", root, perm)
					box.Write(tree{file: "", dir: ""})
					box.Chmod(file, perm)
					box.Chmod(dir, perm|0o100)
				}
			}
			// A mode that names no class goes by the usual umask.
			peer := exec.Command("sh", "-c", `umask 022 && chmod -- "$0" peer/*`, mode)
			peer.Dir = box.Root
			output, err := peer.CombinedOutput()
			require.NoError(t, err, "%s", output)

			spec := box.Spec()
			spec.Chmod = mode
			mustSync(t, spec)
			require.Equal(t, permsIn(box, "peer"), permsIn(box, "dst"))
			require.Empty(t, mustSync(t, spec).changes)
		})
	}
}

func TestBadChmodsAreRefused(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": "a"})
	spec := box.Spec()
	for _, spec.Chmod = range []string{"644", "u", "u+w,", "u+s", "+t", "u+w go-w", "Du+w", "u=rw", "a-r"} {
		mustRefuse(t, box, spec, treesync.ErrInvalidSpec)
	}
}

func eachWithModes(t *testing.T, test func(*testing.T, *sandbox)) {
	treetest.NeedModes(t)
	treetest.Each(t, treetest.Backends, test)
	filesystems.Each(t, filesystems.Kinds, test)
}

func TestChmodMakesAReadOnlyThemeWritable(t *testing.T) {
	eachWithModes(t, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/d/page": "", "src/d/run": "", "src/set": "", "dst/d/page": ""})
		for path, perm := range map[string]fs.FileMode{"src/d/page": 0o444, "src/d/run": 0o555, "src/d": 0o555, "dst/d/page": 0o444} {
			box.Chmod(path, perm)
		}
		spec := box.Spec()
		spec.Chmod = "u+w"
		spec.Matching = []treesync.Matching{{Include: []string{"set"}, FileMode: 0o440}}
		mustSync(t, spec)
		require.Equal(t, map[string]fs.FileMode{"d/": 0o755, "d/page": 0o644, "d/run": 0o755, "set": 0o640}, permsIn(box, "dst"))
		require.Empty(t, mustSync(t, spec).changes)
	})
}

func TestNoPermsKeepsTheModesThatAreThere(t *testing.T) {
	eachWithModes(t, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/d/same": "same", "src/d/changed": "new", "dst/d/same": "same", "dst/d/changed": "old"})
		kept := map[string]fs.FileMode{"d/": 0o710, "d/same": 0o600, "d/changed": 0o777}
		for path, perm := range kept {
			box.Chmod("dst/"+path, perm)
		}
		box.Touch("src/d/same", someDate)
		spec := box.Spec()
		spec.NoPerms = true
		mustSync(t, spec)
		box.Require("dst", box.Read("src"))
		require.Equal(t, kept, permsIn(box, "dst"))

		box.Chmod("src/d/same", 0o755)
		require.Empty(t, mustSync(t, spec).changes)
	})
}

func TestNoPermsGivesANewEntryTheSourcesModeLessTheUmask(t *testing.T) {
	treetest.NeedModes(t)
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		require.NoError(t, os.Mkdir(box.Path("probe"), 0o777))
		allowed := box.Info("probe").Perm
		box.Write(tree{"src/d/open": "", "src/d/closed": ""})
		for path, perm := range map[string]fs.FileMode{"src/d/open": 0o777, "src/d/closed": 0o400, "src/d": 0o577} {
			box.Chmod(path, perm)
		}
		spec := box.Spec()
		spec.NoPerms = true
		mustSync(t, spec)
		require.Equal(t, map[string]fs.FileMode{"d/": 0o577 & allowed, "d/open": allowed, "d/closed": 0o400}, permsIn(box, "dst"))

		spec.Into, spec.Chmod = "writable", "u+w"
		mustSync(t, spec)
		require.Equal(t, map[string]fs.FileMode{"d/": allowed, "d/open": allowed, "d/closed": 0o600}, permsIn(box, "writable"))
	})
}

func needRoot(t *testing.T) {
	treetest.NeedModes(t)
	if os.Geteuid() != 0 {
		treetest.Skip(t, "only root can give a file away")
	}
}

func owner(user, group uint32) fsys.Owner {
	return fsys.Owner{User: user, Group: group, HasUser: true, HasGroup: true}
}

func TestChownGivesAwayAllThatTheSourcesGive(t *testing.T) {
	needRoot(t)
	test := func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/new/a": "a", "src/d/same": "same", "src/d/changed": "new", "dst/d/same": "same", "dst/d/changed": "old", "dst/mine": ""})
		before := box.Info("dst").Owner
		spec := box.Spec()
		spec.Preserve.Include = []string{"mine"}
		for _, step := range []struct {
			chown string
			want  fsys.Owner
		}{{"1234:5678", owner(1234, 5678)}, {"4321", owner(4321, 5678)}, {":8765", owner(4321, 8765)}} {
			spec.Chown = step.chown
			r := mustSync(t, spec)
			require.True(t, r.Changed())
			require.Empty(t, r.warnings)
			for path := range box.Read("src") {
				require.Equal(t, step.want, box.Info("dst/"+path).Owner, "%s of %s", step.chown, path)
			}
			require.Equal(t, step.want, box.Info("dst").Owner, step.chown)
			require.False(t, mustSync(t, spec).Changed())
			require.Empty(t, mustSync(t, spec).changes)
		}
		require.Equal(t, before, box.Info("dst/mine").Owner)
	}
	treetest.Each(t, treetest.OnDisk, test)
	filesystems.Each(t, []filesystems.Kind{{Name: "embedding", Holds: treetest.Native, Wrap: filesystems.Embedding}}, test)
}

func TestChownChangesALinkAndNotItsTarget(t *testing.T) {
	needRoot(t)
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"target": "", "src/new": link + "../target", "src/old": link + "../target", "dst/old": link + "../target"})
		before := box.Info("target").Owner
		spec := box.Spec()
		spec.Chown = "1234:5678"
		mustSync(t, spec)
		require.Equal(t, owner(1234, 5678), box.Info("dst/new").Owner)
		require.Equal(t, owner(1234, 5678), box.Info("dst/old").Owner)
		require.Equal(t, before, box.Info("target").Owner)
	})
}

func TestAnUpdateThatChangesAnOwnerWarnsOnce(t *testing.T) {
	needRoot(t)
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/a": "new", "src/b": "new", "dst/a": "old", "dst/b": "old"})
		require.NoError(t, os.Chown(box.Path("dst/a"), 1234, 5678))
		require.NoError(t, os.Chown(box.Path("dst/b"), 1234, 5678))
		requireWarning(t, mustSync(t, box.Spec()), treesync.WarnOwner, "Spec.Chown")
	})
}
