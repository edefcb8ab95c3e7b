package cli

import (
	"fmt"
	"io"
	"runtime/debug"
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
the rest except what you preserve. It plans first, and changes nothing if the
plan looks like a mistake.

Exit codes: 0 done, 1 failed in part, 2 refused with nothing changed,
3 --check found drift, 130 or 143 interrupted.`,
		Example: `  treesync sync build public --dry-run   # see what would change
  treesync sync build public             # do it
  treesync run --watch                   # keep treesync.yaml's tasks true`,
		Args: cobra.ArbitraryArgs,
		RunE: func(root *cobra.Command, args []string) error {
			if len(args) == 0 {
				return root.Help()
			}
			return unknownCommand(root, args[0])
		},
		ValidArgsFunction:          cobra.NoFileCompletions,
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
	}
	root.SetOut(out)
	root.SetErr(io.Discard)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetVersionTemplate("treesync {{.Version}}\n")
	root.AddCommand(newSync(out), newRun(out))
	for _, command := range append(root.Commands(), root) {
		command.Version = currentVersion()
		command.Flags().Bool("version", false, "print the version")
	}
	return root
}

func unknownCommand(root *cobra.Command, name string) error {
	advice := "to mirror a directory, use: treesync sync FROM INTO"
	if near := root.SuggestionsFor(name); len(near) > 0 {
		advice = fmt.Sprintf("did you mean %q?", near[0])
	}
	return fmt.Errorf("unknown command %q; %s", name, advice)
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
