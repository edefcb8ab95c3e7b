package pack_test

import (
	"io/fs"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

func TestNoACLLetsMorePeopleReadAnEntry(t *testing.T) {
	treetest.NeedProgram(t, "setfacl")
	box := holding(t, treetest.Native, tree{"key": "secret", "team": "ours"})
	box.Write(tree{"out/": ""})
	if exec.CommandContext(t.Context(), "setfacl", "-d", "-m", "u:65534:r", box.Path("out")).Run() != nil {
		treetest.Skip(t, "this volume has no ACLs")
	}
	spec := packing(box, "out/a.zip")
	spec.CacheDir = "cache"
	box.Chmod("src/team", 0o640)
	mustSync(t, spec)
	box.RequireMode(spec.Into, 0o640)
	require.NotContains(t, run(t, box, "getfacl", "-n", spec.Into), "65534")

	// The mode's group bits are now the ACL's mask, which says nothing of the group.
	run(t, box, "setfacl", "-m", "u:65534:r,g::-,o::-", "src/key")
	box.Age("src")
	mustSync(t, spec)
	require.Equal(t, map[string]fs.FileMode{"key": 0o600, "team": 0o640}, modesOf(t, box, spec.Into))
	box.RequireMode(spec.Into, 0o600)

	opened := spyOnOpens(box, &spec)
	result, _ := mustSync(t, spec)
	require.False(t, result.Changed())
	require.Empty(t, opened())
}
