package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/taskfile"
)

// parsedValue is a flag that is checked as it is read.
type parsedValue struct {
	placeholder string
	set         func(string) error
	// choices are offered by the shell's completion. Nil offers file names.
	choices []string
}

// noChoices makes the shell's completion offer nothing.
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

func choiceValue[T option.Choice[T]](target *T) parsedValue {
	return parsed(target, "HOW", option.Parse[T], option.Names[T]())
}

func modeValue(target *fs.FileMode, usual ...string) parsedValue {
	return parsed(target, "MODE", option.ParseMode, usual)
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

// countValue leaves its target nil unless the flag is given.
func countValue(target **int) parsedValue {
	return parsed(target, "N", func(text string) (*int, error) {
		count, err := parseCount(text)
		return &count, err
	}, noChoices)
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return 0, errors.New("give a whole number, 0 or more")
	}
	return count, nil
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

// This file turns mistakes on the command line into advice.

const (
	rsyncDefault = `is rsync's, and not needed: "treesync sync FROM INTO" always recurses, keeps modes, times and links, and deletes`
	rsyncDelete  = `is rsync's, and not needed: "treesync sync FROM INTO" deletes by default (--no-delete turns that off, and --preserve protects)`
)

func rsyncAdvice(flag string) string {
	switch flag {
	case "-a", "--archive", "-r", "--recursive", "-l", "--links", "-p", "--perms", "-t", "--times":
		return rsyncDefault
	case "--delete", "--delete-after", "--delete-excluded":
		return rsyncDelete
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
	var near []string
	command.Flags().VisitAll(func(f *pflag.Flag) {
		name := "--" + f.Name
		isMisspelt := levenshtein.ComputeDistance(strings.ToLower(flag), name) <= 2
		if isMisspelt || strings.HasPrefix(name, flag) {
			near = append(near, name)
		}
	})
	switch {
	case !command.HasParent():
		return `a command comes first, as in "treesync sync FROM INTO [flags]"`
	case command.Name() == "run" && taskfile.KeyFor(flag) != "":
		return fmt.Sprintf("a task says this in its file, with %q", taskfile.KeyFor(flag))
	case slices.Contains([]string{"-f", "--file", "--list", "--set"}, flag):
		return `it belongs to "treesync run"`
	case len(flag) == 2:
		return `put "--" before a path that starts with a dash, or ` + seeHelp(command)
	case near != nil:
		return fmt.Sprintf("did you mean %s?", taskfile.Nearest(flag, near))
	}
	return seeHelp(command)
}

func seeHelp(command *cobra.Command) string {
	return fmt.Sprintf("see %q", command.CommandPath()+" --help")
}
