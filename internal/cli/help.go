package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file groups the flags, and prints them as --help does.

// FlagGroup is flags that the help and the manual show under one title.
type FlagGroup struct {
	Title string
	Flags []*pflag.Flag
}

// groupKey is the annotation that holds the title of a flag's group.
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

// FlagGroups returns a command's flags in the order in which they were declared.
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

// sharedLine is one line of the help for two flags. It stands in the place of the first.
type sharedLine struct{ first, second, text string }

// sharedLines keep the help to two screens. The manual and the shell's completion describe each flag alone.
var sharedLines = []sharedLine{
	{"include", "exclude", "copy only, or skip, what matches; repeatable"},
	{"gitignore", "git", "obey FROM's .gitignore files; copy what Git lists"},
	{"unpack", "strip", "read FROM as a zip or tar; drop N directories"},
	{"no-delete", "delete-first", "delete nothing; delete first, to make room"},
	{"no-times", "no-perms", "copy no times; leave existing modes alone"},
	{"file-mode", "dir-mode", "permissions in octal, such as 644 and 755"},
	{"chmod", "chown", "modes such as u=rwX,go=rX; a USER[:GROUP]"},
	{"prefix", "mtime", "its top directory; the date of its entries"},
	{"fsync", "all-or-nothing", "survive a power cut; make all changes or none"},
	{"prefix", "mtime", "with --pack: a top directory; the entries' date"},
	{"restart", "stop-signal", "with --watch: COMMAND is a server; how to stop it"},
	{"dry-run", "diff", "list the changes, and make none; show their text"},
	{"allow", "force", "let one likely mistake through; let all through"},
	{"watch", "wait", "keep syncing; wait for a missing or empty source"},
	{"debounce", "poll", "wait after a change; poll, for network mounts"},
	{"verbose", "quiet", "list the changes; print only warnings and errors"},
}

func printUsage(command *cobra.Command) error {
	out := command.OutOrStderr()
	fmt.Fprintf(out, "Usage: %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
	for _, group := range FlagGroups(command) {
		fmt.Fprintf(out, "\n%s:\n", group.Title)
		for _, flag := range group.Flags {
			if label, text := helpLine(command.Flags(), flag); label != "" {
				fmt.Fprintf(out, "  %-28s %s\n", label, text)
			}
		}
	}
	return nil
}

// helpLine returns the two columns for one of a command's flags. They are empty if another's line covers it.
func helpLine(all *pflag.FlagSet, flag *pflag.Flag) (label, text string) {
	for _, shared := range sharedLines {
		first, second := all.Lookup(shared.first), all.Lookup(shared.second)
		if flag == second && first != nil {
			return "", ""
		}
		if flag == first && second != nil {
			label = strings.TrimSuffix(flagLabel(first), " "+second.Value.Type()) // A placeholder that both have stands once.
			return label + ", " + flagLabel(second), shared.text
		}
	}
	return flagLabel(flag), flag.Usage
}

func flagLabel(flag *pflag.Flag) string {
	placeholder, _ := pflag.UnquoteUsage(flag)
	label := strings.TrimSpace("--" + flag.Name + " " + placeholder)
	if placeholder != "" && flag.NoOptDefVal != "" {
		label = "--" + flag.Name + "[=" + placeholder + "]"
	}
	if flag.Shorthand != "" {
		return "-" + flag.Shorthand + ", " + label
	}
	return label
}
