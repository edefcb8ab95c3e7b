package treesync_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// gitBox is a sandbox in which Git, whoever runs it, sees none of the user's settings.
type gitBox struct {
	*sandbox
	t *testing.T
}

func newGitBox(t *testing.T) gitBox {
	if runtime.GOOS == "windows" {
		t.Skip("Windows forbids many of the names that these tests give Git")
	}
	treetest.NeedProgram(t, "git")
	box := gitBox{treetest.New(t, treetest.Native), t}
	box.Write(tree{"home/.gitconfig": "[user]\nname = a\nemail = a@example.com\n[protocol \"file\"]\nallow = always\n"})
	t.Setenv("HOME", box.Path("home"))
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CEILING_DIRECTORIES", box.Root)
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG_GLOBAL"} {
		t.Setenv(name, "") // This restores it afterwards.
		require.NoError(t, os.Unsetenv(name))
	}
	return box
}

func (b gitBox) git(dir string, args ...string) string {
	b.t.Helper()
	command := exec.CommandContext(b.t.Context(), "git", append([]string{"--literal-pathspecs"}, args...)...)
	command.Dir = b.Path(dir)
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.Output()
	require.NoError(b.t, err, "git %q: %s", args, &complaints)
	return string(output)
}

// commit makes a directory a repository, and commits all in it that is not ignored, and some paths that may be.
func (b gitBox) commit(dir string, forced ...string) {
	b.git(dir, "init", "--quiet", "--template=")
	b.git(dir, "add", "--all")
	b.git(dir, append([]string{"add", "--force", "--"}, forced...)...)
	b.git(dir, "commit", "--quiet", "--allow-empty", "--message=all")
}

// listed returns the files and links that Git lists and that exist, in inner repositories too.
func (b gitBox) listed(dir string) (paths []string) {
	onDisk := b.Read(dir)
	output := b.git(dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for name := range strings.SplitSeq(output, "\x00") {
		name = path.Clean(name)
		_, isFile := onDisk[name]
		_, hasGitDir := onDisk[name+"/.git/"]
		_, hasGitFile := onDisk[name+"/.git"]
		if isFile {
			paths = append(paths, name)
		} else if hasGitDir || hasGitFile {
			for _, below := range b.listed(dir + "/" + name) {
				paths = append(paths, name+"/"+below)
			}
		}
	}
	return paths
}

func (b gitBox) spec(dir string) treesync.Spec {
	spec := b.Spec()
	spec.From[0].Path, spec.Git, spec.AllowEmpty = dir, true, true
	return spec
}

func (b gitBox) requireAsGit(dir string) {
	b.t.Helper()
	onDisk, want := b.Read(dir), tree{}
	for _, name := range b.listed(dir) {
		want[name] = onDisk[name]
	}
	if b.ignoresAsAWhole(dir) {
		want = onDisk
		maps.DeleteFunc(want, func(name, _ string) bool { return slices.Contains(strings.Split(name, "/"), ".git") })
	}
	mustSync(b.t, b.spec(dir))
	require.Equal(b.t, want.WithParents(), b.Read("dst"), "from %q", dir)
}

// ignoresAsAWhole reports whether Git lists nothing in a subdirectory, even with a new file in it.
func (b gitBox) ignoresAsAWhole(dir string) bool {
	probe := dir + "/\x01\x01\x01\x01\x01"
	b.Write(tree{probe: ""})
	defer b.Remove(probe)
	isTop := b.git(dir, "rev-parse", "--show-prefix") == "\n"
	return !isTop && b.git(dir, "ls-files", "--cached", "--others", "--exclude-standard") == ""
}

// generateRepository commits a generated tree, some ignored files included, and then changes it.
func (b gitBox) generateRepository(g gitGenerator, dir string) (subdirs []string) {
	g.tree = tree{}
	paths := g.fill(dir+"/", 2)
	g.tree[dir+"/.gitignore"] = g.rules(paths)
	g.tree[dir+"/odd\n\"name\""] = ""
	b.Write(g.tree)
	var files []string
	for _, name := range paths {
		if _, isFile := g.tree[dir+"/"+name]; isFile {
			files = append(files, name)
		} else {
			subdirs = append(subdirs, dir+"/"+name)
		}
	}
	b.commit(dir, g.pick(files...), g.pick(files...), g.pick(files...))
	b.git(dir, "rm", "--quiet", "--cached", "--ignore-unmatch", "--", g.pick(files...), g.pick(files...))
	b.Remove(dir + "/" + g.pick(files...))
	nowDir := dir + "/" + g.pick(files...)
	b.Remove(nowDir)
	b.Write(tree{nowDir + "/" + g.pick(gitNames...): "", dir + "/empty/": "", dir + "/.git/info/exclude": g.rules(paths)})
	return subdirs
}

func TestGitOptionAgreesOnGeneratedRepositories(t *testing.T) {
	for seed := range *gitSeeds / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			box := newGitBox(t)
			g := gitGenerator{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
			box.Write(tree{"home/.config/git/ignore": g.rules(gitNames)})
			subdirs := box.generateRepository(g, "src")
			inner := g.pick(append(subdirs, "src")...) + "/inner"
			switch seed % 4 {
			case 1:
				box.generateRepository(g, inner)
			case 2:
				box.generateRepository(g, "library")
				box.git(path.Dir(inner), "submodule", "--quiet", "add", "--force", "--name", "inner", box.Path("library"), "inner")
				box.Write(tree{inner + "/new.log": "", inner + "/new": ""})
				box.requireAsGit(inner)
			case 3:
				box.git("src", "worktree", "add", "--quiet", "--detach", box.Path("linked"))
				box.Write(tree{"linked/new.log": "", "linked/new/b": ""})
				box.requireAsGit("linked")
			}
			for _, dir := range append(subdirs[:min(len(subdirs), 3)], "src") {
				box.requireAsGit(dir)
			}
		})
	}
}

func TestGitOptionWhenATypeHasChanged(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"library/l": "l", "src/.gitignore": "/secret", "src/secret/f": "f", "src/plain/f": "f"})
	box.commit("library")
	box.commit("src", "secret/f")
	for _, name := range []string{"file", "loop", "absent"} {
		box.git("src", "submodule", "--quiet", "add", box.Path("library"), name)
	}
	for _, name := range []string{"secret", "plain", "file", "loop", "absent"} {
		box.Remove("src/" + name)
	}
	box.Write(tree{"src/secret": "ignored", "src/plain": "new", "src/file": "was a submodule", "src/loop": link + ".", "src/absent/": ""})
	mustRefuse(t, box.sandbox, box.spec("src"), treesync.ErrLikelyMistake, "absent")
	box.Remove("src/absent")
	box.requireAsGit("src")
	require.Equal(t, []string{".gitignore", ".gitmodules", "file", "loop", "plain"}, slices.Sorted(maps.Keys(box.Read("dst"))))
}

func TestGitOptionLeavesOtherIgnoreRulesInForce(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"src/.gitignore": "*.log", "src/forced.log": "", "src/a": "", "src/tests/t": "", "rules": "tests/\n.gitignore"})
	box.commit("src", "forced.log")
	spec := box.spec("src")
	spec.IgnoreFiles = []string{"rules"}
	mustSync(t, spec)
	box.Require("dst", tree{"a": "", "forced.log": ""})
	spec.Gitignore = true
	mustSync(t, spec)
	box.Require("dst", tree{"a": ""})
}

func TestGitOptionKeepsWhatGitIgnores(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"main/.gitignore": "data/\n*.log", "main/app/data/.keep": "", "main/app/f": "", "home/rules": "*.global"})
	box.commit("main", "app/data/.keep")
	box.Write(tree{"main/.git/info/exclude": "*.local"})
	box.git("main", "config", "core.excludesFile", "~/rules")
	box.git("main", "worktree", "add", "--quiet", "--detach", box.Path("linked"))
	ignored := tree{"dst/data/users.db": "", "dst/data/deep/f": "", "dst/a.log": "", "dst/a.local": "", "dst/a.global": ""}
	for _, dir := range []string{"main/app", "linked/app"} {
		box.Write(ignored)
		box.Write(tree{"dst/stale": ""})
		spec := box.spec(dir)
		spec.KeepExcluded = true
		mustSync(t, spec)
		box.Require("dst", tree{"f": "", "data/.keep": "", "data/users.db": "", "data/deep/f": "", "a.log": "", "a.local": "", "a.global": ""})
	}
}

// Git keeps the old spelling in its index, where the volume folds case.
func TestGitOptionAfterARenameOfCaseAlone(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"src/docs/readme": "r"})
	box.commit("src")
	box.git("src", "config", "core.ignoreCase", "true")
	box.Rename("src/docs/readme", "src/docs/README")
	mustSync(t, box.spec("src"))
	box.Require("dst", tree{"docs/README": "r"})
}

// Git only warns of such a directory, and lists nothing in it.
func TestGitOptionDeletesNothingIfADirectoryCannotBeRead(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"src/f": "", "src/closed/": "", "dst/closed/copy": ""})
	box.commit("src")
	box.Intercept(func(op, path string) error {
		if op == "list" && path == "src/closed" {
			return os.ErrPermission
		}
		return nil
	})
	mustFail(t, box.spec("src"), "closed")
	box.Require("dst", tree{"f": "", "closed/copy": ""})
}

func TestGitOptionIgnoresTheRepositoryOfAHook(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"src/.gitignore": "*", "src/f": "", "other/g": ""})
	box.commit("src", "f")
	box.commit("other")
	t.Setenv("GIT_DIR", box.Path("other/.git"))
	t.Setenv("GIT_INDEX_FILE", box.Path("other/.git/index"))
	mustSync(t, box.spec("src"))
	box.Require("dst", tree{"f": ""})
}

func TestGitOptionIsRefusedOutsideARepository(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"src/f": "", "dst/stale": ""})
	mustRefuse(t, box.sandbox, box.spec("src"), treesync.ErrBadSource, "Spec.Gitignore")
}

func TestIgnoreRulesKeepFilesWhereNoIncludeReaches(t *testing.T) {
	for name, choose := range map[string]func(*treesync.Spec){
		"Gitignore": func(s *treesync.Spec) { s.Gitignore = true },
		"Git":       func(s *treesync.Spec) { s.Git = true },
	} {
		t.Run(name, func(t *testing.T) {
			box := newGitBox(t)
			box.Write(tree{"src/a/x": "x", "src/b/.gitignore": "*.o\n", "dst/b/kept.o": "", "dst/b/stale": ""})
			box.commit("src")
			spec := box.Spec()
			spec.Include, spec.KeepExcluded = []string{"a"}, true
			choose(&spec)
			mustSync(t, spec)
			box.Require("dst", tree{"a/x": "x", "b/kept.o": ""})
		})
	}
}

func TestGitsRulesIgnoreCaseWhereGitDoes(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"src/.gitignore": "*.log\n/Build/out/\n", "dst/C.LOG": "", "dst/BUILD/Out/f": "", "dst/stale": ""})
	box.commit("src")
	box.git("src", "config", "core.ignoreCase", "true")
	spec := box.Spec()
	spec.Git, spec.KeepExcluded, spec.Exclude = true, true, []string{".gitignore"}
	box.Write(tree{"src/a": "a"})
	mustSync(t, spec)
	box.Require("dst", tree{"a": "a", "C.LOG": "", "BUILD/Out/f": ""})
}

func TestGitTellsAComposedNameFromADecomposedOne(t *testing.T) {
	const composed, decomposed = "caf\u00e9", "cafe\u0301"
	box := newGitBox(t)
	box.Write(tree{"src/" + composed: "ignored", "src/" + decomposed: "listed", "src/.gitignore": composed + "\n"})
	box.commit("src")
	spec := box.Spec()
	spec.Git, spec.Exclude = true, []string{".gitignore"}
	mustSync(t, spec)
	box.Require("dst", tree{decomposed: "listed"})
}

func TestASubmoduleThatWasNotFetchedIsALikelyMistake(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"deep/d": "", "library/l": "", "app/a": ""})
	box.commit("deep")
	for _, pair := range [][2]string{{"library", "deep"}, {"app", "library"}} {
		box.commit(pair[0])
		box.git(pair[0], "submodule", "--quiet", "add", box.Path(pair[1]), "in/"+pair[1])
		box.commit(pair[0])
	}
	box.git("", "clone", "--quiet", "app", "src")
	mustRefuse(t, box.sandbox, box.spec("src"), treesync.ErrLikelyMistake, "git submodule update --init")
	mustRefuse(t, box.sandbox, box.spec("src/in/library"), treesync.ErrLikelyMistake, "library")
	for _, mean := range []func(*treesync.Spec){
		func(s *treesync.Spec) { s.Force = true },
		func(s *treesync.Spec) { s.Exclude = []string{"in"} },
		func(s *treesync.Spec) { s.Exclude = []string{"in/library/**"} },
		func(s *treesync.Spec) { s.Include = []string{"a"} },
	} {
		spec := box.spec("src")
		mean(&spec)
		mustSync(t, spec)
	}
	box.git("src", "submodule", "--quiet", "update", "--init")
	mustRefuse(t, box.sandbox, box.spec("src"), treesync.ErrLikelyMistake, "deep")
	box.git("src", "submodule", "--quiet", "update", "--init", "--recursive")
	box.requireAsGit("src")
}

func TestAnLFSPointerIsALikelyMistake(t *testing.T) {
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0", 64) + "\nsize 5\n"
	box := newGitBox(t)
	box.Write(tree{
		"repo/.gitattributes": "*.png filter=lfs", "repo/src/img/:a.png": pointer,
		"repo/src/fetched.png": strings.Repeat("x", len(pointer)), "repo/src/fixture.txt": pointer,
	})
	box.commit("repo")
	spec := box.spec("repo/src")
	mustRefuse(t, box.sandbox, spec, treesync.ErrLikelyMistake, ":a.png")
	spec.Exclude = []string{"img"}
	mustSync(t, spec)
	require.Len(t, box.Read("dst"), 2)
}

func TestDeletingWhatASparseCheckoutLacksIsALikelyMistake(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"src/app/a": "a", "src/docs/deep/d": "d"})
	box.commit("src")
	spec := box.spec("src")
	spec.From[0].Into = "site"
	mustSync(t, spec)
	box.git("src", "sparse-checkout", "set", "--cone", "app")
	mustRefuse(t, box.sandbox, spec, treesync.ErrLikelyMistake, "sparse checkout")

	spec.Preserve.Include = []string{"site/docs"}
	require.False(t, mustSync(t, spec).Changed())
	spec.Preserve.Include, spec.Exclude = nil, []string{"docs"}
	mustSync(t, spec)
	box.Require("dst", tree{"site/app/a": "a"})
	spec.Exclude = nil
	require.False(t, mustSync(t, spec).Changed())
}

func TestASourceThatGitIgnoresIsReadInFull(t *testing.T) {
	for _, rules := range []tree{{"repo/.gitignore": "out"}, {"repo/.gitignore": "out/dist/*"}, {"repo/out/dist/.gitignore": "*"}} {
		box := newGitBox(t)
		box.Write(rules)
		box.Write(tree{"repo/out/dist/js/app.js": "js"})
		box.commit("repo")
		mustSync(t, box.spec("repo/out/dist"))
		require.Equal(t, box.Read("repo/out/dist"), box.Read("dst"))
	}
}

func TestASourceThatGitIgnoresOnlyInPartIsNotReadInFull(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"repo/.gitignore": ".env\nconfig", "repo/secrets/.env": "", "repo/config/token": "", "repo/config/tracked": ""})
	box.commit("repo", "config/tracked")
	box.requireAsGit("repo/secrets")
	box.requireAsGit("repo/config")
}

func TestGitOptionInADeployHook(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"outer/.gitignore": "a", "outer/site/app/a": "", "outer/site/app/.env": "", "outer/other/a": "", "outer/other/b": ""})
	box.git("outer", "init", "--quiet")
	box.git("", "init", "--quiet", "--bare", "site.git")
	box.Write(tree{"site.git/info/exclude": ".env"})
	t.Chdir(box.Path("site.git"))
	t.Setenv("GIT_DIR", ".")
	t.Setenv("GIT_WORK_TREE", "../outer/site")
	mustSync(t, box.spec("outer/site/app"))
	box.Require("dst", tree{"a": ""})
	mustSync(t, box.spec("outer/other"))
	box.Require("dst", tree{"b": ""})
}

func TestGitsRemedyForARepositoryThatItDistrustsIsPassedOn(t *testing.T) {
	box := newGitBox(t)
	box.Write(tree{"src/a": ""})
	box.commit("src")
	t.Setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
	_, err := treesync.Sync(t.Context(), box.spec("src"))
	require.ErrorContains(t, err, "git config --global --add safe.directory")
	require.NotContains(t, err.Error(), "only inside a repository")
}
