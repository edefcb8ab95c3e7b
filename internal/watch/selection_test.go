package watch_test

import (
	"archive/tar"
	"bytes"
	"os/exec"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func (r *rig) git(dir string, args ...string) {
	r.t.Helper()
	command := exec.Command("git", append([]string{"-C", r.Path(dir)}, args...)...)
	output, err := command.CombinedOutput()
	require.NoError(r.t, err, "%s", output)
}

// newGitRig watches src, a subdirectory of a repository.
func newGitRig(t *testing.T, files tree) *rig {
	if underWine() {
		t.Skip("Wine has no Git")
	}
	treetest.NeedProgram(t, "git")
	r := newRig(t, files)
	r.git(".", "init", "-q")
	r.spec.Git = true
	return r
}

func TestGitMirrorsANewFileThatIsNotIgnored(t *testing.T) {
	r := newGitRig(t, tree{".gitignore": "*.log\nout/\n", "src/a": "1", "src/out/x": ""})
	r.putOffRoutinePasses()
	r.start()
	r.awaitRest()
	r.requireNoPass(func() { r.Write(tree{"src/a.log": "", "src/out/y": ""}) })
	r.Write(tree{"src/new": "1", "src/d/e/f": "1"})
	r.settle(tree{"a": "1", "new": "1", "d/e/f": "1"})
	r.Write(tree{"src/new": "2", "src/d/e/f": "2"})
	r.settle(tree{"a": "1", "new": "2", "d/e/f": "2"})
	r.Remove("src/d/e/f")
	r.await(tree{"a": "1", "new": "2"})
	require.NotContains(t, r.watches(), "src/out")
}

func TestGitFollowsTheIndexAndTheRulesAbove(t *testing.T) {
	r := newGitRig(t, tree{".gitignore": "out/\n", "src/a": "", "src/b": "", "src/c": "", "src/out/x": "1"})
	r.start()
	r.git(".", "add", "-f", "src/out/x")
	r.settle(tree{"a": "", "b": "", "c": "", "out/x": "1"})
	r.Write(tree{"src/out/x": "2"})
	r.settle(tree{"a": "", "b": "", "c": "", "out/x": "2"})
	r.git(".", "rm", "-qf", "--cached", "src/out/x")
	r.settle(tree{"a": "", "b": "", "c": ""})
	r.Write(tree{".gitignore": "out/\nb\n"})
	r.settle(tree{"a": "", "c": ""})
	r.Write(tree{".git/info/exclude": "c\n"})
	r.await(tree{"a": ""})
}

func TestGitFollowsTheRulesOfALinkedWorktree(t *testing.T) {
	r := newGitRig(t, tree{})
	r.git(".", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false", "commit", "-qm", "first", "--allow-empty")
	r.git(".", "worktree", "add", "-q", "src")
	r.Write(tree{"src/a": "", "src/b": ""})
	r.start()
	r.settle(tree{"a": "", "b": ""})
	r.Write(tree{".git/info/exclude": "b\n"})
	r.await(tree{"a": ""})
}

func TestGitFollowsARepositoryInsideTheSource(t *testing.T) {
	r := newGitRig(t, tree{".gitignore": "*.gen\n", "src/lib/a": "", "src/lib/.gitignore": "*.log\n", "src/lib/x.log": ""})
	r.spec.Exclude = []string{"**/.gitignore"}
	r.git("src/lib", "init", "-q")
	r.start()
	r.awaitRest()
	r.Write(tree{"src/lib/b.gen": ""}) // The outer rules end at the inner repository.
	r.settle(tree{"lib/a": "", "lib/b.gen": ""})
	r.git("src/lib", "add", "-f", "x.log")
	r.await(tree{"lib/a": "", "lib/b.gen": "", "lib/x.log": ""})
}

func TestSeveralIgnoreFilesOneOfThemDockers(t *testing.T) {
	r := newRig(t, tree{
		"rules": "*.log\n", "src/.dockerignore": ".dockerignore\nvendor\ndocs\n!docs/keep\n",
		"src/a.log": "", "src/vendor/v": "", "src/docs/keep": "1", "src/docs/other": "",
	})
	r.spec.IgnoreFiles = []string{"rules", ".dockerignore"}
	r.start()
	r.awaitRest()
	r.requireNoPass(func() { r.Write(tree{"src/a.log": "2", "src/vendor/v": "2", "src/docs/other": "2"}) })
	r.Write(tree{"src/docs/keep": "2"})
	r.settle(tree{"docs/keep": "2"})
	r.Write(tree{"src/.dockerignore": ".dockerignore\ndocs\n"})
	r.settle(tree{"vendor/v": "2"})
	r.Write(tree{"rules": ""})
	r.settle(tree{"vendor/v": "2", "a.log": "2"})
	r.Write(tree{"src/vendor/v": "3"})
	r.await(tree{"vendor/v": "3", "a.log": "2"})
}

func TestAListOfFiles(t *testing.T) {
	r := newRig(t, tree{"src/a": "1", "src/d/b": "1", "src/whole/c": "1", "src/other/x": ""})
	r.spec.From[0].Files = []string{"a", "d/b", "whole"}
	r.start()
	r.awaitRest()
	r.requireNoPass(func() { r.Write(tree{"src/x": "", "src/d/x": "", "src/other/x": "2"}) })
	r.Write(tree{"src/d/b": "2", "src/whole/new": ""})
	want := tree{"a": "1", "d/b": "2", "whole/c": "1", "whole/new": ""}
	r.settle(want)
	r.Remove("src/a")
	r.requireHeld(treesync.ErrSourceMissing, want)
	r.Write(tree{"src/a": "2"})
	r.awaitFile("dst/a", "2")
}

func TestASourceOnItsOwnFilesystem(t *testing.T) {
	for name, on := range map[string]func(*rig) (afero.Fs, string){
		"the disk": func(r *rig) (afero.Fs, string) { return afero.NewOsFs(), r.Path("other") },
		"memory":   func(*rig) (afero.Fs, string) { return afero.NewMemMapFs(), "other" },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tree{"src/a": ""})
			files, dir := on(r)
			require.NoError(t, files.Mkdir(dir, 0o755))
			require.NoError(t, afero.WriteFile(files, dir+"/b", []byte("1"), 0o644))
			r.spec.From = append(r.spec.From, treesync.Source{Filesystem: files, Path: dir})
			r.start()
			require.NoError(t, afero.WriteFile(files, dir+"/c", []byte("2"), 0o644))
			require.NoError(t, files.Remove(dir+"/b"))
			r.await(tree{"a": "", "c": "2"})
		})
	}
}

func TestATarballBesideADirectory(t *testing.T) {
	tarball := func(name, content string) string {
		var data bytes.Buffer
		writer := tar.NewWriter(&data)
		require.NoError(t, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err := writer.Write([]byte(content))
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return data.String()
	}
	r := newRig(t, tree{"src/f": "1", "pkg/lib.tar": tarball("package/a", "1"), "new": tarball("package/b", "2")})
	r.spec.From = append(r.spec.From, treesync.Source{Path: "pkg/lib.tar", Unpack: true, Strip: 1, Into: "lib"})
	r.putOffRoutinePasses()
	r.start()
	r.Write(tree{"src/f": "2"})
	r.settle(tree{"f": "2", "lib/a": "1"})
	r.requireNoPass(func() { r.Write(tree{"pkg/other": ""}) })
	r.Rename("new", "pkg/lib.tar")
	r.await(tree{"f": "2", "lib/b": "2"})
}

func TestStrictHoldsTheDestinationForALaterWarning(t *testing.T) {
	r := newRig(t, tree{"src/a": "1", "more/b": "1", "new": "2"})
	r.spec.From = append(r.spec.From, treesync.Source{Path: "more"})
	r.spec.Strict, r.spec.Duplicates = true, treesync.DuplicatesWarn
	r.start()
	r.Rename("new", "more/a")
	r.requireHeld(treesync.ErrStrict, tree{"a": "1", "b": "1"})
	r.Remove("src/a")
	r.Write(tree{"src/c": ""})
	r.await(tree{"a": "2", "b": "1", "c": ""})
}

func TestStrictHoldsTheDestinationForALaterHint(t *testing.T) {
	r := newRig(t, tree{"src/a": "", "src/b": ""})
	r.spec.Strict, r.spec.Include = true, []string{"a", "b", "c*"}
	r.start()
	r.Rename("src/b", "src/c")
	r.requireHeld(treesync.ErrStrict, tree{"a": "", "b": ""})
}

func TestASaveOfAListedFileDoesNotRunGit(t *testing.T) {
	r := newGitRig(t, tree{"src/a": "1"})
	r.putOffRoutinePasses()
	r.sweeps = false
	r.start()
	r.awaitRest()
	require.NoError(t, r.tuning.Probe.PutOffRoutinePasses(t.Context()))
	r.Write(tree{"src/new": "1"})
	r.settle(tree{"a": "1", "new": "1"})

	r.Write(tree{".git/HEAD": "from here on, Git fails"})
	r.Write(tree{"src/a": "2", "src/new": "2"})
	r.settle(tree{"a": "2", "new": "2"})
	require.Empty(t, r.errs.all())

	r.Write(tree{"src/unknown": ""})
	r.requireHeld(treesync.ErrBadSource, tree{"a": "2", "new": "2"})
}
