package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/pkg/treesync"
)

// syncFlags is what the flags of the sync command alone have said.
type syncFlags struct {
	// spec lacks INTO and FROM. Its sources are those of --from.
	spec treesync.Spec
	// first holds the options that are for FROM alone.
	first     treesync.Source
	fileLists []string
}

func newSync(out *console) *cobra.Command {
	var flags syncFlags
	r := &runner{out: out}
	command := &cobra.Command{
		Use:   "sync FROM INTO",
		Short: "Make INTO hold exactly what FROM holds",
		Long: `Make the directory INTO hold exactly what FROM holds, and delete the rest.
Patterns are anchored: '*.log' is the top level only, '**/*.log' any depth.
An excluded file in INTO is deleted; --preserve and --keep-excluded protect.`,
		Example: `  treesync sync build public --dry-run
  treesync sync src out --exclude '**/*.log' --preserve uploads
  treesync sync app dist --from doc=README.md --watch`,
		Args:              checkPaths,
		ValidArgsFunction: completePaths,
		RunE: func(command *cobra.Command, args []string) error {
			spec, err := flags.toSpec(command, args[0], args[1])
			if err != nil {
				return err
			}
			return r.start(command.Context(), treesync.Group{Tasks: []treesync.Task{{Spec: spec}}}, nil, "")
		},
	}
	addFlagGroup(command, "What to copy", flags.declareCopying)
	addFlagGroup(command, "What to delete", flags.declareDeleting)
	addFlagGroup(command, "How to write", flags.declareWriting)
	r.declareFlags(command, flags.declareRunning)
	return command
}

func (f *syncFlags) declareCopying(set *pflag.FlagSet) {
	spec := &f.spec
	set.Var(repeated(&spec.From, "[SUBDIR=]PATH", parseFrom), "from", "a further source; repeatable")
	set.Var(patternsValue(&spec.Include), "include", "copy only what matches; repeatable")
	set.Var(patternsValue(&spec.Exclude), "exclude", "do not copy what matches; repeatable")
	set.BoolVar(&spec.Gitignore, "gitignore", false, "exclude what the source's .gitignore files do")
	set.BoolVar(&spec.Git, "git", false, "copy only what Git tracks or would add")
	set.Var(repeated(&spec.IgnoreFiles, "FILE", parseText), "ignore-file", "a .gitignore or .dockerignore file; repeatable")
	set.Var(repeated(&f.fileLists, "FILE", parseText), "files-from", "copy only these paths of FROM; - is stdin")
	set.BoolVar(&f.first.Unpack, "unpack", false, "read FROM as a zip or tar archive")
	set.Var(parsed(&f.first.Strip, "N", parseCount, noChoices), "strip", "drop N leading directories from FROM's paths")
	set.Var(choiceValue(&spec.DefaultExcludes), "default-excludes", "never copy or delete: vcs (default), gradle, none")
	set.BoolVar(&spec.IgnoreCase, "ignore-case", false, "patterns match letters of either case")
	set.BoolVar(&spec.NoEmptyDirs, "no-empty-dirs", false, "leave out directories that would be empty")
	set.Var(choiceValue(&spec.Symlinks), "symlinks", "links in a source: keep (default), follow, skip")
	set.Var(choiceValue(&spec.Duplicates), "duplicates", "a path given twice: fail (default), first, last")
}

func (f *syncFlags) declareDeleting(set *pflag.FlagSet) {
	spec := &f.spec
	set.Var(patternsValue(&spec.Preserve.Include), "preserve", "do not delete what matches; repeatable")
	set.Var(patternsValue(&spec.Preserve.Exclude), "preserve-exclude", "an exception to --preserve; repeatable")
	set.BoolVar(&spec.KeepExcluded, "keep-excluded", false, "do not delete what is excluded or ignored")
	set.BoolVar(&spec.NoDelete, "no-delete", false, "only create and update")
	set.Var(countValue(&spec.MaxDelete), "max-delete", "refuse to delete more than N entries")
	set.BoolVar(&spec.AllowEmpty, "allow-empty", false, "delete even if the sources select no file")
	set.BoolVar(&spec.DeleteFirst, "delete-first", false, "delete before copying, to make room")
	set.Var(textValue(&spec.BackupDir, "DIR"), "backup-dir", "save what is deleted or overwritten in DIR")
}

func (f *syncFlags) declareWriting(set *pflag.FlagSet) {
	spec := &f.spec
	set.Var(choiceValue(&spec.Compare), "compare", "auto (default), content, quick (size and time)")
	set.BoolVar(&spec.NoTimes, "no-times", false, "copy no times, and leave equal files untouched")
	set.BoolVar(&spec.NoPerms, "no-perms", false, "leave the modes of existing entries alone")
	set.Var(modeValue(&spec.FileMode, "644", "600", "755"), "file-mode", "permissions for files, such as 644")
	set.Var(modeValue(&spec.DirMode, "755", "700"), "dir-mode", "permissions for directories, such as 755")
	set.Var(chmodValue(&spec.Chmod), "chmod", "change modes as chmod does, such as u=rwX,go=rX")
	set.Var(parsed(&spec.Chown, "OWNER", parseText, noChoices), "chown", "give what is copied to USER, USER:GROUP or :GROUP")
	set.BoolVar(&spec.Fsync, "fsync", false, "flush every change, to survive a power cut")
}

func (f *syncFlags) declareRunning(set *pflag.FlagSet) {
	set.Var(textValue(&f.spec.Exec.Line, "COMMAND"), "exec", "run this in a shell after a sync with changes")
	set.BoolVar(&f.spec.Restart, "restart", false, "with --watch: COMMAND is a server to restart")
}

// toSpec completes the spec, which may mean reading standard input.
func (f *syncFlags) toSpec(command *cobra.Command, from, into string) (treesync.Spec, error) {
	if err := f.check(command.Flags()); err != nil {
		return treesync.Spec{}, err
	}
	first := f.first
	first.Path = from
	if f.fileLists != nil {
		files, err := readFileLists(command.Context(), f.fileLists)
		if err != nil {
			return treesync.Spec{}, err
		}
		first.Files = files
	}
	spec := f.spec
	spec.From = append([]treesync.Source{first}, spec.From...)
	spec.Into, spec.Terms = into, treesync.TermsFlags
	for _, list := range f.fileLists {
		if list != standardInput {
			spec.Protect = append(spec.Protect, list)
		}
	}
	return spec, nil
}

func (f *syncFlags) check(given *pflag.FlagSet) error {
	switch {
	case f.spec.Restart && f.spec.Exec.Line == "":
		return errors.New("--restart needs a command to restart; add --exec")
	case f.spec.Restart && !given.Changed("watch"):
		return errors.New("--restart says what to do when the sources change; add --watch")
	case given.Changed("interactive") && slices.Contains(f.fileLists, standardInput):
		return errors.New("--interactive and --files-from - both read standard input; put the list in a file")
	}
	return nil
}

func parseFrom(text string) (treesync.Source, error) {
	into, path, hasSubdir := strings.Cut(text, "=")
	if hasSubdir {
		return treesync.Source{Path: path, Into: into}, nil
	}
	return treesync.Source{Path: text}, nil
}

func checkPaths(_ *cobra.Command, args []string) error {
	switch {
	case len(args) < 2:
		return errors.New("sync needs two paths; use: treesync sync FROM INTO")
	case len(args) > 2:
		return fmt.Errorf("sync takes two paths, FROM and INTO, but got %d; quote patterns so that the shell leaves them, and add further sources with --from", len(args))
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
