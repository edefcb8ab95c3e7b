package review_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

type (
	spec = treesync.Spec
	tree = treetest.Tree
)

// files returns a tree of empty files, whose paths are separated by "|". A path with %d stands for 20.
func files(paths string) tree {
	all := tree{}
	for path := range strings.SplitSeq(paths, "|") {
		if !strings.Contains(path, "%d") {
			all[path] = ""
			continue
		}
		for i := range 20 {
			all[fmt.Sprintf(path, i)] = ""
		}
	}
	return all
}

// sandbox returns a sandbox in memory with some files, and its spec.
func sandbox(t *testing.T, paths string) (*treetest.Sandbox, spec) {
	box := treetest.New(t, treetest.Memory)
	box.Write(files(paths))
	return box, box.Spec()
}

// recorded is sandbox on the disk, and with a record.
func recorded(t *testing.T, paths string) (*treetest.Sandbox, spec) {
	box := treetest.New(t, treetest.Native)
	box.Write(files(paths))
	s := box.Spec()
	s.CacheDir = t.TempDir()
	return box, s
}

// requireMistake checks that a sync is refused with some texts in the message and
// changes nothing, and that it can be forced or allowed. It returns the message.
func requireMistake(t *testing.T, box *treetest.Sandbox, s spec, texts ...string) string {
	t.Helper()
	before := box.Fingerprint("")
	_, err := treesync.Sync(t.Context(), s)
	require.ErrorIs(t, err, treesync.ErrLikelyMistake)
	require.Equal(t, before, box.Fingerprint(""))
	for _, text := range texts {
		require.Contains(t, strings.ReplaceAll(err.Error(), `\`, "/"), text)
	}

	forced := s
	forced.Force, forced.DryRun = true, true
	_, forcedErr := treesync.Sync(t.Context(), forced)
	require.NoError(t, forcedErr)

	// Only the names that the message gives let it through.
	_, advised, _ := strings.Cut(err.Error(), "to go ahead as it is, use ")
	others := s
	for _, name := range option.Allow.Choices() {
		if strings.Contains(advised, strconv.Quote(name)) {
			s.Allow = append(s.Allow, treesync.Mistake(name))
		} else {
			others.Allow = append(others.Allow, treesync.Mistake(name))
		}
	}
	refusal, _ := errors.AsType[*treesync.RefusalError](err)
	require.Contains(t, s.Allow, refusal.Allow)
	_, othersErr := treesync.Sync(t.Context(), others)
	require.ErrorIs(t, othersErr, treesync.ErrLikelyMistake)
	_, allowedErr := treesync.Sync(t.Context(), s)
	require.NoError(t, allowedErr)
	return err.Error()
}

// requireSilence checks that a sync succeeds without so much as a hint.
func requireSilence(t *testing.T, s spec) {
	t.Helper()
	s.Strict = true
	_, err := treesync.Sync(t.Context(), s)
	require.NoError(t, err)
}

// hintsOf returns the hints of a dry run.
func hintsOf(t *testing.T, s spec) (hints []string) {
	s.DryRun = true
	s.OnWarning = func(warning treesync.Warning) {
		if warning.Kind == treesync.WarnHint {
			hints = append(hints, warning.Message)
		}
	}
	_, err := treesync.Sync(t.Context(), s)
	require.NoError(t, err)
	return hints
}

func from(path string) func(*spec) { return func(s *spec) { s.From[0].Path = path } }
func into(path string) func(*spec) { return func(s *spec) { s.Into = path } }

func TestLikelyMistakes(t *testing.T) {
	lone := func(to string) func(*spec) { return func(s *spec) { s.From[0].Path, s.Into = "a.html", to } }
	alsoInto := func(dir string, paths ...string) func(*spec) {
		return func(s *spec) {
			for _, path := range paths {
				s.From = append(s.From, treesync.Source{Path: path, Into: dir})
			}
		}
	}
	optional := func(path string) func(*spec) {
		return func(s *spec) { s.From = append(s.From, treesync.Source{Path: path, Optional: true}) }
	}
	for name, c := range map[string]struct {
		files  string
		adjust func(*spec)
		// says is empty if the run is to pass in silence.
		says string
	}{
		"unrelated folder":         {"src/index.html|dst/%d.jpg", nil, `20 of the 20 files|"0.jpg"|"mass-delete"`},
		"unrelated, and larger":    {"src/%d.go|src/d/%d.go|dst/%d.jpg", nil, "20 of the 20"},
		"two files stay":           {"src/a|src/b|dst/a|dst/b|dst/d/%d.jpg", nil, "20 of the 22"},
		"someone's repository":     {"src/a|dst/%d.go|dst/.git/objects/%d", nil, "20 of the 20"},
		"three files stay":         {"src/a|src/b|src/c|dst/a|dst/b|dst/c|dst/%d.jpg", nil, ""},
		"nine files":               {"src/a|dst/1.c|dst/2.c|dst/3.c|dst/4.c|dst/5.c|dst/6.c|dst/7.c|dst/8.c|dst/9.c", nil, ""},
		"hashed assets":            {"src/new-%d.js|dst/old-%d.js", nil, ""},
		"hashes at the end":        {"src/%d.js.0a1b2c3d|dst/%d.js.9f8e7d6c", nil, ""},
		"versioned libraries":      {"src/lib%d.so.1.3|dst/lib%d.so.1.2", nil, ""},
		"renamed top folder":       {"src/v2/%d.jar|dst/v1/%d.jar", nil, ""},
		"beside preserved files":   {"src/a|dst/%d.js|dst/uploads/%d.jpg", func(s *spec) { s.Preserve.Include = []string{"uploads"} }, "20 of the 20|not preserved"},
		"directories do not count": {"src/a/b/c/d/e|dst/a/b/c/d/e|dst/%d.jpg", nil, "20 of the 21"},
		"a limit says it is meant": {"src/a|dst/%d.jpg", func(s *spec) { s.MaxDelete = new(20) }, ""},
		"so does AllowEmpty":       {"src/a|dst/%d.jpg", func(s *spec) { s.AllowEmpty = true }, ""},

		"one file into a folder":         {"a.html|dst/notes", from("a.html"), `a.html" is one file|"notes"|Spec.NoDelete`},
		"one file, added":                {"a.html|dst/notes", func(s *spec) { s.From[0].Path, s.NoDelete = "a.html", true }, ""},
		"a new version":                  {"app-1.10.jar|dst/app-1.9-SNAPSHOT.jar", from("app-1.10.jar"), ""},
		"a new hash":                     {"app.5f3a9c1e.js|dst/app.e0b1c2d3.js", from("app.5f3a9c1e.js"), ""},
		"one of a series":                {"IMG_3.jpg|dst/IMG_1.jpg|dst/IMG_2.jpg", from("IMG_3.jpg"), "is one file"},
		"any jar":                        {"app-1.1-RC1.jar|dst/lib.jar|dst/.git/HEAD", from("app-1.1-RC1.jar"), ""},
		"a program's next version":       {"tool-1.2|dst/tool-1.1", from("tool-1.2"), ""},
		"names without a type":           {"LICENSE|dst/thesis", from("LICENSE"), `is one file|"single-file"`},
		"one file, updated":              {"a.html|dst/a.html", from("a.html"), ""},
		"file into a file name":          {"a.html", lone("out/index.HTML"), `"index.HTML" in Source.Name|"out/index.HTML/"`},
		"file into its own name":         {"LICENSE", func(s *spec) { s.From[0].Path, s.Into = "LICENSE", "./dist/LICENSE" }, `sync into "dist" with Spec.NoDelete;`},
		"file into a source's file name": {"src/a|b.txt", alsoInto("doc/c.txt", "b.txt"), `Source{Into: "doc", Name: "c.txt"}|"doc/c.txt/"`},
		"that too with a slash":          {"src/a|b.txt", alsoInto("doc/c.txt/", "b.txt"), ""},
		"several files go there":         {"src/a|b.js|c.js", alsoInto("three.js", "b.js", "c.js"), ""},
		"with a slash":                   {"a.html", lone("out/index.html/"), ""},
		"that directory exists":          {"a.html|site.html/", lone("site.html"), ""},
		"another extension":              {"a.html", lone("example.com"), ""},
		"a version is no extension":      {"tool-1.2", func(s *spec) { s.From[0].Path, s.Into = "tool-1.2", "v1.2" }, ""},

		"nothing to ship":       {"src/empty/", nil, "no file is selected|Spec.AllowEmpty"},
		"nothing, into a clone": {"src/|dst/.git/HEAD", nil, "no file is selected"},
		"nothing, allowed":      {"src/", func(s *spec) { s.AllowEmpty = true }, ""},
		"nothing to add":        {"src/", func(s *spec) { s.NoDelete = true }, ""},
		"nothing is required":   {"other", func(s *spec) { s.From[0].Optional = true }, ""},
		"one of two has files":  {"src/|more/a", func(s *spec) { s.From = append(s.From, treesync.Source{Path: "more"}) }, ""},

		"variable":             {"src/a", into("$DEST"), `named "$DEST"|"./$DEST"`},
		"variable on the way":  {"src/a", into("out/app-${version}/lib"), `named "app-${version}"`},
		"variable of cmd":      {"src/a", into("%DEST%/x"), "%DEST%"},
		"variable of make":     {"src/a", into("$(OUT)"), "$(OUT)"},
		"tilde":                {"src/a", into("~/site"), `named "~"`},
		"variable for backups": {"src/a", func(s *spec) { s.BackupDir = "$OLD" }, "backup directory"},
		"variable, meant":      {"src/a", into("./$DEST"), ""},
		"variable that exists": {"src/a|routes/$id/", into("routes/$id/assets"), ""},
		"dollars in names":     {"src/$id/$id.tsx", into("Outer$Inner/100%25%20off/US$5"), ""},

		"single quotes":           {"src/a", into("'dist'"), `quotes|"odd-name"`},
		"quotes around a path":    {"src/a", into("./‘build/out’"), "quotes"},
		"quotes that exist":       {"src/a|'dist'/", into("'dist'/app"), ""},
		"apostrophes":             {"src/a", into("Bob's/the dogs'"), ""},
		"archive":                 {"src/a", into("./release.ZIP"), `Spec.Pack|"./release.ZIP/"`},
		"archive of another kind": {"src/a", into("a.tar.xz"), "no such archive"},
		"archive with a slash":    {"src/a", into("app.war/"), ""},
		"archive that exists":     {"src/a|app.war/", into("app.war"), ""},
		"in an archive's name":    {"src/a", into("app.war/lib"), ""},

		"glob in an optional path": {"src/a|libs/a.jar", optional("libs/*.jar"), `*.jar" in Source.Include`},
		"optional route":           {"src/a", optional("pages/[id]/{slug}"), ""},
		"token with its signs":     {"src/a", func(s *spec) { s.Tokens = map[string]string{"@V@": "1"} }, `"@V@"|write "V"`},
		"the same in a rule": {"src/a", func(s *spec) {
			s.Matching = []treesync.Matching{{Include: []string{"a"}, Tokens: map[string]string{"@V@": "1"}}}
		}, `write "V"`},

		"every mistake is named": {"src/d/a.env|dst/%d.jpg", func(s *spec) { s.Exclude = []string{"*.env"} }, "20 of the 20|**/*.env"},
	} {
		t.Run(name, func(t *testing.T) {
			box, s := sandbox(t, c.files)
			if c.adjust != nil {
				c.adjust(&s)
			}
			if c.says == "" {
				requireSilence(t, s)
			} else {
				requireMistake(t, box, s, strings.Split(c.says, "|")...)
			}
		})
	}
}

func TestADestinationThatLooksRemote(t *testing.T) {
	treetest.NeedNames(t, "server:dir")
	for _, remote := range []string{"server:dir", "me@host:/srv/www", "s3://bucket/x", "me@[::1]:dir", "10.0.0.1:www"} {
		box, s := sandbox(t, "src/a")
		s.Into = remote
		requireMistake(t, box, s, "looks remote", "./"+remote)
	}
	for _, local := range []string{"./server:dir", "out/a:b", "backup-2025-01-31T10:30:00", "c:d"} {
		_, s := sandbox(t, "src/a")
		s.Into = local
		requireSilence(t, s)
	}
}

func TestNamesThatAScriptHasDamaged(t *testing.T) {
	for name, says := range map[string]string{
		"public\r":   "LF line endings",
		"./a\tb/out": "control character",
		`build\out`:  `write "build/out"`,
		`""`:         "quotes",
	} {
		treetest.NeedNames(t, name)
		box, s := sandbox(t, "src/a")
		s.Into = name
		requireMistake(t, box, s, says)
		requireSilence(t, s) // It exists now.
	}
}

func TestOpeningWhatIsPrivate(t *testing.T) {
	chmod := func(mode string) func(*spec) { return func(s *spec) { s.Chmod = mode } }
	for name, c := range map[string]struct {
		private string
		adjust  func(*spec)
		// says is empty if the run is to pass in silence.
		says string
	}{
		"a directory":           {".ssh", nil, `.ssh", and|700 to 755|Spec.NoPerms|"opens-private"`},
		"a file to update":      {".ssh/config", nil, "config|700 to 644"},
		"an equal file":         {"equal", nil, "equal"},
		"the root":              {"", nil, ""},
		"modes are kept":        {".ssh", func(s *spec) { s.NoPerms = true }, ""},
		"a mirror":              {".ssh", func(s *spec) { s.NoDelete = false }, ""},
		"a mode for it":         {".ssh", func(s *spec) { s.DirMode = 0o750 }, ""},
		"a source's mode":       {"equal", func(s *spec) { s.From[0].FileMode = 0o644 }, ""},
		"a mode for files only": {".ssh", func(s *spec) { s.FileMode = 0o644 }, ".ssh"},
		"chmod for others":      {".ssh", chmod("go=rX"), ""},
		"chmod for the owner":   {".ssh", chmod("u+w"), ".ssh"},
	} {
		t.Run(name, func(t *testing.T) {
			box, s := sandbox(t, "src/.ssh/config|src/equal|dst/equal")
			box.Write(tree{"dst/.ssh/config": "mine"})
			require.NoError(t, box.Engine.Chmod(box.Path("dst/"+c.private), 0o700))
			s.NoDelete = true
			if c.adjust != nil {
				c.adjust(&s)
			}
			if c.says == "" {
				requireSilence(t, s)
			} else {
				requireMistake(t, box, s, strings.Split(c.says, "|")...)
			}
		})
	}
}

func TestAnOwnCopyMayBeOpened(t *testing.T) {
	box, s := recorded(t, "src/key")
	s.NoDelete = true
	require.NoError(t, os.Chmod(box.Path("src/key"), 0o600))
	requireSilence(t, s)
	require.NoError(t, os.Chmod(box.Path("src/key"), 0o644))
	requireSilence(t, s)
}

func TestAChangeOfTypeWithoutDeleting(t *testing.T) {
	box, s := sandbox(t, "src/a/b|dst/a")
	s.NoDelete = true
	_, err := treesync.Sync(t.Context(), s)
	require.ErrorIs(t, err, treesync.ErrInTheWay)
	require.ErrorContains(t, err, `"type-change" in Spec.Allow`)
	s.Allow = []treesync.Mistake{treesync.MistakeTypeChange}
	requireSilence(t, s)
	box.Require("dst", files("a/b"))
}

func TestIgnoreFilesOfAnotherKind(t *testing.T) {
	for text, says := range map[string]string{
		"+ a\n- .env\n":         "rsync",
		".env\r*.log":           "CR alone",
		"# x\n.env\r*.log\n":    "CR alone",
		".env export-ignore\n":  "attributes",
		".env\r\n*.log\r\n":     "",
		".env\nIcon\r\r\n-x\n":  "",
		"Icon[\r]\n.env\r":      "",
		"# not export-ignore\n": "",
	} {
		box, s := sandbox(t, "src/a|src/.env")
		box.Write(tree{"rules": text})
		s.IgnoreFiles = []string{"rules"}
		if says == "" {
			requireSilence(t, s)
		} else {
			requireMistake(t, box, s, says)
		}
	}
}

func TestAGitignoreAboveTheSource(t *testing.T) {
	repository := tree{".git/HEAD": "", ".git/info/exclude": "mine\n", ".gitignore": "*.env\nnode_modules/\n", "src/a": "", "src/mine": ""}
	for name, c := range map[string]struct {
		more tree
		says string
	}{
		"a file":             {tree{"src/d/prod.env": ""}, "prod.env"},
		"a directory":        {tree{"src/node_modules/x/y.js": ""}, "y.js"},
		"nothing":            {tree{}, ""},
		"ignored inside too": {tree{"src/.gitignore": "*.env\n", "src/prod.env": ""}, ""},
		"let in again":       {tree{"src/d/.gitignore": "!test.env\n", "src/d/test.env": ""}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			box := treetest.New(t, treetest.Native)
			maps.Copy(c.more, repository)
			box.Write(c.more)
			s := box.Spec()
			s.Gitignore = true
			if c.says == "" {
				requireSilence(t, s)
			} else {
				requireMistake(t, box, s, c.says, "Spec.Git ")
			}
		})
	}
}

func TestSwappedArguments(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a": "old"})
	forth := box.Spec()
	forth.CacheDir = t.TempDir()
	requireSilence(t, forth)

	back := forth
	back.From, back.Into = []treesync.Source{{Path: "dst"}}, "src"
	box.Write(tree{"dst/made there": ""})
	back.DryRun = true
	requireSilence(t, back) // It only adds.

	box.Write(tree{"src/a": "new work"})
	back.DryRun = false
	back.MaxDelete, back.AllowEmpty = new(5), true // Neither says anything of the direction.
	requireMistake(t, box, back, "goes the other way", "overwrite", `"reverse"`)
	box.Write(tree{"dst/a": "both ways"})
	requireSilence(t, back) // Each direction has a record now.
}

func TestForceLiftsNoOtherGuard(t *testing.T) {
	_, s := sandbox(t, "src/d/|dst/a|dst/b")
	s.Force = true
	_, err := treesync.Sync(t.Context(), s)
	require.ErrorIs(t, err, treesync.ErrNothingSelected)

	s.AllowEmpty, s.MaxDelete = true, new(1)
	_, err = treesync.Sync(t.Context(), s)
	require.ErrorIs(t, err, treesync.ErrTooManyDeletions)

	s.MaxDelete = new(2)
	requireSilence(t, s)
}

func TestAMistakeExplainsAnotherRefusal(t *testing.T) {
	_, s := sandbox(t, "src/d/a.html|dst/d/a.html")
	s.Include = []string{"*.html"}
	var hints []string
	s.OnWarning = func(warning treesync.Warning) { hints = append(hints, warning.Message) }
	_, err := treesync.Sync(t.Context(), s)
	require.ErrorIs(t, err, treesync.ErrNothingSelected)
	require.Len(t, hints, 1)
	require.Contains(t, hints[0], "**/*.html")
}

func TestLookingAtARunThatWouldBeRefused(t *testing.T) {
	_, s := sandbox(t, "src/a|dst/%d.jpg")
	_, err := treesync.Prepare(t.Context(), s)
	require.ErrorIs(t, err, treesync.ErrLikelyMistake)

	explanation, err := treesync.Explain(t.Context(), s, "1.jpg")
	require.ErrorIs(t, err, treesync.ErrLikelyMistake)
	require.Equal(t, treesync.VerdictDeleted, explanation.Verdict)

	listed := 0
	s.DryRun, s.OnChange = true, func(treesync.Change) { listed++ }
	result, err := treesync.Sync(t.Context(), s)
	require.ErrorIs(t, err, treesync.ErrLikelyMistake)
	require.Equal(t, 20, result.Deleted)
	require.Equal(t, 21, listed)
}

func TestHints(t *testing.T) {
	matching := func(patterns ...string) func(*spec) {
		return func(s *spec) {
			s.Matching = []treesync.Matching{{Include: patterns, Tokens: map[string]string{"V": "1"}}}
		}
	}
	for name, c := range map[string]struct {
		adjust func(*spec)
		// want is empty if there is to be no hint.
		want string
	}{
		"idle matching":     {matching("**/*.xml"), `"**/*.xml" matches nothing`},
		"useful matching":   {matching("**/*.json", "**/*.xml"), ""},
		"literal include":   {func(s *spec) { s.Include = []string{"README", "sub", "COPYNG"} }, `"COPYNG" matches nothing`},
		"near include":      {func(s *spec) { s.Include = []string{"README", "*.json"} }, `so "sub/m.json" would be left out`},
		"negated preserve":  {func(s *spec) { s.Preserve.Include = []string{"o*", "!old"} }, `"old" in Spec.Preserve.Exclude`},
		"wild include":      {func(s *spec) { s.Include = []string{"README", "**/*.xml"} }, ""},
		"idle negation":     {func(s *spec) { s.Include = []string{"**", "!**/*.pem"} }, "negates nothing"},
		"literal exclude":   {func(s *spec) { s.Exclude = []string{"node_modules"} }, ""},
		"excluded, deleted": {func(s *spec) { s.Exclude = []string{"old"} }, "Spec.KeepExcluded"},
		"excluded, kept":    {func(s *spec) { s.Exclude, s.KeepExcluded = []string{"old"}, true }, ""},
		"preserve exclude":  {func(s *spec) { s.Preserve.Exclude = []string{"OLD"} }, `so "old" would be kept`},
		"its work is done":  {func(s *spec) { s.Preserve.Exclude = []string{"gone"} }, ""},
		"strip on a file": {
			func(s *spec) { s.From, s.NoDelete = append(s.From, treesync.Source{Path: "p.tgz", Strip: 1}), true },
			"Source.Unpack",
		},
	} {
		t.Run(name, func(t *testing.T) {
			box, s := sandbox(t, "src/README|src/sub/m.json|p.tgz|dst/old")
			c.adjust(&s)
			if c.want == "" {
				requireSilence(t, s)
				return
			}
			hints := hintsOf(t, s)
			require.Len(t, hints, 1)
			require.Contains(t, hints[0], c.want)
			s.Strict = true
			_, err := treesync.Sync(t.Context(), s)
			require.ErrorIs(t, err, treesync.ErrStrict)
			box.Require("dst", tree{"old": ""})
		})
	}
}

func TestALinkThatWouldDangle(t *testing.T) {
	treetest.NeedLinks(t)
	const link = treetest.LinkTo
	box := treetest.New(t, treetest.Native)
	box.Write(treetest.Tree{
		"beside": "", "src/d/f": "", "src/skipped": "",
		"src/inside": link + "d/f", "src/broken": link + "nothing", "src/out": link + "../beside", "src/d/up": link + "../skipped",
	})
	spec := box.Spec()
	spec.Into, spec.Exclude = "deeper/dst", []string{"skipped"}
	hints := hintsOf(t, spec)
	require.Len(t, hints, 2)
	require.Contains(t, hints[0], `up" works in its source`)
	require.Contains(t, hints[1], `out" works in its source`)
}

func TestTheGuardsHoldForSomePaths(t *testing.T) {
	for name, c := range map[string]struct {
		files  string
		adjust func(*spec)
		want   error
	}{
		"nearly all goes":     {"src/a|dst/a|dst/d/%d.jpg", nil, treesync.ErrLikelyMistake},
		"much else stays":     {"src/a|dst/e/%d|dst/d/%d.jpg", nil, nil},
		"the source is empty": {"src/|dst/d/a", nil, treesync.ErrNothingSelected},
		"a limit":             {"src/a|dst/d/a", func(s *spec) { s.MaxDelete = new(1) }, treesync.ErrTooManyDeletions},
		"a near miss":         {"src/a|dst/d/a.db", func(s *spec) { s.Preserve.Include = []string{"*.db"} }, treesync.ErrLikelyMistake},
	} {
		t.Run(name, func(t *testing.T) {
			_, s := sandbox(t, c.files)
			s.Only = []string{"d"}
			if c.adjust != nil {
				c.adjust(&s)
			}
			_, err := treesync.Sync(t.Context(), s)
			require.ErrorIs(t, err, c.want)
		})
	}
}

func TestAMoveIsNoMassDeletion(t *testing.T) {
	box, s := recorded(t, "src/a")
	for i := range 12 {
		box.Write(tree{fmt.Sprintf("src/old/%d.tmp", i): strings.Repeat(string(rune('a'+i)), 1<<20)})
	}
	requireSilence(t, s)
	for i := range 12 { // With another extension, the new files would be no replacements.
		require.NoError(t, os.Rename(box.Path(fmt.Sprintf("src/old/%d.tmp", i)), box.Path(fmt.Sprintf("src/%d.mov", i))))
	}
	result, err := treesync.Sync(t.Context(), s)
	require.NoError(t, err)
	require.Equal(t, 12, result.Moved)
}
