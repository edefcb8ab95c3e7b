package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/taskfile"
)

// This file turns a mistake on the command line into advice.

// rsyncAdvice continues a sentence that starts with one of rsync's flags. It is "" for any other flag.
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

// explainFlagError replaces an error of the flag parser.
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
