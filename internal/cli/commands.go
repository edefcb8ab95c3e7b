package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/tasks"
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
	s := &session{out: out}
	command := &cobra.Command{
		Use:   "sync FROM INTO",
		Short: "Make INTO hold exactly what FROM holds",
		Long: `Make the directory INTO hold exactly what FROM holds, and delete the rest.
--exclude /build skips build at the top; --ignore build skips it at any depth.
An excluded file in INTO is deleted; --preserve and --keep-excluded protect.`,
		Example: `  treesync sync build public --dry-run
  treesync sync src out --ignore '*.log' --preserve /uploads
  treesync sync app dist --from doc=README.md --watch`,
		Args:              checkPaths,
		ValidArgsFunction: completePaths,
		RunE: func(command *cobra.Command, args []string) error {
			spec, err := flags.toSpec(command, args[0], args[1])
			if err != nil {
				return err
			}
			only := []treesync.Task{{Spec: spec}}
			if s.options.ModTime, err = buildDate(only); err != nil {
				return err
			}
			return s.start(command, treesync.Group{Tasks: only})
		},
	}
	addFlagGroup(command, "What to copy", flags.declareCopying)
	addFlagGroup(command, "What to delete", flags.declareDeleting)
	addFlagGroup(command, "How to write", flags.declareWriting)
	s.declareFlags(command)
	return command
}

func (f *syncFlags) declareCopying(set *pflag.FlagSet) {
	spec := &f.spec
	set.Var(repeated(&spec.From, "[SUBDIR=]PATH", parseFrom), "from", "a further source; repeatable")
	set.Var(patternsValue(&spec.Include), "include", "copy only what matches; repeatable")
	set.Var(patternsValue(&spec.Exclude), "exclude", "do not copy what matches; repeatable")
	set.BoolVar(&spec.Gitignore, "gitignore", false, "exclude what the source's .gitignore files do")
	set.BoolVar(&spec.Git, "git", false, "copy only what Git tracks or would add")
	set.Var(repeated(&spec.Ignore, "RULE", parseText), "ignore", "skip as a line of .gitignore would; repeatable")
	set.Var(repeated(&spec.IgnoreFiles, "FILE", parseText), "ignore-file", "a .gitignore or .dockerignore file; repeatable")
	set.Var(repeated(&f.fileLists, "FILE", parseText), "files-from", "copy only these paths of FROM; - is stdin")
	set.BoolVar(&f.first.Unpack, "unpack", false, "read FROM as a zip or tar archive")
	set.Var(parsed(&f.first.Strip, "N", parseCount, noChoices), "strip", "drop N leading directories from FROM's paths")
	set.Var(choiceValue(&spec.DefaultExcludes, option.DefaultExcludeList), "default-excludes", "never copy or delete: vcs (default), gradle, none")
	set.BoolVar(&spec.IgnoreCase, "ignore-case", false, "patterns match letters of either case")
	set.BoolVar(&spec.NoEmptyDirs, "no-empty-dirs", false, "leave out directories that would be empty")
	set.Var(choiceValue(&spec.Symlinks, option.SymlinkRule), "symlinks", "links in a source: keep (default), follow, skip")
	set.Var(choiceValue(&spec.Duplicates, option.DuplicateRule), "duplicates", "a path given twice: fail (default), first, last")
}

func (f *syncFlags) declareDeleting(set *pflag.FlagSet) {
	spec := &f.spec
	set.Var(patternsValue(&spec.Preserve.Include), "preserve", "do not delete what matches; repeatable")
	set.Var(patternsValue(&spec.Preserve.Exclude), "preserve-exclude", "an exception to --preserve; repeatable")
	set.BoolVar(&spec.KeepExcluded, "keep-excluded", false, "do not delete what is excluded or ignored")
	set.BoolVar(&spec.NoDelete, "no-delete", false, "only create and update")
	set.Var(parsed(&spec.MaxDelete, "N", parseLimit, noChoices), "max-delete", "refuse to delete more than N entries")
	set.BoolVar(&spec.AllowEmpty, "allow-empty", false, "delete even if the sources select no file")
	set.BoolVar(&spec.DeleteFirst, "delete-first", false, "delete before copying, to make room")
	set.Var(textValue(&spec.BackupDir, "DIR"), "backup-dir", "save what is deleted or overwritten in DIR")
}

func (f *syncFlags) declareWriting(set *pflag.FlagSet) {
	spec := &f.spec
	set.Var(choiceValue(&spec.Compare, option.CompareBy), "compare", "auto (default), content, quick (size and time)")
	set.BoolVar(&spec.NoTimes, "no-times", false, "copy no times, and leave equal files untouched")
	set.BoolVar(&spec.NoPerms, "no-perms", false, "leave the modes of existing entries alone")
	set.Var(parsed(&spec.FileMode, "MODE", option.ParseMode, []string{"644", "600", "755"}), "file-mode", "permissions for files, such as 644")
	set.Var(parsed(&spec.DirMode, "MODE", option.ParseMode, []string{"755", "700"}), "dir-mode", "permissions for directories, such as 755")
	set.Var(chmodValue(&spec.Chmod), "chmod", "change modes as chmod does, such as u=rwX,go=rX")
	set.Var(parsed(&spec.Chown, "OWNER", parseText, noChoices), "chown", "give what is copied to USER, USER:GROUP or :GROUP")
	set.BoolVar(&spec.Fsync, "fsync", false, "flush every change, to survive a power cut")
	set.BoolVar(&spec.AllOrNothing, "all-or-nothing", false, "change nothing until every copy is built")
	set.Var(packValue(&spec.Pack), "pack", "INTO is an archive: zip, tar, tar.gz or tar.zst")
	set.Lookup("pack").NoOptDefVal = string(treesync.PackAuto)
	set.Var(parsed(&spec.Prefix, "DIR", parseText, noChoices), "prefix", "put the archive's entries in this directory")
	set.Var(modTimeValue(spec), "mtime", "their date: a day, a time, @SECONDS or source")
	set.Var(textValue(&spec.Exec.Line, "COMMAND"), "exec", "run this in a shell, unless nothing is new to it")
	set.BoolVar(&spec.Restart, "restart", false, "with --watch: COMMAND is a server to restart")
	set.Var(parsed(&spec.StopSignal, "SIG", parseText, shell.SignalNames), "stop-signal", "stop that server with this, not TERM")
}

// toSpec completes the spec, which may mean reading standard input.
func (f *syncFlags) toSpec(command *cobra.Command, from, into string) (spec treesync.Spec, err error) {
	spec = f.spec
	switch given := command.Flags(); {
	case spec.Restart && spec.Exec.Line == "":
		err = errors.New("--restart needs a command to restart; add --exec")
	case spec.Restart && !given.Changed("watch"):
		err = errors.New("--restart says what to do when the sources change; add --watch")
	case given.Changed("interactive") && slices.Contains(f.fileLists, standardInput):
		err = errors.New("--interactive and --files-from - both read standard input; put the list in a file")
	case f.fileLists != nil:
		f.first.Files, err = readFileLists(command.Context(), f.fileLists)
	}
	f.first.Path = from
	spec.From = append([]treesync.Source{f.first}, spec.From...)
	spec.Into = into
	spec.Terms = treesync.TermsFlags
	spec.Protect = slices.DeleteFunc(f.fileLists, func(list string) bool { return list == standardInput })
	return spec, err
}

// parseFrom reads [SUBDIR=]PATH.
func parseFrom(text string) (treesync.Source, error) {
	into, path, hasSubdir := strings.Cut(text, "=")
	if hasSubdir {
		return treesync.Source{Path: path, Into: into}, nil
	}
	return treesync.Source{Path: text}, nil
}

func checkPaths(command *cobra.Command, args []string) error {
	switch {
	case len(args) < 2:
		return errors.New("sync needs two paths; use: treesync sync FROM INTO")
	case len(args) > 2 && command.Flags().Changed("pack") && slices.ContainsFunc(args, isFormat):
		return errors.New("--pack takes its format after an equals sign, as in --pack=zip")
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

// runFlags is what the flags of the run command alone have said.
type runFlags struct {
	path string
	vars map[string]string
	list bool
}

func newRun(out *console) *cobra.Command {
	flags := &runFlags{vars: map[string]string{}}
	s := &session{out: out}
	command := &cobra.Command{
		Use:   "run [TASK...]",
		Short: "Run tasks from treesync.yaml",
		Long: `Run the named tasks from treesync.yaml, or all of them, in order. The whole
file is checked first, and a failure stops the rest. A small file:

  tasks:
    dist:
      into: build/dist
      from: [static, {path: README.md, into: doc}]
      preserve: ['logs/**']`,
		Example: `  treesync run --list
  treesync run dist --dry-run
  treesync run -f deploy.yaml --watch`,
		RunE: func(command *cobra.Command, names []string) error {
			file, err := flags.load()
			if err != nil {
				return err
			}
			chosen, err := file.Tasks(names...)
			if flags.list {
				s.printerFor("").list(chosen)
				return err
			}
			// A wrong name leaves no tasks, and is refused when they are run.
			if s.options.ModTime, err = buildDate(chosen); err != nil {
				return err
			}
			s.options.Names = names
			s.taskFile = flags.path
			s.sharing = sharingTasks(chosen)
			return s.start(command, file)
		},
		ValidArgsFunction: flags.completeNames,
	}
	addFlagGroup(command, "Tasks", func(set *pflag.FlagSet) {
		set.VarP(textValue(&flags.path, "FILE"), "file", "f", "the task file (default treesync.yaml or .yml)")
		set.Var(parsedValue{placeholder: "NAME=VALUE", set: flags.setVariable, choices: noChoices}, "set", "give one of the file's vars a value; repeatable")
		set.BoolVar(&flags.list, "list", false, "list the tasks, and run none")
	})
	s.declareFlags(command)
	return command
}

// setVariable never splits at commas, which belong to the value.
func (f *runFlags) setVariable(text string) error {
	name, value, hasValue := strings.Cut(text, "=")
	if !hasValue || name == "" {
		return errors.New("give a name and a value, such as version=1.2")
	}
	f.vars[name] = value
	return nil
}

func (f *runFlags) load() (_ *tasks.File, err error) {
	f.path, err = taskfile.Find(f.path)
	if err != nil {
		return nil, err
	}
	file, err := tasks.Load(f.path, f.vars)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no task file %s; name one with -f, or use: treesync sync FROM INTO", report.Quote(f.path))
	}
	return file, err
}

func (f *runFlags) completeNames(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	path, _ := taskfile.Find(f.path) // Without one there are no names.
	var names []cobra.Completion
	all, err := taskfile.Load(path, f.vars)
	if err != nil { // Often for want of a --set that is still to be typed.
		names = slices.DeleteFunc(taskfile.Names(path), func(name string) bool { return slices.Contains(given, name) })
	}
	for _, task := range all {
		if !slices.Contains(given, task.Name) {
			names = append(names, cobra.CompletionWithDesc(task.Name, describe(task)))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// describe says in a few words what a task is for.
func describe(task treesync.Task) string {
	if task.Spec.Into == "" {
		return "runs " + strings.Join(task.DependsOn, ", ")
	}
	return "into " + task.Spec.Into
}
