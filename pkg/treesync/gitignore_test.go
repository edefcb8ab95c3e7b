package treesync_test

import (
	"encoding/binary"
	"flag"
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
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/textfile"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

var gitSeeds = flag.Int("git-seeds", 40, "how many generated trees to compare with Git")

// gitRepository makes an empty repository beside src, out of reach of the user's
// settings, and returns a function that lists the files which Git leaves in src.
func gitRepository(t *testing.T, s *treetest.Sandbox) func(options ...string) []string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows forbids many of the names that ignore rules must escape")
	}
	treetest.NeedProgram(t, "git")
	git := func(args ...string) string {
		command := exec.CommandContext(t.Context(), "git", args...)
		command.Dir = s.Root
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Path("home"), "GIT_CONFIG_NOSYSTEM=1"}
		var complaints strings.Builder
		command.Stderr = &complaints
		out, err := command.Output()
		require.NoError(t, err, "git %q: %s", args, &complaints)
		return string(out)
	}
	git("init", "--quiet", "--bare", "--template=", "repository")
	return func(options ...string) []string {
		out := git(append([]string{
			"-C", "src", "--git-dir=../repository", "--work-tree=.", "-c", "core.ignoreCase=false", "-c", "core.precomposeUnicode=false",
			"ls-files", "-z", "--others",
		}, options...)...)
		return slices.Sorted(strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }))
	}
}

// gitCompare syncs src with its .gitignore files, the file "ignore", and both.
func gitCompare(t *testing.T, tree treetest.Tree) {
	t.Helper()
	s := treetest.New(t, treetest.Native)
	list := gitRepository(t, s)
	s.Write(tree)
	nested, shared := "--exclude-per-directory=.gitignore", "--exclude-from="+s.Path("ignore")
	for _, options := range [][]string{{nested}, {shared}, {nested, shared}} {
		spec := s.Spec()
		spec.AllowEmpty, spec.Gitignore = true, slices.Contains(options, nested)
		if slices.Contains(options, shared) {
			spec.IgnoreFiles = []string{"ignore"}
		}
		_, err := treesync.Sync(t.Context(), spec)
		require.NoError(t, err)
		copied := s.Read("dst")
		maps.DeleteFunc(copied, func(name, _ string) bool { return strings.HasSuffix(name, "/") })
		require.Equal(t, list(options...), slices.Sorted(maps.Keys(copied)), "with %q in %q", options, tree)
	}
}

// No two names differ only in case, which some filesystems would fold.
var gitNames = []string{
	"a", "b", "ab", "a.log", "b.log", "Z", "7", ".hidden", "build", "é", "語.log",
	"a b", "a ", " a", "#a", "!a", "*", "a?", "[a]", "]", "-", `a\b`, "{a,b}", "a\t",
}

type gitGenerator struct {
	*rand.Rand
	tree treetest.Tree
}

func (g gitGenerator) pick(options ...string) string { return options[g.IntN(len(options))] }

// fill makes a directory, and returns the relative paths of all that is in it.
func (g gitGenerator) fill(dir string, depth int) (paths []string) {
	for _, i := range g.Perm(len(gitNames))[:3+g.IntN(3)] {
		name := gitNames[i]
		paths = append(paths, name)
		switch kind := g.IntN(10); {
		case kind < 4 && depth > 0:
			for _, below := range g.fill(dir+name+"/", depth-1) {
				paths = append(paths, name+"/"+below)
			}
		case kind == 9:
			g.tree[dir+name] = treetest.LinkTo + g.pick(".", "a", "missing")
		default:
			g.tree[dir+name] = ""
		}
	}
	if dir == "src/" || g.IntN(2) == 0 {
		g.tree[dir+".gitignore"] = g.rules(append(paths, ".gitignore"))
	}
	return paths
}

// rules derives its lines from real paths, so that most of them matter.
func (g gitGenerator) rules(paths []string) string {
	lines := make([]string, 1+g.IntN(6))
	for i := range lines {
		target := g.pick(paths...)
		var segments []string
		for name := range strings.SplitSeq(g.pick(target, path.Base(target)), "/") {
			segments = append(segments, g.segment(name))
		}
		lines[i] = g.pick("", "", "", "", "", "!", "!", "!", "#") + g.pick("", "", "", "/", "**/") +
			strings.Join(segments, g.pick("/", "/", "/**/")) + g.pick("", "", "", "", "", "/", "/", "/**", "/**/", "/*") + g.pick("", "", "  ")
	}
	return strings.Join(lines, g.pick("\n", "\n\n", "\r\n")) + g.pick("", "\n")
}

// segment blurs a name. It never puts two stars straight after plain text: Git
// 2.39 cuts such text off before matching, and so lets "a**/b" and "/a**" cross
// directories, although its manual calls these "regular asterisks".
func (g gitGenerator) segment(name string) string {
	switch g.IntN(12) {
	case 0:
		return g.pick("*", "**", "***", "?***", "**.log")
	case 1:
		return name // Without escapes it may mean something else, or nothing.
	}
	var blurred strings.Builder
	for i := range len(name) {
		plain := name[i : i+1]
		escaped := `\` + plain
		if strings.ContainsAny(plain, `*?[\ #!`) {
			plain = escaped
		}
		switch g.IntN(8) {
		case 0:
			blurred.WriteString(g.pick("?", escaped, "*"+plain, "?*?", "*?"))
		case 1:
			blurred.WriteString("[" + g.pick("", "", "!", "^") + g.pick(escaped, "a-z", "z-a", "]a", "a-", "!-~", "é", "[:a",
				"[:alpha:]", "[:alnum:]", "[:punct:]", "[:space:][:digit:]", "[:lower:].", "[:word:]") + "]")
		default:
			blurred.WriteString(plain)
		}
	}
	return blurred.String()
}

func TestGitAgreesOnGeneratedTrees(t *testing.T) {
	for seed := range *gitSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := gitGenerator{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), tree: treetest.Tree{}}
			g.tree["ignore"] = g.rules(g.fill("src/", 3))
			gitCompare(t, g.tree)
		})
	}
}

func TestGitAgreesOnClassicCases(t *testing.T) {
	for name, files := range map[string]treetest.Tree{
		"no way back into an ignored directory": {"src/.gitignore": "d/\n!d/a\n", "src/d/.gitignore": "!a\n"},
		"a way back into an emptied directory":  {"src/.gitignore": "d/*\n!d/a\n"},
		"a way back under two stars":            {"src/.gitignore": "d/**\n!d/e/\n!d/e/a\n"},
		"a list of what to keep":                {"src/.gitignore": "*\n!*/\n!a\n"},
		"the deeper file wins":                  {"src/.gitignore": "a\n", "src/d/.gitignore": "!/a\n"},
		"a .gitignore outranks the ignore file": {"ignore": "a\n!b\n", "src/d/.gitignore": "!a\nb\n"},
		"a .gitignore that ignores itself":      {"src/d/.gitignore": ".gitignore\na\n"},
		"a .gitignore that is a link":           {"src/rules": "a\n", "src/.gitignore": treetest.LinkTo + "rules"},
		"a .gitignore that is a directory":      {"src/.gitignore/a": "a\n"},
		"a link to a directory is none":         {"src/.gitignore": "link/\n", "src/link": treetest.LinkTo + "d"},
		"a carriage return in a name":           {"src/.gitignore": "Icon\r\r\n", "src/Icon\r": "", "src/Icon": ""},
	} {
		t.Run(name, func(t *testing.T) {
			tree := treetest.Tree{"ignore": "", "src/a": "", "src/d/a": "", "src/d/b": "", "src/d/e/a": "", "src/d/e/b": ""}
			maps.Copy(tree, files)
			gitCompare(t, tree)
		})
	}
}

func TestGitAgreesOnPosixClasses(t *testing.T) {
	tree := treetest.Tree{"ignore": ""}
	for class := range strings.FieldsSeq("alnum alpha blank cntrl digit graph lower print punct space upper xdigit word ascii") {
		tree["src/"+class+"/.gitignore"] = "*-[[:" + class + ":]]\n"
		for _, c := range "\x01\t\n\v\f\r\x1f !.09:@AFGZ[`afgz{~\x7f" {
			tree[fmt.Sprintf("src/%s/%d-%c", class, c, c)] = ""
		}
	}
	gitCompare(t, tree)
}

func gitUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestIgnoreFilesInAnyEncoding(t *testing.T) {
	const rules = "*.log\n!keep.log\nété/\n"
	crlf := strings.ReplaceAll(rules, "\n", "\r\n")
	for name, text := range map[string]string{
		"plain": rules, "BOM": "\ufeff" + rules, "CRLF": crlf,
		"UTF-16LE": gitUTF16(binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16BE": gitUTF16(binary.BigEndian, "\ufeff"+rules),
	} {
		for _, ignoreFile := range []string{"", ".gitignore"} {
			t.Run(name+ignoreFile, func(t *testing.T) {
				s := treetest.New(t, treetest.Memory)
				s.Write(treetest.Tree{"src/.gitignore": text, "src/a.log": "", "src/keep.log": "", "src/été/a": ""})
				spec := s.Spec()
				spec.Gitignore, spec.IgnoreFiles = ignoreFile == "", strings.Fields(ignoreFile)
				_, err := treesync.Sync(t.Context(), spec)
				require.NoError(t, err)
				s.Require("dst", treetest.Tree{".gitignore": text, "keep.log": ""})
			})
		}
	}
}

func TestAnIgnoreFileWithNULsIsRefusedByCause(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/.gitignore": gitUTF16(binary.LittleEndian, "*.log\n"), "src/a.log": ""})
	spec := box.Spec()
	spec.Gitignore = true
	mustRefuse(t, box, spec, treesync.ErrInvalidSpec, ".gitignore", "UTF-16 without a byte order mark")
}

func TestIgnoreRulesAndTheDestination(t *testing.T) {
	for name, c := range map[string]struct {
		gitignore  bool
		ignoreFile string
		tree, want treetest.Tree
	}{
		"nothing is ignored unasked": {
			tree: treetest.Tree{"src/.gitignore": "a"},
			want: treetest.Tree{".gitignore": "a", "a": "", "b": ""},
		},
		"what a .gitignore ignores is deleted": {
			gitignore: true,
			tree:      treetest.Tree{"src/.gitignore": "a\nd/", "dst/a": "", "dst/d/x": ""},
			want:      treetest.Tree{".gitignore": "a\nd/", "b": ""},
		},
		"what the ignore file ignores is deleted": {
			ignoreFile: "ignore",
			tree:       treetest.Tree{"ignore": "a", "dst/a": ""},
			want:       treetest.Tree{"b": ""},
		},
		"the ignore file in use is kept": {
			ignoreFile: "dst/d/ignore",
			tree:       treetest.Tree{"dst/d/ignore": "/a\nignore", "dst/d/stale": ""},
			want:       treetest.Tree{"d/ignore": "/a\nignore", "b": ""},
		},
		"the ignore file is found in Dir first": {
			ignoreFile: "ignore",
			tree:       treetest.Tree{"ignore": "/a", "src/ignore": "/b"},
			want:       treetest.Tree{"ignore": "/b", "b": ""},
		},
		"the ignore file is found in the source next": {
			ignoreFile: "ignore",
			tree:       treetest.Tree{"src/ignore": "/b"},
			want:       treetest.Tree{"ignore": "/b", "a": ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.Backends, func(t *testing.T, s *treetest.Sandbox) {
				s.Write(treetest.Tree{"src/a": "", "src/b": ""})
				s.Write(c.tree)
				spec := s.Spec()
				spec.Gitignore, spec.IgnoreFiles = c.gitignore, strings.Fields(c.ignoreFile)
				_, err := treesync.Sync(t.Context(), spec)
				require.NoError(t, err)
				s.Require("dst", c.want)
			})
		})
	}
}

func TestIgnoreFilesThatAreRefused(t *testing.T) {
	largest := strings.Repeat("\n", textfile.MaxSize)
	for name, c := range map[string]struct {
		tree    treetest.Tree
		reason  error
		message string
	}{
		"missing":          {nil, treesync.ErrInvalidSpec, "does not exist"},
		"a directory":      {treetest.Tree{"ignore/": ""}, treesync.ErrInvalidSpec, "cannot read the ignore file"},
		"too large":        {treetest.Tree{"ignore": largest + "a"}, treesync.ErrLimit, "1 MiB"},
		"too long a line":  {treetest.Tree{"ignore": strings.Repeat("a", glob.MaxLength+1)}, treesync.ErrLimit, "line 1"},
		"large .gitignore": {treetest.Tree{"ignore": "", "src/d/.gitignore": largest + "a"}, treesync.ErrLimit, ".gitignore"},
	} {
		t.Run(name, func(t *testing.T) {
			treetest.Each(t, treetest.Backends, func(t *testing.T, s *treetest.Sandbox) {
				s.Write(treetest.Tree{"src/a": "new", "dst/a": "older", "dst/stale": ""})
				s.Write(c.tree)
				before := s.Fingerprint("dst")
				spec := s.Spec()
				spec.Gitignore, spec.IgnoreFiles = true, []string{"ignore"}
				_, err := treesync.Sync(t.Context(), spec)
				require.ErrorIs(t, err, c.reason)
				require.ErrorContains(t, err, c.message)
				require.Equal(t, before, s.Fingerprint("dst"))
			})
		})
	}
}
