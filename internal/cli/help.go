package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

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

// FlagGroups returns a command's flags as they were declared.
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

// flagPair is two flags that share a line of the help, which keeps it to two
// screens. The manual and the shell's completion describe each alone.
type flagPair struct{ first, second, text string }

var flagPairs = []flagPair{
	{"include", "exclude", "copy only, or skip, what matches; repeatable"},
	{"gitignore", "git", "obey FROM's .gitignore files; copy what Git lists"},
	{"unpack", "strip", "read FROM as a zip or tar; drop N directories"},
	{"no-times", "no-perms", "copy no times; leave existing modes alone"},
	{"file-mode", "dir-mode", "permissions in octal, such as 644 and 755"},
	{"chmod", "chown", "modes such as u=rwX,go=rX; a USER[:GROUP]"},
	{"dry-run", "diff", "list the changes, and make none; show their text"},
	{"strict", "force", "refuse on any warning; allow a likely mistake"},
	{"debounce", "poll", "wait after a change; poll, for network mounts"},
	{"verbose", "quiet", "list the changes; print only warnings and errors"},
}

func printUsage(command *cobra.Command) error {
	out := command.OutOrStderr()
	fmt.Fprintf(out, "Usage: %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
	for _, group := range FlagGroups(command) {
		fmt.Fprintf(out, "\n%s:\n", group.Title)
		for _, flag := range group.Flags {
			label, text := helpLine(command.Flags(), flag)
			if label != "" {
				fmt.Fprintf(out, "  %-28s %s\n", label, text)
			}
		}
	}
	return nil
}

// helpLine returns no label for the second flag of a pair.
func helpLine(flags *pflag.FlagSet, flag *pflag.Flag) (label, text string) {
	index := slices.IndexFunc(flagPairs, func(pair flagPair) bool { return pair.first == flag.Name || pair.second == flag.Name })
	if index < 0 || flags.Lookup(flagPairs[index].second) == nil {
		return flagLabel(flag), flag.Usage
	}
	pair := flagPairs[index]
	if flag.Name == pair.second {
		return "", ""
	}
	second := flags.Lookup(pair.second)
	label = flagLabel(flag)
	if flag.Value.Type() == second.Value.Type() {
		label = strings.TrimSuffix(label, " "+flag.Value.Type())
	}
	return label + ", " + flagLabel(second), pair.text
}

func flagLabel(flag *pflag.Flag) string {
	placeholder, _ := pflag.UnquoteUsage(flag)
	label := strings.TrimSpace("--" + flag.Name + " " + placeholder)
	if flag.Shorthand != "" {
		return "-" + flag.Shorthand + ", " + label
	}
	return label
}
