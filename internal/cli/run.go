package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/taskfile"
)

func newRun(out *console) *cobra.Command {
	file := &taskSource{path: taskfile.DefaultName}
	r := &runner{out: out, file: file}
	var list bool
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
		RunE: func(command *cobra.Command, args []string) error {
			file.names = args
			tasks, all, err := file.load()
			if r.all = all; err != nil {
				return err
			}
			if list {
				r.printerFor("").list(tasks)
				return nil
			}
			return r.start(command.Context(), tasks)
		},
		ValidArgsFunction: file.completeNames,
	}
	addFlagGroup(command, "Tasks", func(set *pflag.FlagSet) {
		set.VarP(textValue(&file.path, "FILE"), "file", "f", "the task file (default treesync.yaml)")
		set.BoolVar(&list, "list", false, "list the tasks, and run none")
	})
	r.declareFlags(command, func(*pflag.FlagSet) {})
	return command
}

// taskSource is a task file, and the tasks that are wanted from it.
type taskSource struct {
	path  string
	names []string
	// loaded is the version of the file that was last read.
	loaded fileVersion
}

func (t *taskSource) load() (wanted, all []taskfile.Task, err error) {
	t.loaded = versionOf(t.path)
	all, err = taskfile.Load(t.path, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("there is no task file %q; name one with -f, or use: treesync sync FROM INTO", t.path)
	}
	if err != nil {
		return nil, nil, err
	}
	// One task must not sweep away the backups or the ignore file of another.
	var inUse []string
	for _, task := range all {
		inUse = append(append(inUse, task.Spec.BackupDir), task.Spec.IgnoreFiles...)
	}
	for i := range all {
		all[i].Spec.Protect = append(all[i].Spec.Protect, inUse...)
	}
	wanted, err = taskfile.Select(all, t.names)
	return wanted, all, err
}

func (t *taskSource) completeNames(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	tasks, _ := taskfile.Load(t.path, nil) // A bad file offers no names.
	var names []cobra.Completion
	for _, task := range tasks {
		if !slices.Contains(given, task.Name) {
			names = append(names, cobra.CompletionWithDesc(task.Name, "into "+task.Spec.Into))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
