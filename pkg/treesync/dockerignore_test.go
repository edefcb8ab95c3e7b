package treesync_test

import (
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

var dockerNames = []string{"a", "ab", "b.md", "src", "node_modules", ".env", "a b", "é", "a+b", "(a)", "x$", "#a", "{a,b}"}

func fillForDocker(g gitGenerator, dir string, depth int) (paths []string) {
	for _, i := range g.Perm(len(dockerNames))[:2+g.IntN(3)] {
		name := path.Join(dir, dockerNames[i])
		paths = append(paths, name)
		switch kind := g.IntN(10); {
		case kind < 5 && depth > 0:
			paths = append(paths, fillForDocker(g, name, depth-1)...)
		case kind == 9:
			g.tree["src/"+name+"/"] = ""
		default:
			g.tree["src/"+name] = name
		}
	}
	return paths
}

// dockerRules derives its lines from real paths, so that most of them matter.
func dockerRules(g gitGenerator, paths []string) string {
	lines := []string{g.pick("", "", "*", "**", "# comment")}
	for range 1 + g.IntN(6) {
		segments := strings.Split(g.pick(paths...), "/")
		for i, name := range segments {
			first := string([]rune(name)[0])
			rest := name[len(first):]
			segments[i] = g.pick(name, name, name, name, "*", "**", first+"*", "?"+rest, "[a-s]"+rest, "[^a]"+rest, "**"+rest, first+"**")
		}
		lines = append(lines, g.pick("", "", "!", "!", "! ", " ")+g.pick("", "", "", "/", "./", "**/")+
			strings.Join(segments, g.pick("/", "/", "/", "/**/", "//"))+g.pick("", "", "", "/", "/**", "/*", " "))
	}
	return g.pick("", "", "\ufeff") + strings.Join(lines, g.pick("\n", "\r\n"))
}

func TestDockerignoreAgreesWithDockersMatcher(t *testing.T) {
	for seed := range *gitSeeds * 10 {
		g := gitGenerator{Rand: rand.New(rand.NewPCG(uint64(seed), 2)), tree: tree{}}
		rules := dockerRules(g, fillForDocker(g, "", 3))
		box := treetest.New(t, treetest.Memory)
		box.Write(g.tree)
		box.Write(tree{"src/.dockerignore": rules})

		lines, err := ignorefile.ReadAll(strings.NewReader(rules))
		require.NoError(t, err)
		matcher, err := patternmatcher.New(lines)
		require.NoError(t, err)
		want := tree{}
		for name, content := range box.Read("src") {
			isIgnored, err := matcher.MatchesOrParentMatches(strings.TrimSuffix(name, "/"))
			require.NoError(t, err)
			if !isIgnored {
				want[name] = content
			}
		}

		spec := box.Spec()
		spec.IgnoreFiles, spec.AllowEmpty = []string{".dockerignore"}, true
		mustSync(t, spec)
		require.Equal(t, want.WithParents(), box.Read("dst"), "seed %d, with %q", seed, rules)
	}
}

func TestDockerignoreKeepsWhatItExcludes(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"app.dockerignore": "data\n!data/seed*", "src/data/seed": "", "dst/data/db/f": "", "dst/data/seed.old": "", "dst/stale": ""})
	spec := box.Spec()
	spec.IgnoreFiles, spec.KeepExcluded = []string{"app.dockerignore"}, true
	mustSync(t, spec)
	box.Require("dst", tree{"data/seed": "", "data/db/f": ""})
}

func TestABadDockerPatternIsNamed(t *testing.T) {
	for _, pattern := range []string{"a[", "![z-a]", "!"} {
		box := treetest.New(t, treetest.Memory)
		box.Write(tree{"src/.dockerignore": "fine\n" + pattern, "dst/stale": ""})
		spec := box.Spec()
		spec.IgnoreFiles = []string{".dockerignore"}
		mustRefuse(t, box, spec, treesync.ErrInvalidSpec, ".dockerignore", `"`+pattern+`"`)
	}
}
