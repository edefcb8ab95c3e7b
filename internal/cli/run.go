package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
)

// runFlags is what the flags of the run command alone have said.
type runFlags struct {
	path string
	vars map[string]string
	list bool
}

func newRun(out *console) *cobra.Command {
	flags := &runFlags{vars: map[string]string{}}
	r := &runner{out: out}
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
			if !flags.list {
				return r.start(command.Context(), file, names, flags.path)
			}
			listed, err := file.Tasks(names...)
			if err != nil {
				return err
			}
			r.printerFor("").list(listed)
			return nil
		},
		ValidArgsFunction: flags.completeNames,
	}
	addFlagGroup(command, "Tasks", func(set *pflag.FlagSet) {
		set.VarP(textValue(&flags.path, "FILE"), "file", "f", "the task file (default treesync.yaml or .yml)")
		set.Var(parsedValue{placeholder: "NAME=VALUE", set: flags.setVariable, choices: noChoices}, "set", "give one of the file's vars a value; repeatable")
		set.BoolVar(&flags.list, "list", false, "list the tasks, and run none")
	})
	r.declareFlags(command, func(*pflag.FlagSet) {})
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

func (f *runFlags) findFile() (err error) {
	if f.path == "" {
		f.path, err = taskfile.Find()
	}
	return err
}

func (f *runFlags) load() (*tasks.File, error) {
	if err := f.findFile(); err != nil {
		return nil, err
	}
	file, err := tasks.Load(f.path, f.vars)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no task file %s; name one with -f, or use: treesync sync FROM INTO", report.Quote(f.path))
	}
	return file, err
}

func (f *runFlags) completeNames(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	_ = f.findFile() // Without one there are no names.
	all, err := taskfile.Load(f.path, f.vars)
	if err != nil { // Often for want of a --set that is still to be typed.
		names = slices.DeleteFunc(taskfile.Names(f.path), func(name string) bool { return slices.Contains(given, name) })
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
