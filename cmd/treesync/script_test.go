package main

import (
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/cli"
)

const scriptDir = "testdata/script"

func TestScripts(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		// Under nohup. Children inherit an ignored signal, but not a handled one.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	testscript.Run(t, testscript.Params{
		Dir:                scriptDir,
		RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			for _, name := range []string{"HOME", "USERPROFILE"} {
				env.Setenv(name, filepath.Join(env.WorkDir, "home", "me"))
			}
			// Outside the work directory, whose every file some scripts check.
			env.Setenv("TREESYNC_CACHE", t.TempDir())
			env.Setenv("TREESYNC_TRASH", t.TempDir())
			// Or else, under -race, every run would linger for a second.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[scriptState{}] = &scriptState{test: env.T().(testing.TB)}
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, os.ErrInvalid
			}
			return os.Geteuid() == 0, nil
		},
		Cmds: scriptCommands(),
	})
}

func TestHelpNamesEveryFlag(t *testing.T) {
	for _, command := range cli.Command().Commands() {
		usage := command.UsageString()
		for _, group := range cli.FlagGroups(command) {
			for _, flag := range group.Flags {
				assert.Regexp(t, `(?m)^  (-.*, )?--`+flag.Name+`[ ,[]`, usage)
			}
		}
	}
}

func TestEveryFlagIsInAScript(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(scriptDir, "*.txtar"))
	require.NoError(t, err)
	// A line that is refused does not show that its flags work.
	invocation := regexp.MustCompile(`(?m)^(?:\[\S+\] )*(?:exits \d+ |start )?(treesync .*)$`)
	var lines []string
	for _, file := range files {
		script, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range invocation.FindAllStringSubmatch(string(script), -1) {
			lines = append(lines, match[1])
		}
	}
	root := cli.Command()
	for _, command := range append(root.Commands(), root) {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			used := slices.ContainsFunc(lines, func(line string) bool {
				return strings.HasPrefix(line, command.CommandPath()+" ") && slices.Contains(strings.Fields(line), "--"+flag.Name)
			})
			assert.True(t, used, "no script runs %s --%s", command.CommandPath(), flag.Name)
		})
	}
}
