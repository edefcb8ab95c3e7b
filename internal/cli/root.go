package cli

import (
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the linker in the builds that make does.
var version string

// Command returns the command tree, for generating the manual.
func Command() *cobra.Command { return newRoot(newConsole(nil, nil)) }

func newRoot(out *console) *cobra.Command {
	root := &cobra.Command{
		Use:   "treesync",
		Short: "Make a directory hold exactly what its sources select",
		Long: `treesync makes a directory hold exactly what its sources select, and deletes
the rest except what you preserve. It plans first, and refuses a plan that is
unsafe. If the plan only looks like a mistake, it warns and goes on; with
--strict it refuses that too.

Exit codes: 0 done, 1 failed in part, 2 refused with nothing changed,
3 --check found drift, 129, 130 or 143 stopped by a signal.`,
		Example: `  treesync sync build public --dry-run   # see what would change
  treesync sync build public             # do it
  treesync run --watch                   # keep treesync.yaml's tasks in sync`,
		Args:                       cobra.ArbitraryArgs,
		RunE:                       helpOrRefuse,
		ValidArgsFunction:          cobra.NoFileCompletions,
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
	}
	root.SetOut(out)
	root.SetErr(io.Discard)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetVersionTemplate("treesync {{.Version}}\n")
	root.AddCommand(newSync(out), newRun(out), newUndo(out))
	for _, command := range append(root.Commands(), root) {
		command.Version = currentVersion()
		command.Flags().Bool("version", false, "print the version")
	}
	// Left alone, cobra would answer a misspelt shell with its help, for that shell to run.
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args = cobra.ArbitraryArgs
	completion.RunE = helpOrRefuse
	completion.SuggestionsMinimumDistance = root.SuggestionsMinimumDistance
	return root
}

// helpOrRefuse runs a command that only holds others.
func helpOrRefuse(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return command.Help()
	}
	advice := seeHelp(command)
	near := command.SuggestionsFor(args[0])
	looksLikeTwoPaths := len(args) == 2 && !command.HasParent() && !slices.Contains(near, "run")
	switch {
	case args[0] == "version":
		advice = "use: treesync --version"
	case looksLikeTwoPaths:
		advice = "to mirror a directory, use: treesync sync FROM INTO"
	case len(near) > 0:
		advice = fmt.Sprintf("did you mean %q?", near[0])
	}
	return fmt.Errorf("unknown command %q; %s", args[0], advice)
}

// currentVersion falls back on what "go install" records.
func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return "devel"
}
