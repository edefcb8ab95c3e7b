package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file groups the flags, and prints them as --help does.

type FlagGroup struct {
	Title string
	Flags []*pflag.Flag
}

const groupKey = "group"

// addFlagGroup declares flags, with their place in the help and their completions.
func addFlagGroup(command *cobra.Command, title string, declare func(*pflag.FlagSet)) {
	set := pflag.NewFlagSet(title, pflag.ContinueOnError)
	set.SortFlags = false
	declare(set)

	command.Flags().SortFlags = false
	set.VisitAll(func(flag *pflag.Flag) {
		flag.Annotations = map[string][]string{groupKey: {title}}
		command.Flags().AddFlag(flag)
		value, isParsed := flag.Value.(parsedValue)
		if isParsed && value.choices != nil {
			complete := cobra.FixedCompletions(value.choices, cobra.ShellCompDirectiveNoFileComp)
			_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // It fails only for an unknown flag.
		}
	})
	command.SetUsageFunc(printUsage)
}

func FlagGroups(command *cobra.Command) []FlagGroup {
	var groups []FlagGroup
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		title, grouped := flag.Annotations[groupKey]
		if !grouped {
			return
		}
		if groups == nil || groups[len(groups)-1].Title != title[0] {
			groups = append(groups, FlagGroup{Title: title[0]})
		}
		last := &groups[len(groups)-1]
		last.Flags = append(last.Flags, flag)
	})
	return groups
}

// pairedHelp holds a line of the help for two flags that follow each other, which keeps
// it to two screens. The manual and the shell's completion describe each alone.
var pairedHelp = map[[2]string]string{
	{"include", "exclude"}:    "copy only, or skip, what matches; repeatable",
	{"gitignore", "git"}:      "obey FROM's .gitignore files; copy what Git lists",
	{"unpack", "strip"}:       "read FROM as a zip or tar; drop N directories",
	{"no-times", "no-perms"}:  "copy no times; leave existing modes alone",
	{"file-mode", "dir-mode"}: "permissions in octal, such as 644 and 755",
	{"chmod", "chown"}:        "modes such as u=rwX,go=rX; a USER[:GROUP]",
	{"dry-run", "diff"}:       "list the changes, and make none; show their text",
	{"strict", "force"}:       "refuse on any warning; allow a likely mistake",
	{"debounce", "poll"}:      "wait after a change; poll, for network mounts",
	{"verbose", "quiet"}:      "list the changes; print only warnings and errors",
}

func printUsage(command *cobra.Command) error {
	out := command.OutOrStderr()
	fmt.Fprintf(out, "Usage: %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
	for _, group := range FlagGroups(command) {
		fmt.Fprintf(out, "\n%s:\n", group.Title)
		for flags := group.Flags; len(flags) > 0; flags = flags[1:] {
			label, text := flagLabel(flags[0]), flags[0].Usage
			next := flags[min(1, len(flags)-1)]
			if shared, isPair := pairedHelp[[2]string{flags[0].Name, next.Name}]; isPair {
				// A placeholder that both have stands once.
				label = strings.TrimSuffix(label, " "+next.Value.Type()) + ", " + flagLabel(next)
				text, flags = shared, flags[1:]
			}
			fmt.Fprintf(out, "  %-28s %s\n", label, text)
		}
	}
	return nil
}

func flagLabel(flag *pflag.Flag) string {
	placeholder, _ := pflag.UnquoteUsage(flag)
	label := strings.TrimSpace("--" + flag.Name + " " + placeholder)
	if flag.Shorthand != "" {
		return "-" + flag.Shorthand + ", " + label
	}
	return label
}
