package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/treesync"
)

func newSync(out *console) *cobra.Command {
	var spec treesync.Spec
	r := &runner{out: out}
	command := &cobra.Command{
		Use:   "sync FROM INTO",
		Short: "Make INTO hold exactly what FROM holds",
		Long: `Make the directory INTO hold exactly what FROM holds, and delete the rest.

Patterns are anchored: '*.log' is the top level only, '**/*.log' any depth.
An excluded file in INTO is deleted; only --preserve protects.`,
		Example: `  treesync sync build public --dry-run
  treesync sync src out --exclude '**/*.log' --preserve uploads
  treesync sync app dist --from doc=README.md --watch`,
		Args:              checkPaths,
		ValidArgsFunction: completePaths,
		RunE: func(command *cobra.Command, args []string) error {
			spec.From, spec.Into = append([]treesync.Source{{Path: args[0]}}, spec.From...), args[1]
			r.loneFile = guardLoneFile(&spec)
			return r.start(command.Context(), []taskfile.Task{{Spec: spec}})
		},
	}
	declareSpecFlags(command, &spec)
	r.declareFlags(command, func(set *pflag.FlagSet) {
		set.Var(textValue(&spec.Exec.Line, "COMMAND"), "exec", "run this in a shell after a sync with changes")
	})
	return command
}

func declareSpecFlags(command *cobra.Command, spec *treesync.Spec) {
	addFlagGroup(command, "What to copy", func(set *pflag.FlagSet) {
		addSource := func(text string) ([]treesync.Source, error) { return append(spec.From, parseFrom(text)), nil }
		set.Var(parsed(&spec.From, "[SUBDIR=]PATH", addSource, nil), "from", "a further source; repeatable")
		set.Var(patternsValue(&spec.Include), "include", "copy only what matches; repeatable")
		set.Var(patternsValue(&spec.Exclude), "exclude", "do not copy what matches; repeatable")
		set.BoolVar(&spec.Gitignore, "gitignore", false, "exclude what the source's .gitignore files do")
		set.Var(textValue(&spec.IgnoreFile, "FILE"), "ignore-file", "exclude by this file, in .gitignore syntax")
		set.Var(choiceValue(&spec.DefaultExcludes), "default-excludes", "never copy or delete: vcs (default), gradle, none")
		set.BoolVar(&spec.IgnoreCase, "ignore-case", false, "patterns match letters of either case")
		set.BoolVar(&spec.NoEmptyDirs, "no-empty-dirs", false, "leave out directories that would be empty")
		set.Var(choiceValue(&spec.Symlinks), "symlinks", "links in a source: keep (default), follow, skip")
		set.Var(choiceValue(&spec.Duplicates), "duplicates", "a path given twice: fail (default), first, last")
	})
	addFlagGroup(command, "What to delete", func(set *pflag.FlagSet) {
		set.Var(patternsValue(&spec.Preserve.Include), "preserve", "do not delete what matches; repeatable")
		set.Var(patternsValue(&spec.Preserve.Exclude), "preserve-exclude", "an exception to --preserve; repeatable")
		set.BoolVar(&spec.NoDelete, "no-delete", false, "only create and update")
		set.Var(countValue(&spec.MaxDelete), "max-delete", "refuse to delete more than N entries")
		set.BoolVar(&spec.AllowEmpty, "allow-empty", false, "delete even if the sources select no file")
		set.BoolVar(&spec.DeleteFirst, "delete-first", false, "delete before copying, to make room")
		set.Var(textValue(&spec.BackupDir, "DIR"), "backup-dir", "save what is deleted or overwritten in DIR")
	})
	addFlagGroup(command, "How to write", func(set *pflag.FlagSet) {
		set.Var(choiceValue(&spec.Compare), "compare", "auto (default), or content to always read bytes")
		set.BoolVar(&spec.NoTimes, "no-times", false, "copy no times, and leave equal files untouched")
		set.Var(modeValue(&spec.FileMode, "644", "600", "755"), "file-mode", "permissions for files, such as 644")
		set.Var(modeValue(&spec.DirMode, "755", "700"), "dir-mode", "permissions for directories, such as 755")
		set.BoolVar(&spec.Fsync, "fsync", false, "flush every change, to survive a power cut")
	})
}

func parseFrom(text string) treesync.Source {
	if into, path, found := strings.Cut(text, "="); found {
		return treesync.Source{Path: path, Into: into}
	}
	return treesync.Source{Path: text}
}

// remotePath matches user@host:dir, host:/dir and URLs, but no drive letter.
var remotePath = regexp.MustCompile(`^([\w.-]+@[\w.-]+:|[\w.-]{2,}:[/~])`)

func checkPaths(_ *cobra.Command, args []string) error {
	switch {
	case len(args) < 2:
		return errors.New("sync needs two paths; use: treesync sync FROM INTO")
	case len(args) > 2:
		return fmt.Errorf("sync takes two paths, FROM and INTO, but got %d; quote patterns so that the shell leaves them, and add further sources with --from", len(args))
	case remotePath.MatchString(args[1]):
		return fmt.Errorf("%q looks remote, and treesync is local only; for a directory of that name, put ./ in front", args[1])
	}
	return nil
}

func completePaths(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	switch len(given) {
	case 0:
		return nil, cobra.ShellCompDirectiveDefault
	case 1:
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// guardLoneFile keeps "sync notes.txt Documents", typed out of cp habit, from
// emptying Documents. It returns the file, if the guard applies.
func guardLoneFile(spec *treesync.Spec) string {
	if len(spec.From) > 1 || spec.MaxDelete != nil {
		return ""
	}
	path := spec.From[0].Path
	if info, err := os.Stat(strings.TrimRight(path, "/")); err != nil || info.IsDir() {
		return ""
	}
	spec.MaxDelete = new(0)
	return path
}

func explainLoneFile(file string, err error) error {
	refusal, ok := errors.AsType[*treesync.RefusalError](err)
	if !ok || file == "" || !errors.Is(err, treesync.ErrTooManyDeletions) {
		return err
	}
	return fmt.Errorf("the source %q is one file, so all else in %q would be deleted; to add the file, use --no-delete; or, %s",
		file, refusal.Path, refusal.Advice)
}
