package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/taskfile"
)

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
		return "is rsync's; use --ignore-file, which has .gitignore syntax"
	case "-P", "--progress":
		return "is rsync's, and not needed: a terminal shows progress by itself"
	}
	return ""
}

// taskKeys pairs each flag of sync with how a task file says the same. A flag
// stands before any that it starts with.
var taskKeys = []string{
	"--from", "from", "--include", "include", "--exclude", "exclude",
	"--preserve-exclude", "preserve: {exclude: [...]}", "--preserve", "preserve",
	"--default-excludes", "defaultExcludes:", "--symlinks", "symlinks:", "--duplicates", "duplicates:", "--compare", "compare:",
	"--no-delete", "delete: false", "--delete-first", "deleteFirst: true", "--allow-empty", "allowEmpty: true",
	"--max-delete", "maxDelete:", "--no-times", "times: false", "--fsync", "fsync: true",
	"--no-empty-dirs", "includeEmptyDirs: false", "--ignore-case", "caseSensitive: false",
	"--file-mode", "filePermissions:", "--dir-mode", "dirPermissions:",
	"--gitignore", "gitignore: true", "--ignore-file", "ignoreFile:", "--backup-dir", "backupDir:", "--exec", "exec:",
}

// inTaskTerms rewrites advice that names flags for someone who has a task file.
func inTaskTerms(text string) string {
	var pairs []string
	for i, word := range taskKeys {
		if i%2 == 1 { // The space keeps it out of file names.
			pairs = append(pairs, " "+taskKeys[i-1], " "+word)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func explainFlagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("bad --%s %q: %w", invalid.GetFlag().Name, invalid.GetValue(), errors.Unwrap(invalid))
	}
	help := fmt.Sprintf("see %q", command.CommandPath()+" --help")
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return fmt.Errorf("%w; %s", err, help)
	}
	flag := "--" + unknown.GetSpecifiedName()
	if unknown.GetSpecifiedShortnames() != "" {
		flag = flag[1:]
	}
	if advice := rsyncAdvice(flag); advice != "" {
		return fmt.Errorf("%s %s", flag, advice)
	}
	var known []string
	command.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	switch at := slices.Index(taskKeys, flag); {
	case !command.HasParent():
		help = "a command comes first, as in: treesync sync FROM INTO " + flag
	case at >= 0:
		help = fmt.Sprintf("a task says this in its file, with %q", taskKeys[at+1])
	case len(flag) == 2:
		help = `put "--" before a path that starts with a dash, or ` + help
	default:
		if near := taskfile.Nearest(flag, known); near != "" {
			help = fmt.Sprintf("did you mean %s? Or %s", near, help)
		}
	}
	return fmt.Errorf("unknown flag %s; %s", flag, help)
}
