package cli

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/pkg/treesync"
)

func newUndo(out *console) *cobra.Command {
	r := &runner{out: out}
	command := &cobra.Command{
		Use:   "undo [INTO]",
		Short: "Get back what a run deleted or overwrote",
		Long: `Take back the latest run that saved something from INTO in the trash: put that
back, and remove what the run created, unless it has changed. Whatever is in
the way is saved in turn. Without INTO, list the trash.

The trash holds only files that treesync did not write, for 14 days.`,
		Example: `  treesync undo
  treesync undo public --dry-run`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				r.printerFor("").trash(treesync.ListTrash(trashDir()))
				return nil
			}
			return r.undo(command.Context(), args[0])
		},
	}
	addFlagGroup(command, "Looking before you leap", func(set *pflag.FlagSet) {
		set.BoolVarP(&r.dryRun, "dry-run", "n", false, "list the changes, and make none")
		set.BoolVar(&r.noTrash, "no-trash", false, "do not save what is in the way")
	})
	r.declareOutputFlags(command)
	return command
}

func (r *runner) undo(ctx context.Context, into string) error {
	s, err := r.newSession(ctx, "")
	if err != nil {
		return err
	}
	options := s.options()
	spec := treesync.Spec{Into: into, TrashDir: options.TrashDir, NoTrash: r.noTrash, DryRun: r.dryRun, Terms: treesync.TermsFlags}
	spec.OnWarning = func(warning treesync.Warning) { s.warned("", warning) }
	if options.OnChange != nil {
		spec.OnChange = func(change treesync.Change) { s.changed("", change) }
	}
	result, err := treesync.UndoSpec(ctx, spec)
	s.synced("", result, err)
	return err
}

// plainWord matches a path that no shell would read anything into.
var plainWord = regexp.MustCompile(`^[\w./:+-]+$`)

// undoCommand returns the line that takes back a run into a destination.
func undoCommand(into string) string {
	if strings.HasPrefix(into, "-") {
		into = "." + string(filepath.Separator) + into
	}
	if !plainWord.MatchString(into) {
		into = treesync.TermsFlags.Literal(into)
	}
	return "treesync undo " + into
}
