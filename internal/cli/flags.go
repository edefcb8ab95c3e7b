package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/option"
)

// FlagGroup is flags that the help and the manual show under one title.
type FlagGroup struct {
	Title string
	Flags []*pflag.Flag
}

// groupKey is the annotation that holds the title of a flag's group.
const groupKey = "group"

func addFlagGroup(command *cobra.Command, title string, declare func(*pflag.FlagSet)) {
	set := pflag.NewFlagSet(title, pflag.ContinueOnError)
	set.SortFlags, command.Flags().SortFlags = false, false
	declare(set)
	set.VisitAll(func(flag *pflag.Flag) {
		flag.Annotations = map[string][]string{groupKey: {title}}
		command.Flags().AddFlag(flag)
		if value, ok := flag.Value.(parsedValue); ok && value.choices != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(value.choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	command.SetUsageFunc(groupedUsage)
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

// groupedUsage lines the groups' descriptions up in one column.
func groupedUsage(command *cobra.Command) error {
	out := command.OutOrStderr()
	fmt.Fprintf(out, "Usage:\n  %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
	for _, group := range FlagGroups(command) {
		fmt.Fprintf(out, "\n%s:\n", group.Title)
		for _, flag := range group.Flags {
			placeholder, text := pflag.UnquoteUsage(flag)
			short := "   "
			if flag.Shorthand != "" {
				short = "-" + flag.Shorthand + ","
			}
			fmt.Fprintf(out, "  %s %-24s %s\n", short, "--"+flag.Name+" "+placeholder, text)
		}
	}
	return nil
}

// parsedValue is a flag that is checked as it is read.
type parsedValue struct {
	placeholder string
	set         func(string) error
	// choices are offered by the shell's completion. Nil offers file names.
	choices []string
}

func (v parsedValue) Set(text string) error { return v.set(text) }
func (v parsedValue) Type() string          { return v.placeholder }
func (parsedValue) String() string          { return "" }

func parsed[T any](target *T, placeholder string, parse func(string) (T, error), choices []string) parsedValue {
	return parsedValue{placeholder: placeholder, choices: choices, set: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

func choiceValue[T option.Choice[T]](target *T) parsedValue {
	return parsed(target, "HOW", option.Parse[T], option.Names[T]())
}

func modeValue(target *fs.FileMode, usual ...string) parsedValue {
	return parsed(target, "MODE", option.ParseMode, usual)
}

// patternsValue never splits at commas, which belong to the pattern.
func patternsValue(target *[]string) parsedValue {
	return parsed(target, "GLOB", func(text string) ([]string, error) { return append(*target, text), nil }, nil)
}

// textValue refuses a blank, which is usually a shell variable that was not set.
func textValue(target *string, placeholder string) parsedValue {
	return parsed(target, placeholder, func(text string) (string, error) {
		if strings.TrimSpace(text) == "" {
			return "", errors.New("it is blank; give a value, or drop the flag")
		}
		return text, nil
	}, nil)
}

func countValue(target **int) parsedValue {
	return parsed(target, "N", func(text string) (*int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 {
			return nil, errors.New("give a whole number, 0 or more")
		}
		return &n, nil
	}, []string{})
}

func durationValue(target **time.Duration, usual ...string) parsedValue {
	return parsed(target, "TIME", func(text string) (*time.Duration, error) {
		duration, err := time.ParseDuration(text)
		if err != nil || duration < 0 {
			return nil, errors.New("give a duration with its unit, such as 50ms or 2s")
		}
		return &duration, nil
	}, usual)
}
