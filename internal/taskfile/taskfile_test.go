package taskfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// load reads text as a file, and takes the temporary directory out of the results.
func load(t *testing.T, text string) (tasks []treesync.Task, message string) {
	t.Helper()
	return loadSetting(t, text, nil)
}

func loadSetting(t *testing.T, text string, set map[string]string) (tasks []treesync.Task, message string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), DefaultName)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	tasks, err := Load(path, set)
	if err != nil {
		assert.Nil(t, tasks)
		assert.NotContains(t, err.Error(), "\n")
		require.True(t, strings.HasPrefix(err.Error(), path+":"), err)
		return nil, strings.TrimPrefix(err.Error(), path+":")
	}
	for i := range tasks {
		tasks[i].Spec.Dir, tasks[i].Spec.Protect = "", nil
	}
	return tasks, ""
}

func loadSpec(t *testing.T, text string) treesync.Spec {
	t.Helper()
	tasks, message := load(t, text)
	require.Empty(t, message, text)
	return tasks[0].Spec
}

// inTask indents lines into a task. The first of them is line 3.
func inTask(lines string) string {
	return "tasks:\n  t:\n    " + strings.ReplaceAll(lines, "\n", "\n    ") + "\n"
}

// with adds lines to a sound task. The first of them is line 5.
func with(lines string) string { return inTask("into: out\nfrom: src\n" + lines) }

func fullFile(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("testdata/full.yaml")
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestEveryKey(t *testing.T) {
	tasks, err := Load("testdata/full.yaml", nil)
	require.NoError(t, err)
	assert.Equal(t, []treesync.Task{{Name: "dist", Spec: treesync.Spec{
		Dir: "testdata", Protect: []string{"full.yaml"},
		Into: "build/dist",
		From: []treesync.Source{{Path: "café"}, {
			Path: "theme.zip", Into: "theme", Optional: true, Unpack: true, Strip: 1, Flatten: true,
			Files: []string{"[id].css"}, Replace: []treesync.Replace{{Match: "a", To: "b"}}, EOL: treesync.EOLCRLF,
			Include: []string{"**/*.css"}, Exclude: []string{"old/"},
			Rename: []treesync.Rename{{Match: "^_", To: "x"}},
			Expand: map[string]string{"a": "b"}, Tokens: map[string]string{"C": "d"},
			Matching: []treesync.Matching{{Include: []string{"*.css"}, FileMode: 0o400}},
			FileMode: 0o600, DirMode: 0o700, NoEmptyDirs: new(false), IgnoreCase: new(true),
			Symlinks: treesync.SymlinksSkip, Duplicates: treesync.DuplicatesFirst,
		}},
		Include: []string{"**"}, Exclude: []string{"**/*.log"},
		Preserve:        treesync.Filter{Include: []string{"extraDir/**", "dir1/**"}, Exclude: []string{"dir1/extra.txt"}},
		DefaultExcludes: treesync.DefaultExcludesGradle, Compare: treesync.CompareContent,
		Symlinks: treesync.SymlinksFollow, Duplicates: treesync.DuplicatesWarn,
		NoDelete: true, DeleteFirst: true, AllowEmpty: true, Force: true, NoTrash: true, MaxDelete: new(0), NoTimes: true, Fsync: true,
		NoEmptyDirs: true, IgnoreCase: true, FileMode: 0o644, DirMode: 0o755,
		Gitignore: true, IgnoreFiles: []string{".distignore", ".dockerignore"}, BackupDir: "../backup",
		Git: true, KeepExcluded: true, NoPerms: true, Chmod: "u=rwX,go=rX", Restart: true, ExecEnv: []string{"name=treesync"},
		Replace: []treesync.Replace{{Match: " +$"}}, EOL: treesync.EOLLF,
		Exec:   treesync.Command{Line: "make\nmake check\n"},
		Rename: []treesync.Rename{{Match: `\.sh$`}},
		Expand: map[string]string{"version": "1.10"}, Tokens: map[string]string{"NAME": "treesync"},
		Matching: []treesync.Matching{{
			Include: []string{"**/*.in"}, Exclude: []string{"a.in"},
			Expand: map[string]string{}, Tokens: map[string]string{"E": ""}, FileMode: 0o755,
			Rename: []treesync.Rename{{Match: `\.in$`}}, Replace: []treesync.Replace{{Match: "c", To: "d"}}, EOL: treesync.EOLCRLF,
		}},
	}}}, tasks)
}

func TestChown(t *testing.T) {
	treetest.NeedModes(t)
	assert.Equal(t, "1000:1000", loadSpec(t, with("chown: 1000:1000")).Chown)
}

func TestAnEmptyListOfFilesIsNotEverything(t *testing.T) {
	assert.Equal(t, []string{}, loadSpec(t, inTask("into: out\nfrom: {path: src, files: []}")).From[0].Files)
}

func TestDefaultsAreZero(t *testing.T) {
	want := treesync.Spec{Into: "out", From: []treesync.Source{{Path: "src"}}}
	assert.Equal(t, want, loadSpec(t, with("")))
	assert.Equal(t, want, loadSpec(t, with("delete: true\ntimes: true\nincludeEmptyDirs: true\ncaseSensitive: true\npreserve: []")))
}

func TestWaysOfSavingGiveOneSpec(t *testing.T) {
	text := fullFile(t)
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		require.NoError(t, err)
		return encoded
	}
	for name, variant := range map[string]string{
		"BOM":              "\ufeff" + text,
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"no final newline": strings.TrimSpace(text),
		"document marks":   "---\n" + text + "...\n",
		"version 1.1":      "%YAML 1.1\n---\n" + text,
		"version 1.2":      "# why\n\n%YAML 1.2\n---\n" + text,
		"empty document":   text + "---\n# the end\n",
		"ignored keys":     "$schema: treesync.schema.json\nx-notes: [a, {b: }]\n" + text,
	} {
		assert.Equal(t, loadSpec(t, text), loadSpec(t, variant), name)
	}
}

func TestSpellingsOfOneValue(t *testing.T) {
	for _, spellings := range [][]string{
		{"filePermissions: '755'", "filePermissions: 755", "filePermissions: 0755", "filePermissions: 0o755"},
		{"delete: false", "delete: no", "delete: OFF", "delete: 'False'"},
		{"fsync: true", "fsync: Yes", "fsync: on"},
		{"maxDelete: 10", "maxDelete: 010", "maxDelete: '10'"},
		{"preserve: {include: [a b]}", "preserve: [a b]", "preserve: a b", "preserve:\n- a b # why", "preserve:\n  include:\n    'a b'"},
		{"preserve: [\"it's\"]", "preserve: 'it''s'", "preserve: it's", "preserve: \"it\\\n  's\""},
		{"preserve: ['é', 'a#b', 'x']", "preserve: [é, a#b, x,]", "preserve: [\n  é,\n  a#b, !!str x\n]"},
		{"expand: {a: '1.10', b: '007', c: 'no', d: '2024-01-01'}", "expand: {a: 1.10, b: 007, c: no, d: 2024-01-01}"},
		{"tokens: {A: '', B: b}", "tokens:\n  A:\n  B: b"},
		{"rename: [{match: ' ', to: ''}]", "rename:\n  match: ' '\n  to:"},
		{"exec: make all", "exec: >-\n  make\n  all"},
	} {
		for _, spelling := range spellings[1:] {
			assert.Equal(t, loadSpec(t, with(spellings[0])), loadSpec(t, with(spelling)), spelling)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	spec := loadSpec(t, inTask(`into: 2024
from: [1.10, {path: no, into: }, ./~/a]
preserve: ['!a', '*.log', '[id].js', '{a,b}', 'a, b', '-a', '~', 'null', ' a', 'a\_b', "a\\_b"]
expand: {'delete': x}`))
	assert.Equal(t, "2024", spec.Into)
	assert.Equal(t, []treesync.Source{{Path: "1.10"}, {Path: "no"}, {Path: "./~/a"}}, spec.From)
	assert.Equal(t, []string{"!a", "*.log", "[id].js", "{a,b}", "a, b", "-a", "~", "null", " a", `a\_b`, `a\_b`}, spec.Preserve.Include)
	assert.Equal(t, map[string]string{"delete": "x"}, spec.Expand)
}

const anchoredFile = `
x-kept: &kept [a, b]
x-base: &base {from: base, into: base, fsync: true, expand: &vars {v: 1, w: 1}}
x-safe: &safe
  <<: *base
  into: safe
  maxDelete: 5
tasks:
  second:
    from: own
    <<: [*safe, {into: later, maxDelete: 9, times: false}]
    preserve: [*kept, c]
    expand: {<<: *vars, w: 2}
  first:
    from: src
    into: &out # read again below
      out
  third: {from: *out, into: copy}
`

func TestAnchorsAndMerges(t *testing.T) {
	want, message := load(t, `
tasks:
  second: {from: own, into: safe, fsync: true, maxDelete: 5, times: false, preserve: [a, b, c], expand: {v: 1, w: 2}}
  first: {from: src, into: out}
  third: {from: out, into: copy}
`)
	require.Empty(t, message)
	got, message := load(t, anchoredFile)
	require.Empty(t, message)
	assert.Equal(t, want, got)
	assert.Equal(t, []string{"second", "first", "third"}, []string{got[0].Name, got[1].Name, got[2].Name})
}

const jsonFile = `	{
	"tasks": {"t": {
		"into": "a\/b",
		"from": ["\ud83d\ude00", {"path": "c", "strip": 1}],
		"delete": false, "filePermissions": 644,
		"expand": {"v": 1.10, "<<": "null"}
	}}
}`

func TestJSONThatIsNoYAML(t *testing.T) {
	long := strings.Repeat("k", 2000)
	spec := loadSpec(t, `{"tasks"
	:{"t":{"from":"a\/b","into":"\ud83d\ude00","tokens":{"`+long+`":"\u0085: #\"","<<":1}}}}`)
	assert.Equal(t, "a/b", spec.From[0].Path)
	assert.Equal(t, "😀", spec.Into)
	assert.Equal(t, map[string]string{long: "\u0085: #\"", "<<": "1"}, spec.Tokens)
}

func TestJSON(t *testing.T) {
	assert.Equal(t, treesync.Spec{
		Into: "a/b", From: []treesync.Source{{Path: "😀"}, {Path: "c", Strip: 1}},
		NoDelete: true, FileMode: 0o644, Expand: map[string]string{"v": "1.10", "<<": "null"},
	}, loadSpec(t, jsonFile))
}

func TestNotAFile(t *testing.T) {
	dir := t.TempDir()
	_, err := Load(filepath.Join(dir, DefaultName), nil)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, DefaultName+": cannot read the task file: ")

	_, err = Load(dir, nil)
	assert.ErrorContains(t, err, dir+": is a directory; name the task file itself")
}

func TestCheckNames(t *testing.T) {
	site, dist, docs := treesync.Task{Name: "site"}, treesync.Task{Name: "dist"}, treesync.Task{Name: "api-docs"}
	tasks := []treesync.Task{site, dist, docs}

	assert.NoError(t, CheckNames(tasks, []string{"dist", "site"}))
	err := CheckNames(tasks, []string{"API_docs"})
	assert.EqualError(t, err, `no task is named "API_docs"; did you mean "api-docs"? The tasks are: site, dist, api-docs`)
	err = CheckNames(tasks, []string{"clean"})
	assert.EqualError(t, err, `no task is named "clean"; the tasks are: site, dist, api-docs`)
}

func TestClosest(t *testing.T) {
	among := []string{"delete", "deleteFirst", "preserve"}
	assert.Equal(t, "preserve", Closest("presrve", among))
	assert.Equal(t, "deleteFirst", Closest("DELETE_FIRST", among))
	assert.Equal(t, "deleteFirst", Closest("--delete-first", among))
	assert.Empty(t, Closest("a", nil))
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{anchoredFile, jsonFile, "vars: {v: a}\n" + with("include: '{${v},b}'\nrename: {match: '[${v}]', to: '$1${v}'}"),
		with("preserve:\n  - *.log"), with("exclude: [! a, &b c, ? d]")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		root, err := parse(text)
		if err == nil {
			_, err = readTopLevel(root, nil)
		}
		if err != nil {
			var at *lineError
			require.ErrorAs(t, err, &at)
			assert.Positive(t, at.line)
			assert.NotContains(t, at.message, "\n")
		}
	})
}
