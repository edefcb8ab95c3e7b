package taskfile

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// withV loads a task in a file whose one variable, v, is set to the value.
func withV(t *testing.T, value, task string) (treesync.Spec, string) {
	t.Helper()
	root, err := parse(task + "vars:\n  v:\n")
	require.NoError(t, err)
	tasks, err := readTopLevel(root, map[string]string{"v": value})
	if err != nil {
		return treesync.Spec{}, err.Error()
	}
	return tasks[0].Spec, ""
}

func TestWhereAValueComesFrom(t *testing.T) {
	t.Setenv("TREESYNC_TEST_SET", "from env")
	t.Setenv("TREESYNC_TEST_EMPTY", "")
	tasks, message := loadSetting(t, with("")+`vars:
  plain: 1.10
  env: {env: TREESYNC_TEST_SET, default: no}
  empty: {env: TREESYNC_TEST_EMPTY, default: no}
  unset: {env: TREESYNC_TEST_UNSET, default: default}
  set: {env: TREESYNC_TEST_SET, default: no}
  made: ${plain}-${set}-$${plain}
`, map[string]string{"set": "${env}"})
	require.Empty(t, message)
	assert.Equal(t, []string{"empty=", "env=from env", "made=1.10-${env}-${plain}", "plain=1.10", "set=${env}", "unset=default"}, tasks[0].Spec.ExecEnv)
}

func TestVariablesInEveryKindOfValue(t *testing.T) {
	const task = `into: out/app-${v}
from: {path: 'src-${v}', into: '${v}', files: 'a-${v}', strip: '${n}', optional: '${yes}'}
preserve: logs-${v}
ignoreFile: ${v}.ignore
backupDir: old/${v}
filePermissions: 64${n}
symlinks: ${how}
tokens: {'${v}': '${v} $${v} $v $$ \${v}'}
exec: echo ${v} $${v} ${HOME} $$`
	assert.Equal(t, treesync.Spec{
		Into:     "out/app-2",
		From:     []treesync.Source{{Path: "src-2", Into: "2", Files: []string{"a-2"}, Strip: 4, Optional: true}},
		Preserve: treesync.Filter{Include: []string{"logs-2"}}, IgnoreFiles: []string{"2.ignore"}, BackupDir: "old/2",
		FileMode: 0o644, Symlinks: treesync.SymlinksSkip,
		Tokens:  map[string]string{"${v}": `2 ${v} $v $$ \2`},
		Exec:    treesync.Command{Line: "echo ${v} ${v} ${HOME} $$"},
		ExecEnv: []string{"how=skip", "n=4", "v=2", "yes=true"},
	}, loadSpec(t, "vars: {v: 2, n: 4, yes: true, how: skip}\n"+inTask(task)))
}

func TestAFileWithoutVarsKeepsItsTextAndGetsHints(t *testing.T) {
	tasks, message := load(t, inTask(`into: out/${a}
from: src
tokens: {A: '$${b}', B: '${c} ${d}', C: '${not.a.name} ${'}
rename: {match: '(?P<stem>.*)\${e}', to: '${stem}'}
exec: echo ${HOME} $${f}`)+"  other: {from: a, into: b}\n")
	require.Empty(t, message)
	spec := tasks[0].Spec
	assert.Equal(t, "out/${a}", spec.Into)
	assert.Equal(t, map[string]string{"A": "$${b}", "B": "${c} ${d}", "C": "${not.a.name} ${"}, spec.Tokens)
	assert.Equal(t, "echo ${HOME} $${f}", spec.Exec.Line)
	assert.Nil(t, spec.ExecEnv)

	assert.EqualError(t, tasks[0].Mistake, `${a} on line 3 is not replaced, since the task file has no "vars"; define it there, or add "vars: {}" and write $${a} to keep it`)
	assert.Nil(t, tasks[1].Mistake)
}

func TestBadVariables(t *testing.T) {
	const vars = "vars: {version: 1, empty: ''}\n"
	assertRefused(t, []refusal{
		{"vars:\n  v:\n" + with(""), 2, `the variable "v" has no value; give it one, or use --set v=VALUE`},
		{"vars:\n  v: {env: TREESYNC_TEST_UNSET}\n" + with(""), 2, "set TREESYNC_TEST_UNSET in the environment"},
		{"vars:\n  v: {env: $HOME, default: a}\n" + with(""), 2, "give the bare name"},
		{"vars:\n  v: {enf: A}\n" + with(""), 2, `did you mean "env"?`},
		{"vars:\n  v: [a]\n" + with(""), 2, "is a list"},
		{"vars: {v: 1,2}\n" + with(""), 1, "quote a value that holds a comma"},
		{"vars: {app-version: 1}\n" + with(""), 1, "use letters, digits and _"},
		{"vars:\n  a: ${b}\n  b: 1\n" + with(""), 2, `the unknown variable "b"`},
		{"vars: {v: " + strings.Repeat("a", maxVariable+1) + "}\n" + with(""), 1, "the limit of 64 KiB"},
		{"vars: {v: " + strings.Repeat("a", maxVariable) + "}\n" + with("chmod: "+strings.Repeat("${v}", 100_000)), 6, "too large"},
		{with("vars: {v: 1}"), 5, "it belongs at the top level"},
		{with("preserve: ${verzion}") + vars, 5, `unknown variable "verzion" (a plain ${ is written $${); did you mean "version"?`},
		{with("tokens:\n  A: ${HOME}") + vars, 6, `unknown variable "HOME"`},
		{with("tokens:\n  A: ${version:-1}") + vars, 6, `unknown variable "version:-1"`},
		{with("preserve: a${version") + vars, 5, "never closed"},
		{with("preserve: '[${version}]'") + vars, 5, "inside [ ]"},
		{with("preserve: [a-${version}]") + vars, 5, "quote the value"},
		{with("tokens: {A: ${version}}") + vars, 5, "quote the value"},
		{with("symlinks: ${empty}") + vars, 5, `is blank, since the variable "empty" is`},
		{with("rename: {match: '${empty}', to: a}") + vars, 5, "would match everywhere"},
		{with("rename: {match: '(?P<version>a)', to: b}") + vars, 5, `a group named "version", as a variable is`},
		{with("replace: {match: a, to: '${verzion}'}") + vars, 5, `did you mean "version"?`},
		{with("rename: {match: a, to: '${version}'}"), 5, `define it under "vars"`},
	})
}

func TestJSONsNullAsksForAValue(t *testing.T) {
	const text = `{"vars": {"v": null}, "tasks": {"t": {"from": "a", "into": "${v}"}}}`
	tasks, message := loadSetting(t, text, map[string]string{"v": "b"})
	require.Empty(t, message)
	assert.Equal(t, "b", tasks[0].Spec.Into)
	assertRefused(t, []refusal{{text, 1, "--set v=VALUE"}})
}

func TestSettingAnUnknownName(t *testing.T) {
	set := map[string]string{"verzion": "1"}
	_, message := loadSetting(t, "vars:\n  version:\n"+with(""), set)
	assert.Contains(t, message, `cannot set "verzion", since the file has no such variable; did you mean "version"?`)
	_, message = loadSetting(t, with(""), set)
	assert.Contains(t, message, `cannot set "verzion"`)
}

func TestAValueNeverWidensAPath(t *testing.T) {
	for _, task := range []string{
		inTask("from: src\ninto: out/${v}"),
		inTask("from: src/${v}\ninto: out"),
		inTask("from: {path: src, into: 'a/${v}'}\ninto: out"),
		inTask("from: {path: src, files: 'a/${v}'}\ninto: out"),
		with("backupDir: old/${v}"),
		with("ignoreFile: a/${v}"),
	} {
		for _, value := range []string{"", " ", ".", "/", "..", "../up", `..\up`, "a/..", "1.2\r", "1.2\n"} {
			_, message := withV(t, value, task)
			assert.Contains(t, message, `the variable "v"`, "%q in %s", value, task)
		}
	}
	for _, value := range []string{"", ".."} {
		text := "vars:\n  v:\n  dir: out/${v}\n  again: ${dir}\n" + inTask("from: src\ninto: ${again}")
		_, message := loadSetting(t, text, map[string]string{"v": value})
		assert.Contains(t, message, `the variable "v"`, "%q by way of other variables", value)
	}
	_, message := withV(t, "", inTask("from: src\ninto: ${v}/out"))
	assert.Contains(t, message, "which is empty")
	_, message = withV(t, "~/www", inTask("from: src\ninto: ${v}"))
	assert.Contains(t, message, "~ is not expanded")

	for _, value := range []string{".", "../site", "/srv/www"} {
		spec, message := withV(t, value, inTask("from: src\ninto: ${v}/out"))
		assert.Empty(t, message)
		assert.Equal(t, value+"/out", spec.Into)
	}
}

func TestAnEmptyValueNeverWidensAPattern(t *testing.T) {
	for _, pattern := range []string{"${v}", "${v}/**", "a/${v}", "a/${v}/b", "**/*${v}", "${v}*", "*.${v}", `a\${v}`} {
		for _, key := range []string{"include", "exclude", "preserve"} {
			_, message := withV(t, "", with(key+": '"+pattern+"'"))
			assert.Contains(t, message, `the variable "v", which is empty`, pattern)
		}
	}
	_, message := withV(t, ".", with("exclude: 'logs/${v}'"))
	assert.Contains(t, message, "leads out of its place")
	_, message = withV(t, "", with("rename: {match: '^', to: '${v}/'}"))
	assert.Contains(t, message, "which is empty")

	spec, message := withV(t, "", with("rename: {match: -SNAPSHOT, to: '${v}'}\ninclude: 'lib/app${v}.jar'\ntokens: {A: '${v}'}"))
	require.Empty(t, message)
	assert.Equal(t, []string{"lib/app.jar"}, spec.Include)
}

// synced runs a spec in memory, and returns the destination's files with their contents.
func synced(t *testing.T, spec treesync.Spec, source map[string]string) map[string]string {
	t.Helper()
	spec.Filesystem = afero.NewMemMapFs()
	for name, text := range source {
		require.NoError(t, afero.WriteFile(spec.Filesystem, "src/"+name, []byte(text), 0o644))
	}
	got := map[string]string{}
	spec.OnChange = func(change treesync.Change) {
		if change.Type == treesync.TypeFile {
			text, err := afero.ReadFile(spec.Filesystem, "out/"+change.Path)
			assert.NoError(t, err)
			got[change.Path] = string(text)
		}
	}
	_, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	return got
}

func TestAValueStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"[", "]", "{", "}", ",", "$", "${v}", "$1", "0", ".", "+", "(", ")", "^", "!", "-", "a", "é"}
	if treetest.HasModes { // Windows has no such names.
		pieces = append(pieces, "*", "?", "|")
	}
	for range 150 {
		var value string
		for range 1 + random.IntN(4) {
			value += pieces[random.IntN(len(pieces))]
		}
		name := "x" + value + "x"
		source := map[string]string{name + "/f": "", "xax/f": "", "xx/f": "", "xzx/f": ""}
		for _, pattern := range []string{"x${v}x", "{x${v}x,none}/*"} {
			spec, message := withV(t, value, with(fmt.Sprintf("include: '%s'", pattern)))
			require.Empty(t, message)
			assert.Equal(t, map[string]string{name + "/f": ""}, synced(t, spec, source), "%q in %s", value, pattern)
		}

		spec, message := withV(t, value, with(`rename: {match: '^(x)${v}x$', to: 'y$1${v}y'}
replace: {match: '<${v}>', to: '${v}$${v}\${v}'}`))
		require.Empty(t, message)
		got := synced(t, spec, map[string]string{name: "<" + value + "> <z>", "xzx": ""})
		assert.Equal(t, map[string]string{"yx" + value + "y": value + "${v}${v} <z>", "xzx": ""}, got, "%q", value)
	}
}

func TestAValueInsideOtherRegexpSyntax(t *testing.T) {
	const tenGroups = "(a)()()()()()()()()(b)"
	for _, c := range []struct{ value, match, to, text, want string }{
		{"ab", "^${v}?c", "!", "c\nabc\nac", "!\n!\nac"},
		{"^a-c]", "[${v}]", "!", "^abc-]", "!!b!!!"},
		{"1.2", `\Q(${v})\E`, "!", "(1.2) (1x2)", "! (1x2)"},
		{"0", tenGroups, "$1${v}", "ab", "a0"},
		{`C:\1\new`, "a", "${v}", "a", `C:\1\new`},
		{"5", `\$${v}`, `\$${v}!`, "$5", "$5!"},
		{"1", `$${v}`, "${v}", "${v}", "1"},
	} {
		spec, message := withV(t, c.value, with(fmt.Sprintf("replace: {match: '%s', to: '%s'}", c.match, c.to)))
		require.Empty(t, message)
		assert.Equal(t, c.want, synced(t, spec, map[string]string{"f": c.text})["f"], "%+v", c)
	}
}

func TestAValueStaysTextInAnIgnoreRule(t *testing.T) {
	text := "vars: {a: x}\n" + with("ignore: ['${a}/', '!${a}.txt']")
	tasks, message := loadSetting(t, text, map[string]string{"a": "![id]*"})
	require.Empty(t, message)
	assert.Equal(t, []string{`\!\[id]\*/`, `!\!\[id]\*.txt`}, tasks[0].Spec.Ignore)

	_, message = loadSetting(t, text, map[string]string{"a": ""})
	assert.Contains(t, message, `uses the variable "a", which is empty`)
	_, message = loadSetting(t, with("ignore: [a, ./b]"), nil)
	assert.Contains(t, message, `5: an item of "ignore" is the bad rule "./b"`)
}
