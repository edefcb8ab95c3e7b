package taskfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/textfile"
)

// refusal is a file, and the line and some words of the error that it gives.
type refusal struct {
	text string
	line int
	says string
}

func assertRefused(t *testing.T, refusals []refusal) {
	t.Helper()
	for _, r := range refusals {
		_, message := load(t, r.text)
		if !strings.HasPrefix(message, fmt.Sprintf("%d: ", r.line)) || !strings.Contains(message, r.says) {
			t.Errorf("%.300s\n got: %s\nwant: %d: ...%s...", r.text, message, r.line, r.says)
		}
	}
}

func TestBadKeys(t *testing.T) {
	assertRefused(t, []refusal{
		{with("presrve: [a]"), 5, `unknown key "presrve" in a task; did you mean "preserve"?`},
		{with("allow-empty: true"), 5, `did you mean "allowEmpty"?`},
		{with("no-delete: true"), 5, `did you mean "delete: false"?`},
		{with("file-mode: 644"), 5, `did you mean "filePermissions"?`},
		{with("filesMatching: []"), 5, `did you mean "matching"?`},
		{with("duplicatesStrategy: warn"), 5, `did you mean "duplicates"?`},
		{with("filter: a"), 5, `to choose files, use "include" and "exclude"; to change their text, "tokens"`},
		{with("description: a"), 5, "write it as a comment"},
		{with("untar: true"), 5, `a source takes "unpack"`},
		{inTask("into: a\nfrom: {path: b, untar: true}"), 4, `did you mean "unpack"?`},
		{with("form: a"), 5, `did you mean "from"?`},
		{with("group: a"), 5, "in a task; the keys there are: allOrNothing, allow, "},
		{with("title: a"), 5, "the keys there are"},
		{with("rename: {from: a, to: b}"), 5, `did you mean "match"?`},
		{with("flatten: true"), 5, "it is a key of a source"},
		{with("preserve:\n  includes: a"), 6, `unknown key "includes" in "preserve"; did you mean "include"?`},
		{with("rename: {match:a, to: b}"), 5, "put a space after the colon"},
		{inTask("into: out\nfrom:\n  - path: a\n    preserve: b"), 6, "in a source; it is a key of a task, so check its indentation"},
		{with("expand:\n  a: b\n  preserve: c"), 7, `"preserve" stands inside "expand"; indent it less`},
		{with("") + "  preserve: [a]\n", 6, `"preserve" stands where the name of a task belongs`},
		{with("") + "preserve: [a]\n", 6, "at the top level; it is a key of a task"},
		{"task: {}", 1, `did you mean "tasks"?`},
		{"x-a: &a {presrve: b}\n" + with("<<: *a"), 1, `unknown key "presrve"`},
		{strings.Replace(jsonFile, "delete", "delte", 1), 5, `unknown key "delte"`},

		{with("preserve: a\n'preserve': b"), 6, `"preserve" is repeated (first on line 5)`},
		{with("tokens:\n  A: 1\n  A: 2"), 7, `"A" is repeated (first on line 6)`},
		{with("<<: {}\n<<: {}"), 6, `"<<" is repeated`},
		{with("") + "  t: {}\n", 6, `"t" is repeated (first on line 2)`},
		{strings.Replace(jsonFile, "delete", "into", 1), 5, `"into" is repeated (first on line 3)`},

		{"x-a: 1", 1, `the file has no "tasks"`},
		{inTask("from: a"), 2, `task "t" has no "into"`},
		{inTask("into: a"), 2, `task "t" has no "from"`},
		{inTask("into: a\nfrom:\n  - into: b"), 5, `an item of "from" has no "path"`},
		{with("rename: {match: a}"), 5, `"rename" has no "to"`},
		{"tasks: {'': {from: a, into: b}}", 1, "has a name that cannot be typed"},
	})
}

func TestBadValues(t *testing.T) {
	assertRefused(t, []refusal{
		{"tasks: {}", 1, `"tasks" is empty`},
		{"tasks:\n  t:\n", 2, `task "t" has no value`},
		{"tasks: [a]", 1, `"tasks" is a list, not a map`},
		{with("preserve:\ninclude: [a]"), 5, `"preserve" has no value; give one (check the indentation`},
		{with("preserve:\n  include:\n  exclude: a"), 6, `"include" has no value`},
		{with("preserve:\n  - #*#\n  - a"), 6, `an item of "preserve" has no value`},
		{with("preserve:\n  - ~"), 6, "is ~, which to YAML means no value"},
		{with("expand:"), 5, `"expand" has no value`},
		{with("expand: {a: null}"), 5, `"a" is null`},
		{with("expand: {a: 1,2}"), 5, `"2" has no value`},
		{with("expand: {a: [b]}"), 5, `"a" is a list, not a single value`},
		{with("<<: a"), 5, `"<<" is a single value, not a map`},
		{with("delete: n"), 5, `"delete" is "n"; give true or false`},
		{with("maxDelete: -1"), 5, "give a whole number, 0 or more"},
		{with("maxDelete: 1.5"), 5, "give a whole number, 0 or more"},
		{with("symlinks: copy"), 5, `bad value for "symlinks": "copy" is not one of keep, follow, skip`},
		{with("filePermissions: 999"), 5, `"999" is not a mode`},
		{with("restart: true"), 2, "no command to restart"},
		{with("eol: unix"), 5, "is not one of lf, crlf"},
		{with("chmod: 644"), 5, "for a number, use filePermissions"},
		{with("replace: {match: (, to: a}"), 5, "bad replacement"},
		{inTask("into: a\nfrom:\n  path: b\n  files:\n  - ../c"), 7, "is not inside its source"},
		{inTask("into: a\nfrom:\n  path: b\n  files:"), 6, `"files" has no value`},
		{with("exec: ''"), 5, `"exec" is blank`},
		{with("rename: {match: '', to: a}"), 5, `"match" is blank`},
		{with("backupDir: ~/old"), 5, "~ is not expanded"},
		{inTask("from: a\ninto: ~/b"), 4, "~ is not expanded"},
		{inTask("from: a\ninto: ' '"), 4, `"into" is blank`},
		{inTask("from: a\ninto: [b, c]"), 4, `"into" is a list`},
		{inTask("into: a\nfrom: []"), 4, `"from" is empty`},
		{inTask("into: a\nfrom: {path: ''}"), 4, `"path" is blank`},
		{inTask("into: a\nfrom: {path: b, strip: -1}"), 4, `"strip" is "-1"`},
		{strings.Replace(jsonFile, "false", "null", 1), 5, `"delete" is null`},
	})
}

func TestLibraryRefusalsGetTheirLine(t *testing.T) {
	assertRefused(t, []refusal{
		{with("preserve:\n  - a\n  - '../b'"), 7, `bad pattern "../b"`},
		{with("matching:\n  - exclude: 'a['"), 6, `bad pattern "a["`},
		{with("exclude:\n  - ''"), 6, `bad pattern ""`},
		{with("rename:\n  - {match: a, to: b}\n  - {match: '*.txt', to: b}"), 7, "*.txt"},
		{with("rename:\n  - {match: (a), to: $2}"), 6, "no group $2"},
		{inTask("into: a\nfrom:\n  - path: b\n    into: ../c"), 6, "../c"},
	})
}

func TestUnquotedPatterns(t *testing.T) {
	for _, pattern := range []string{
		"**/*.log", "*.log", "*", "*log", "*.{js,ts}", "!foo", "!foo bar", "! foo", "!", "!*.log", "!!foo", "&x", "&x y", "&x.txt",
		"{a,b}.txt", "{a,b}", "{a,b}/**", "[id].js", "[id]/a", "@x", "%x", "`x`", "|x", ">x",
	} {
		assertRefused(t, []refusal{
			{with("preserve: " + pattern + "\nfsync: true"), 5, "quote"},
			{with("preserve:\n  - a\n  - " + pattern + "\n  - b"), 7, "quote"},
			{with("preserve: [a, " + pattern + " ]\nfsync: true"), 5, "quote"},
			{with("preserve: [\n  a,\n  " + pattern + " ,\n  b]"), 7, "quote"},
		})
	}
	assertRefused(t, []refusal{
		{with("exclude: [**/*.log]"), 5, "YAML cannot read `exclude: [**/*.log]`, as a leading * is syntax to it; " + adviceQuote},
		{with("exclude: [src/*.{js,ts}]"), 5, adviceQuote},
		{with("exclude: [a[0-9]]"), 5, adviceQuote},
		{with("exclude: [?.txt]"), 5, adviceQuote},
		{with("exclude: [!foo]"), 5, "quote"},
		{with("exclude:\n  - [id]"), 6, adviceQuote},
		{with("exclude:\n  - a: b"), 6, adviceQuote},
		{with("expand: {a: {{b}}}"), 5, adviceQuote},
	})
}

// Each of these is valid YAML for a pattern that would preserve nothing.
func TestSlipsThatYAMLAccepts(t *testing.T) {
	assertRefused(t, []refusal{
		{with("preserve:\n  - a\n    - b"), 6, `YAML joins this line and the next into "a - b"`},
		{with("preserve:\n  a\n  b"), 6, `into "a b"`},
		{with("preserve: [a\n  b]"), 5, `into "a b"`},
		{with("preserve:\n  - 'a\n  - b'"), 6, `into "a - b"`},
		{with("preserve:\n  - \"a\n  - b\""), 6, `into "a - b"`},
		{with("preserve: |\n  a\n  b"), 5, "is a block of text"},
		{with("preserve: >-\n  a\n  b"), 5, "is a block of text"},
		{with("preserve: a, b"), 5, "write a list in [ ]"},
		{with("preserve:\n  -a"), 6, "put a space after the -"},
		{with("preserve:\n  - a,\n  - b"), 6, "stray character"},
		{with("preserve: “a”"), 5, "straight quotes"},
		{with("preserve: a\u00a0"), 5, "stray character"},
		{with(`preserve: "data\temp"`), 5, "holds a control character"},
		{with(`preserve: "data\_old"`), 5, `YAML reads \_`},
		{with(`preserve: ["a", /* why */ "b"]`), 5, "start a comment with #"},
	})
}

func TestBadSyntax(t *testing.T) {
	assertRefused(t, []refusal{
		{"", 1, "the file is empty"},
		{"# nothing\n", 1, "the file is empty"},
		{"tasks:\n\tt:\n", 2, "indented with a tab"},
		{"tasks:\n  t:\n    from: a\n\tinto: b\n", 4, "indented with a tab"},
		{with("preserve:\n\t- a"), 6, "indented with a tab"},
		{with("") + "---\n" + with(""), 6, "a second YAML document"},
		{inTask("into:\u00a0a\nfrom: b"), 3, "a no-break space"},
		{"```yaml\n" + with("") + "```\n", 1, "Markdown code fence"},
		{"{\n  // why\n  \"tasks\": {}\n}", 2, "JSON has no comments"},
		{with("preserve: caf\xe9"), 5, "the byte 0xE9 is not UTF-8"},
		{with("preserve: a\x1b"), 5, "U+001B"},
		{with("# a\u2028preserve: b"), 5, "U+2028"},
		{with(`preserve: "a\d"`), 5, "use single quotes"},
		{with(`backupDir: "C:\Users"`), 5, "use single quotes"},
		{with("preserve: 'a\nfsync: true"), 5, "a quote is never closed"},
		{with("fsync: true") + "   times: false\n", 6, "check the indentation"},
		{with("fsync: true\n  times: false"), 6, "check the indentation"},
		{"{\n\"tasks\": {\n\"t\": {\n\"from\": \"a\"\n\"into\": \"b\"\n}}}", 4, "commas"},
	})
}

func TestNULsAreRefusedByCause(t *testing.T) {
	_, message := load(t, with("preserve: a\x00"))
	assert.Contains(t, message, "UTF-16 without a byte order mark; save it as UTF-8")
}

func TestDependsOn(t *testing.T) {
	const first = "  first: {from: a, into: b}\n"
	tasks, message := load(t, with("dependsOn: first")+first)
	assert.Empty(t, message)
	assert.Equal(t, []string{"first"}, tasks[0].DependsOn)
	assertRefused(t, []refusal{{with("dependsOn: [frist]") + first, 5, `no task is named "frist"; did you mean "first"?`}})
}

func TestLimits(t *testing.T) {
	// Each level holds ten of the one before.
	levels := func(first string, count int) string {
		text := "x-0: &a0 " + first + "\n"
		for i := 1; i <= count; i++ {
			text += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
		}
		return text + with("")
	}
	assertRefused(t, []refusal{
		{levels("a", 30), 6, "the limit of 100000 values or 8 MiB of text"},
		{levels(strings.Repeat("a", 100_000), 2), 3, "the limit of 100000 values or 8 MiB of text"},
		{with("preserve: &a [b, *a]"), 5, "the alias *a stands inside its own anchor"},
		{"tasks: &a\n  <<: *a\n", 2, "the alias *a stands inside its own anchor"},
		{strings.Repeat("[", 100_000), 1, "YAML cannot read"},
	})
	_, message := load(t, with("")+strings.Repeat("#", textfile.MaxSize))
	assert.Contains(t, message, "larger than the limit of 1 MiB")
}
