package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/taskfile"
)

type parsedValue struct {
	placeholder string
	set         func(string) error
	// choices are offered by the shell's completion. Nil offers file names.
	choices []string
}

var noChoices = []string{}

func (v parsedValue) Set(text string) error { return v.set(text) }
func (v parsedValue) Type() string          { return v.placeholder }
func (parsedValue) String() string          { return "" }

func parsed[T any](target *T, placeholder string, parse func(string) (T, error), choices []string) parsedValue {
	return parsedValue{placeholder: placeholder, choices: choices, set: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

func choiceValue[T ~string](target *T, name option.Name) parsedValue {
	return parsed(target, "HOW", func(text string) (T, error) { return T(text), name.Check(text) }, name.Choices())
}

// choicesValue is a repeatable flag whose every value is one of an option's choices.
func choicesValue[T ~string](target *[]T, placeholder string, name option.Name) parsedValue {
	value := repeated(target, placeholder, func(text string) (T, error) { return T(text), name.Check(text) })
	value.choices = name.Choices()
	return value
}

// patternsValue never splits at commas, which belong to the pattern.
func patternsValue(target *[]string) parsedValue {
	return repeated(target, "GLOB", func(text string) (string, error) { return text, nil })
}

// repeated is a flag that adds to a list each time it is given.
func repeated[T any](target *[]T, placeholder string, parse func(string) (T, error)) parsedValue {
	return parsed(target, placeholder, func(text string) ([]T, error) {
		item, err := parse(text)
		return append(*target, item), err
	}, nil)
}

func textValue(target *string, placeholder string) parsedValue {
	return parsed(target, placeholder, parseText, nil)
}

// parseText refuses a blank, which is usually a shell variable that was not set.
func parseText(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it is blank; give a value, or drop the flag")
	}
	return text, nil
}

// chmodValue joins the modes of a flag that is given several times, as rsync does.
func chmodValue(target *string) parsedValue {
	return parsed(target, "MODE", func(text string) (string, error) {
		mode, err := parseText(text)
		if *target != "" {
			mode = *target + "," + mode
		}
		return mode, err
	}, []string{"u+w", "u=rwX,go=rX", "go-rwx"})
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return 0, errors.New("give a whole number, 0 or more")
	}
	return count, nil
}

func parseLimit(text string) (*int, error) {
	count, err := parseCount(text)
	return &count, err
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, errors.New("give a duration with its unit, such as 50ms or 2s")
	}
	return duration, nil
}

func rsyncAdvice(flag string) string {
	switch flag {
	case "-a", "--archive", "-r", "--recursive", "-l", "--links", "-p", "--perms", "-t", "--times":
		return `is rsync's, and not needed: "treesync sync FROM INTO" always recurses, keeps modes, times and links, and deletes`
	case "--delete", "--delete-after", "--delete-excluded":
		return `is rsync's, and not needed: "treesync sync FROM INTO" deletes by default (--no-delete turns that off, and --preserve protects)`
	case "--delete-before":
		return "is rsync's; use --delete-first"
	case "-c", "--checksum":
		return "is rsync's; use --compare content"
	case "-L", "--copy-links":
		return "is rsync's; use --symlinks follow"
	case "--exclude-from":
		return "is rsync's; use --ignore-file, which has .gitignore syntax, with --keep-excluded"
	case "-P", "--progress":
		return "is rsync's, and not needed: a terminal shows progress by itself"
	}
	return ""
}

func explainFlagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return badValue(invalid)
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return fmt.Errorf("%w; %s", err, seeHelp(command))
	}
	flag := "--" + unknown.GetSpecifiedName()
	if unknown.GetSpecifiedShortnames() != "" {
		flag = flag[1:]
	}
	advice := rsyncAdvice(flag)
	if advice != "" {
		return fmt.Errorf("%s %s", flag, advice)
	}
	return fmt.Errorf("unknown flag %s; %s", flag, unknownFlagAdvice(command, flag))
}

func badValue(invalid *pflag.InvalidValueError) error {
	flag := invalid.GetFlag()
	value := strconv.Quote(invalid.GetValue())
	cause := invalid.Unwrap().Error()
	if flag.Value.Type() == "bool" {
		cause = "it takes no value"
	}
	if strings.HasPrefix(cause, value) {
		return fmt.Errorf("bad --%s: %s", flag.Name, cause)
	}
	return fmt.Errorf("bad --%s %s: %s", flag.Name, value, cause)
}

func unknownFlagAdvice(command *cobra.Command, flag string) string {
	var names []string
	command.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	near := taskfile.Closest(flag, names)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, flag) }); i >= 0 {
		near = cmp.Or(near, names[i])
	}
	switch {
	case !command.HasParent():
		return `a command comes first, as in "treesync sync FROM INTO [flags]"`
	case command.Name() == "run" && option.KeyFor(flag) != "":
		return fmt.Sprintf("a task says this in its file, with %q", option.KeyFor(flag))
	case slices.Contains([]string{"-f", "--file", "--list", "--set"}, flag):
		return `it belongs to "treesync run"`
	case len(flag) == 2:
		return `put "--" before a path that starts with a dash, or ` + seeHelp(command)
	case near != "":
		return fmt.Sprintf("did you mean %s?", near)
	}
	return seeHelp(command)
}

func seeHelp(command *cobra.Command) string {
	return fmt.Sprintf("see %q", command.CommandPath()+" --help")
}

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
