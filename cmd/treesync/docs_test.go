//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/cli"
	"github.com/treesync/treesync/test/treetest"
)

// The docs are run as a reader would. In a console block, a line that starts
// with "$ " is typed, and the lines after it are what must be printed. A block
// that starts with "# NAME" is saved as that file, and a Go block is run.

const repository = "../.."

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	clockTime = regexp.MustCompile(`(?m)(^|\d{4}-\d\d-\d\d )\d\d:\d\d:\d\d`)
)

func readPage(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(repository, name))
	require.NoError(t, err)
	return string(text)
}

func TestPages(t *testing.T) {
	for _, page := range []string{"README.md", "docs/command.md", "docs/task-file.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			r := newReader(t)
			require.NoError(t, os.CopyFS(r.dir, os.DirFS(filepath.Join(repository, "testdata/example"))))
			r.follow(readPage(t, page))
		})
	}
}

// TestRecipes starts each from the archive of its name, whose comment is a script.
func TestRecipes(t *testing.T) {
	for _, recipe := range strings.Split(readPage(t, "docs/recipes.md"), "\n## ")[1:] {
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			start, err := txtar.ParseFile(filepath.Join("testdata/recipes", strings.ReplaceAll(strings.ToLower(title), " ", "-")+".txtar"))
			require.NoError(t, err)
			tool, _, _ := strings.Cut(string(start.Comment), " ")
			if tool != "" {
				treetest.NeedProgram(t, tool)
			}
			r := newReader(t)
			require.NoError(t, txtar.Write(start, r.dir))
			r.run(r.shell(string(start.Comment)), "")
			r.follow(recipe)
		})
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	page := readPage(t, "docs/command.md")
	for _, command := range cli.Command().Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			isDocumented := regexp.MustCompile("--" + flag.Name + "[` \n[]").MatchString(page)
			assert.True(t, isDocumented, "docs/command.md lacks --%s", flag.Name)
		})
	}
}

type reader struct {
	*testing.T
	dir, cache, trash string
}

func newReader(t *testing.T) reader {
	return reader{T: t, dir: t.TempDir(), cache: t.TempDir(), trash: t.TempDir()}
}

func (r reader) follow(page string) {
	commands := 0
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], block[2]
		firstLine, _, _ := strings.Cut(text, "\n")
		name, isFile := strings.CutPrefix(firstLine, "# ")
		switch {
		case isFile:
			require.NoError(r, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o644))
		case language == "go":
			r.runProgram(text)
		case language == "console":
			for _, step := range strings.Split("\n"+strings.TrimSuffix(text, "\n"), "\n$ ")[1:] {
				line, want, _ := strings.Cut(step+"\n", "\n")
				commands++
				if strings.Contains(line, "--watch") {
					r.watch(line, want)
				} else {
					r.run(r.shell(line), want)
				}
			}
		default:
			require.NotRegexp(r, `(?m)^treesync (sync|run) [a-z-]`, text, "a command that no test would run")
		}
	}
	require.Positive(r, commands)
}

func (r reader) shell(script string) *exec.Cmd {
	command := exec.CommandContext(r.Context(), "sh", "-ec", script)
	command.Dir = r.dir
	command.Env = append(os.Environ(), "HOME="+r.dir, "TREESYNC_CACHE="+r.cache, "TREESYNC_TRASH="+r.trash,
		"LC_ALL=C", "GORACE=atexit_sleep_ms=0", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.org")
	return command
}

func (r reader) run(command *exec.Cmd, want string) {
	output, err := command.CombinedOutput()
	require.NoError(r, err, "%v: %s", command, output)
	require.Equal(r, r.generalise(want), r.generalise(string(output)), "%v", command)
}

// generalise hides what differs from one reader to the next. The pages call the reader's directory /project.
func (r reader) generalise(output string) string {
	if dir, err := filepath.EvalSymlinks(r.dir); err == nil {
		output = strings.ReplaceAll(output, dir, "/project")
	}
	return runID.ReplaceAllString(clockTime.ReplaceAllString(output, "TIME"), "ID")
}

// watch presses Ctrl-C once as many lines have come as are expected.
func (r reader) watch(line, want string) {
	command := r.shell("exec " + line + " 2>&1")
	output, err := command.StdoutPipe()
	require.NoError(r, err)
	require.NoError(r, command.Start())
	defer time.AfterFunc(scriptPatience, func() { _ = command.Process.Signal(os.Interrupt) }).Stop()
	var got string
	for lines := bufio.NewScanner(output); strings.Count(got, "\n") < strings.Count(want, "\n") && lines.Scan(); {
		got += lines.Text() + "\n"
	}
	require.NoError(r, command.Process.Signal(os.Interrupt))
	require.EqualError(r, command.Wait(), "exit status 130")
	require.Equal(r, r.generalise(want), r.generalise(got))
}

// runProgram builds a program in a module of its own, and expects its "Output:" comment.
func (r reader) runProgram(source string) {
	library, err := filepath.Abs(repository)
	require.NoError(r, err)
	module := r.TempDir()
	for name, text := range map[string]string{
		"main.go": source,
		"go.mod":  "module example.org/reader\n\ngo 1.26.0\n",
		"go.work": fmt.Sprintf("go 1.26.0\n\nuse .\nuse %q\n", library),
	} {
		require.NoError(r, os.WriteFile(filepath.Join(module, name), []byte(text), 0o644))
	}
	output, err := exec.Command("go", "build", "-C", module, "-buildvcs=false", "-o", "program").CombinedOutput()
	require.NoError(r, err, "%s", output)
	_, rest, _ := strings.Cut(source, "// Output: ")
	want, _, _ := strings.Cut(rest, "\n")
	r.run(r.shell(filepath.Join(module, "program")), want+"\n")
}
