package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/pkg/treesync"
)

// This file has the commands undo and trash, and what the other commands say of the trash.

func newUndo(out *console) *cobra.Command {
	s := &session{out: out}
	var runID string
	command := &cobra.Command{
		Use:   "undo [INTO]",
		Short: "Take back the last run",
		Long: `Take back the latest sync into INTO that has not been taken back, so a second
undo goes further back. It puts back what the sync deleted or overwrote, and
removes what it created, unless that has changed since. All that it removes is
saved in turn. Without INTO or --run, list the runs.`,
		Example: `  treesync undo public --dry-run
  treesync undo public
  treesync undo --run 7-3fa9c1`,
		Args:              atMostOneDestination,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(command *cobra.Command, args []string) error {
			if err := s.begin(command); err != nil {
				return err
			}
			if len(args) == 0 && runID == "" {
				s.printerFor("").trash(treesync.ListTrash(s.options.TrashDir))
				return nil
			}
			return s.undo(strings.Join(args, ""), runID)
		},
	}
	addFlagGroup(command, "What to take back", func(set *pflag.FlagSet) {
		set.Var(parsed(&runID, "ID", parseText, noChoices), "run", "take back this run, which may be an undo")
		set.BoolVarP(&s.options.DryRun, "dry-run", "n", false, "list the changes, and make none")
		set.BoolVar(&s.options.NoTrash, "no-trash", false, "do not save what it removes")
		set.Var(choicesValue(&s.options.Allow, "NAME", option.Allow), "allow", "unmounted: go ahead on a bare mount point")
	})
	addFlagGroup(command, "Output", s.declareOutputFlags)
	return command
}

// atMostOneDestination refuses a blank, which is usually a shell variable that was not set, and would stand for all.
func atMostOneDestination(command *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("%s takes one destination, but got %d", command.Name(), len(args))
	}
	if len(args) == 1 && strings.TrimSpace(args[0]) == "" {
		return errors.New("the destination is blank; name a directory")
	}
	return nil
}

func (s *session) undo(into, runID string) error {
	options := s.options
	spec := treesync.Spec{
		Into: into, CacheDir: options.CacheDir, TrashDir: options.TrashDir,
		NoTrash: options.NoTrash, DryRun: options.DryRun, Allow: options.Allow, Terms: treesync.TermsFlags,
	}
	spec.OnWarning = func(warning treesync.Warning) { s.warned("", warning) }
	if options.OnChange != nil {
		spec.OnChange = func(change treesync.Change) { s.changed("", change) }
	}
	if options.OnProgress != nil {
		spec.OnProgress = func(progress treesync.Progress) { options.OnProgress("", progress) }
	}
	result, err := treesync.UndoRun(s.ctx, spec, runID)
	s.synced("", result, err)
	return err
}

func newTrash(out *console) *cobra.Command {
	s := &session{out: out}
	var empties bool
	command := &cobra.Command{
		Use:   "trash [INTO]",
		Short: "List the runs that can be taken back, or remove them",
		Long: `List the runs into INTO, or into any destination, the latest first. Files that
treesync did not write stay for 14 days. Its own earlier copies stay for at most
that long, and only for a destination's latest 20 syncs.`,
		Example: `  treesync trash
  treesync trash public --empty`,
		Args:              atMostOneDestination,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, into []string) error {
			_, trashDir := treesync.UserDirs()
			if !empties {
				s.printerFor("").trash(treesync.ListTrash(trashDir, into...))
				return nil
			}
			removed, err := treesync.EmptyTrash(trashDir, into...)
			s.printerFor("").emptied(removed)
			return err
		},
	}
	addFlagGroup(command, "The trash", func(set *pflag.FlagSet) {
		set.BoolVar(&empties, "empty", false, "remove the runs and their files for good")
	})
	addFlagGroup(command, "Output", s.declareOutputFlags)
	return command
}

// sharingTasks returns the names of the tasks whose destination a later one has too.
func sharingTasks(tasks []treesync.Task) map[string]bool {
	sharing, latest := map[string]bool{}, map[string]string{}
	for _, task := range tasks {
		into := filepath.Clean(task.Spec.Into)
		if earlier, isTaken := latest[into]; isTaken {
			sharing[earlier] = true
		}
		latest[into] = task.Name
	}
	return sharing
}

// trashed ends a summary, so that the command is easy to copy.
func (p *textPrinter) trashed(result treesync.Result) string {
	if result.Trashed == 0 {
		return ""
	}
	files := report.Count(result.Trashed, "file", "files")
	if result.KnownForeign {
		files += " that treesync did not write"
	}
	if result.DryRun || p.asking {
		return "; " + files + " would go to the trash"
	}
	command := undoCommand(result.TrashedFrom)
	if p.watching || p.sharesDest || result.Undone != nil { // A plain undo would take back another run.
		command += " --run " + result.Run
	}
	return "; " + files + " went to the trash: " + command
}

// plainWord matches a path that no shell would read anything into.
var plainWord = regexp.MustCompile(`^[\w./:+-]+$`)

// undoCommand returns the line that takes back a run into a destination.
func undoCommand(into string) string {
	if strings.HasPrefix(into, "-") {
		into = "." + string(filepath.Separator) + into
	}
	if !plainWord.MatchString(into) {
		into = option.TermsFlags.Literal(into)
	}
	return "treesync undo " + into
}

// undone says which run an undo is about.
func (p *textPrinter) undone(result treesync.Result) {
	if result.Undone != nil {
		fmt.Fprintln(p.out, printable("taking back "+describeRun(*result.Undone)))
	}
}

func describeRun(run treesync.TrashFolder) string {
	text := "the sync of " + run.Time.Format(time.DateTime)
	switch {
	case run.Undoes != "":
		return "the undo of " + run.Time.Format(time.DateTime) + ", which took back " + run.Undoes
	case run.From != "":
		text += ", from " + run.From
	}
	return text
}

func (p *textPrinter) trash(runs []treesync.TrashFolder) {
	if len(runs) == 0 {
		fmt.Fprintln(p.out, "the trash holds no run")
	}
	for _, run := range runs {
		fmt.Fprintln(p.out, printable(run.ID+"  "+run.Into+": "+describeRun(run)))
		if run.Files > 0 {
			fmt.Fprintf(p.out, "  %s, %s, in %s\n", report.Count(run.Files, "file", "files"), humanize.Bytes(uint64(run.Bytes)), printable(run.Path))
		}
	}
}

func (p *textPrinter) emptied(runs []treesync.TrashFolder) {
	if p.quiet {
		return
	}
	var files int
	var bytes int64
	for _, run := range runs {
		files += run.Files
		bytes += run.Bytes
	}
	fmt.Fprintf(p.out, "removed %s, with %s, %s\n", report.Count(len(runs), "run", "runs"), report.Count(files, "file", "files"), humanize.Bytes(uint64(bytes)))
}

func (p jsonPrinter) trash(runs []treesync.TrashFolder)   { p.runs("trash", runs) }
func (p jsonPrinter) emptied(runs []treesync.TrashFolder) { p.runs("emptied", runs) }

func (p jsonPrinter) runs(op string, runs []treesync.TrashFolder) {
	for _, run := range runs {
		p.write(struct {
			jsonHead
			jsonPath
			Run     string    `json:"run"`
			Undoes  string    `json:"undoes,omitempty"`
			Into    string    `json:"into"`
			From    string    `json:"from,omitempty"`
			Time    time.Time `json:"time"`
			Files   int       `json:"files"`
			Trashed int       `json:"trashed"`
			Bytes   int64     `json:"bytes"`
		}{jsonHead{Op: op}, newJSONPath(run.Path), run.ID, run.Undoes, run.Into, run.From, run.Time, run.Files, run.Trashed, run.Bytes})
	}
}
