package tasks_test

import (
	"archive/zip"
	"bytes"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func zipOf(t *testing.T, name string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	_, err := archive.Create(name)
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return data.String()
}

// In each case, the task a syncs s into o. The remedy, added to it, settles the conflict.
func TestATaskThatWouldDeleteAnothersFilesIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		files                  tree
		other, refusal, remedy string
	}{
		"nested":       {nil, "from: t, into: o/d", `the output of the task "b"; in "a", preserve 'd/**'`, "preserve: 'd/**'"},
		"shared":       {nil, "from: t, into: o, delete: false", "preserve 'g'", "preserve: g"},
		"outer":        {tree{"up/o/": "", "o": link + "up/o"}, "from: {path: t, into: o}, into: up, delete: false", "preserve 'g'", "preserve: g"},
		"keepExcluded": {nil, "from: t, into: o/d", "preserve 'd/**'", "exclude: d, keepExcluded: true"},
		"archive":      {tree{"t.zip": zipOf(t, "z/f")}, "from: {path: t.zip, unpack: true}, into: o, delete: false", "preserve 'z/**'", "preserve: z"},
		"list":         {tree{"t/unlisted": ""}, "from: {path: t, files: [g]}, into: o, delete: false", "preserve 'g'", "preserve: g"},
		"source":       {tree{"o/in/x": ""}, "from: o/in, into: p", `in", a source of the task "b"; in "a", preserve 'in/**'`, "preserve: in"},
		"listed file":  {tree{"o/x": ""}, "from: {path: o, files: [x]}, into: p", `x", a source`, "preserve: x"},
		"listed above": {tree{"o/x": ""}, "from: {path: ., files: [o/x]}, into: p", `x", a source`, "preserve: x"},
		"backups":      {nil, "from: t, into: p, backupDir: o", `the backups of the task "b"`, "delete: false"},

		"through a link":         {tree{"o/": "", "l": link + "o"}, "from: t, into: l/d", "preserve 'd/**'", "preserve: d"},
		"through a link to come": {tree{"l": link + "o"}, "from: t, into: l/d", "preserve 'd/**'", "preserve: d"},
		"link to a source":       {tree{"o/l": link + "../t"}, "from: o/l, into: p", "a link to a source", "preserve: l"},
		"link to a destination":  {tree{"p/": "", "o/l": link + "../p"}, "from: t, into: o/l", "a link to the destination", "preserve: l"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.files, "b: {"+c.other+"}", "a: {from: s, into: o}")
			p.Write(tree{"s/f": "", "t/g": ""})
			p.mustRefuse(c.refusal)
			assert.ErrorIs(t, p.run("a"), treesync.ErrOverlap, "the other need not be run")

			p.setTasks("a: {from: s, into: o, "+c.remedy+"}", "b: {"+c.other+"}")
			require.NoError(t, p.dryRun())
			require.NoError(t, p.run())
			settled := p.Fingerprint(".")
			require.NoError(t, p.run())
			assert.Equal(t, settled, p.Fingerprint("."))
		})
	}
}

func TestWhatAFollowedLinkLeadsToIsASource(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "o/data/x": "", "t/l": link + "../o/data"},
		"a: {from: s, into: o}", "b: {from: t, into: p, symlinks: follow}")
	const refusal = `the target of a link in a source of the task "b"; in "a", preserve 'data/**'`
	assert.ErrorContains(t, p.dryRun(), refusal)
	assert.ErrorContains(t, p.run(), refusal)
	p.Require("o", tree{"data/x": ""})

	// A link and its target may go together.
	p = newProject(t, tree{"s/f": "", "o/x": "", "o/l": link + "x"}, "a: {from: s, into: o}", "b: {from: o, into: p, symlinks: follow}")
	require.NoError(t, p.run())
	p.Require("p", tree{"f": ""})
}

func TestOnlyWhatGitListsIsOutput(t *testing.T) {
	treetest.NeedProgram(t, "git")
	p := newProject(t, tree{"s/f": "", "t/g": "", "t/junk": "", "t/.gitignore": "junk\n.gitignore\n", "o/junk": ""},
		"a: {from: s, into: o}", "b: {from: t, into: o, git: true, delete: false}")
	require.NoError(t, exec.Command("git", "init", "-q", p.Path("t")).Run())
	p.mustRefuse("preserve 'g'")
	p.setTasks("a: {from: s, into: o, preserve: g}", "b: {from: t, into: o, git: true, delete: false}")
	require.NoError(t, p.run())
	p.Require("o", tree{"f": "", "g": ""})
}

func TestBackupsAndIgnoreFilesOfOthersStay(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "s/old/given": "", "p/stale": "", "o/rules/ignore": "", "o/rules/stale": ""},
		"b: {from: s, into: p, backupDir: o/old, ignoreFile: o/rules/ignore}", "a: {from: s, into: o}")
	require.NoError(t, p.run())
	assert.Len(t, p.Read("o/old"), 3, "the given file, a dated folder, and the stale file in it")
	p.Require("o/rules", tree{"ignore": ""})
	assert.Empty(t, p.logged("left"))
}

func TestOutputThatOnlyARunShowsIsNotDeleted(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "t/g": ""},
		"stage: {from: t, into: stage}", "b: {from: stage, into: o, delete: false}", "a: {from: s, into: o}")
	assert.ErrorContains(t, p.run(), `the task "a" would delete the output of the task "b"`)
	p.Require("o", tree{"g": ""})
}

func TestOutputThatAppearsDuringARunIsNotDeleted(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "t/g": ""},
		"first: {from: s, into: first}", "b: {from: t, into: o, delete: false}", "a: {from: s, into: o, preserve: g}")
	err := p.load().Run(t.Context(), tasks.Options{OnSync: func(string, treesync.Result, error) { p.Write(tree{"t/new": ""}) }})
	assert.ErrorContains(t, err, `would delete the output of the task "b"; in "a", preserve 'new'`)
	p.Require("o", tree{"g": "", "new": ""})
}

func TestWhatAnotherNoLongerGivesIsStale(t *testing.T) {
	p := newProject(t, tree{"s/f": "", "t/d/g.js": "", "o/d/old": "", "o/optional/x": ""},
		"b: {from: [t, {path: o/optional, optional: true}], into: p}",
		"c: {from: t, into: o, delete: false}",
		"a: {from: s, into: o, preserve: '**/*.js'}")
	require.NoError(t, p.run())
	p.Require("o", tree{"f": "", "d/g.js": ""})
}

// In each case, the task a syncs s into build/one, and b needs that.
func TestTheDryRunAndTheRunAgreeOnAChain(t *testing.T) {
	for name, c := range map[string]struct {
		files tree
		b     string
	}{
		"directly":         {nil, "from: build/one, into: two"},
		"from above":       {nil, "from: build, into: two"},
		"a file":           {nil, "from: build/one/f, into: two"},
		"a listed file":    {tree{"build/one/": ""}, "from: {path: build/one, files: [f]}, into: two"},
		"an empty source":  {tree{"build/one/": "", "two/old": ""}, "from: build/one, into: two"},
		"an archive":       {tree{"s/a.zip": zipOf(t, "f"), "build/one/a.zip": "damaged"}, "from: {path: build/one/a.zip, unpack: true}, into: two"},
		"an ignore file":   {nil, "from: s, into: two, ignoreFile: build/one/f"},
		"a link":           {tree{"build/": "", "alias": link + "build"}, "from: alias/one, into: two"},
		"a dangling link":  {tree{"alias": link + "hop", "hop": link + "build"}, "from: alias/one, into: two"},
		"a link that a is": {tree{"t/g": "", "s/l": link + "../../t"}, "from: build/one/l, into: two"},
		"a followed link":  {tree{"t/l": link + "../build/one"}, "from: t, into: two, symlinks: follow"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.files, "a: {from: s, into: build/one}", "b: {"+c.b+"}")
			p.Write(tree{"s/f": "x"})
			require.NoError(t, p.dryRun())
			assert.Len(t, p.logged(`is output that the task "a" has still to make`), 1)
			require.NoError(t, p.run())
			assert.NotEmpty(t, p.Read("two"))
			require.NoError(t, p.dryRun())
			assert.Len(t, p.logged("note"), 1)
		})
	}
}

func TestADryRunStillRefusesAMisspeltSourceInAChain(t *testing.T) {
	p := newProject(t, tree{"s/f": ""}, "a: {from: s, into: o}", "b: {from: [nope, o], into: p}")
	assert.ErrorIs(t, p.dryRun(), treesync.ErrSourceMissing)
}

func TestADependencysCommandMayMakeASource(t *testing.T) {
	p := newProject(t, tree{"s/f": ""}, "b: {from: made, into: p, dependsOn: a, allowEmpty: true}", "a: {from: s, into: o, exec: mkdir made}")
	require.NoError(t, p.dryRun())
	assert.Len(t, p.logged(`may come from the command of the task "a"`), 1)
	require.NoError(t, p.run())
}

func TestAChainedSourceIsGuardedInItsTurn(t *testing.T) {
	p := newProject(t, tree{"s/part/a": "", "s/other": ""},
		"one: {from: s, into: first}", "two: {from: first, into: second}", "three: {from: second/part, into: last}")
	require.NoError(t, p.run())

	// Task one will bring the part back before two is planned.
	p.Remove("first/part")
	require.NoError(t, p.dryRun())
	require.NoError(t, p.run())

	p.Remove("s/part")
	assert.ErrorContains(t, p.run(), `the task "two" would delete`)
	p.mustRefuse(`a source of the task "three"`)
}

func TestTasksThatCopyEachOthersDestinationsAreRefused(t *testing.T) {
	for _, b := range []string{"b: {from: ., into: pub}", "b: {from: out, into: pub}"} {
		p := newProject(t, tree{"f": ""}, "a: {from: ., into: out}", b)
		p.mustRefuse(`in "a", exclude 'pub'`)
		p.setTasks("a: {from: ., into: out, exclude: pub}", b)
		require.NoError(t, p.run())
	}
}

func TestAnIndirectDependencysCommandMayMakeASource(t *testing.T) {
	p := newProject(t, tree{"s/f": ""},
		"a: {from: s, into: o, exec: exit 0}",
		"m: {from: s, into: mid, dependsOn: a}",
		"b: {from: made, into: p, dependsOn: m}")
	require.NoError(t, p.dryRun())
	require.Len(t, p.logged(`may come from the command of the task "a"`), 1)
}

func TestADryRunIsNotRefusedForOutputThatIsOutOfDate(t *testing.T) {
	p := newProject(t, tree{"s/a": "a", "stage/a": "a", "stage/moved": "old", "t/moved": "new"},
		"a: {from: s, into: stage}",
		"b: {from: [stage, t], into: pub}")
	require.NoError(t, p.dryRun())
	require.Len(t, p.logged(`as things stand it would be refused: "moved" is given by both`), 1)
	require.NoError(t, p.run())
	p.Require("pub", tree{"a": "a", "moved": "new"})
}

func TestALinkThatAnEarlierTaskMakesIsGuardedInTheSameRun(t *testing.T) {
	p := newProject(t, tree{"s/l": link + "../o/part", "t/f": "", "o/part/x": ""},
		"a: {from: s, into: links}", "sweeper: {from: t, into: o}", "reader: {from: links/l, into: p}")
	assert.ErrorContains(t, p.run(), `a source of the task "reader"`)
	assert.True(t, p.exists("o/part/x"))
}

func TestALinkThatACommandMakesIsGuardedInTheSameRun(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs ln")
	}
	p := newProject(t, tree{"s/f": "", "o/part/x": ""},
		"a: {from: s, into: first, exec: ln -s o/part l}", "sweeper: {from: s, into: o}", "reader: {from: l, into: p, dependsOn: a}")
	assert.ErrorContains(t, p.run(), `a source of the task "reader"`)
	assert.True(t, p.exists("o/part/x"))
}

func TestAnArchiveIsAFileThatDeletesNothing(t *testing.T) {
	const packing = "b: {from: t, into: o/dist/b.zip, pack: true}"
	p := newProject(t, tree{"s/f": "", "t/g": ""}, packing, "a: {from: s, into: o}")
	p.mustRefuse(`the output of the task "b"; in "a", preserve 'dist/b.zip'`)

	p.setTasks(packing, "a: {from: s, into: o, preserve: dist/b.zip}", "c: {from: s, into: o/dist/c.tar, pack: true}")
	p.mustRefuse(`the output of the task "c"`)

	p.setTasks(packing, "c: {from: s, into: o/dist/b.zip, pack: true}")
	p.mustRefuse("pack another file")

	p.setTasks("b: {from: ., into: b.zip, pack: true}", "c: {from: ., into: copy}")
	p.mustRefuse("copy each other's destinations")

	p.setTasks(packing, "c: {from: s, into: o/dist/c.tar, pack: true}", "d: {from: {path: o/dist/b.zip, unpack: true}, into: o/dist/d}")
	require.NoError(t, p.dryRun())
	require.NoError(t, p.run())
	require.NoError(t, p.run())
	assert.True(t, p.exists("o/dist/c.tar") && p.exists("o/dist/d/g"))
}
