package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/pkg/treesync"
)

// textPrinter writes for people.
type textPrinter struct {
	out                    *console
	task                   string
	quiet, check, watching bool
	// asking marks a plan that is shown for approval, which is no dry run.
	asking bool
	// brief lists no changes, and names the first few in the summary instead.
	brief bool

	// held is the lines for one path, kept back while the entries of a wholly
	// new or deleted directory are counted into them.
	held []changeLine
	// named and hasUnnamed are what a brief summary will say of the paths.
	named      phrases
	hasUnnamed bool
}

func (p *textPrinter) summary(result treesync.Result) {
	if p.quiet {
		return
	}
	p.release()
	line := p.prefix() + p.verdict(result) + p.counts(result) + p.takeNamed() + p.trashed(result)
	if p.watching {
		line = time.Now().Format(time.TimeOnly) + " " + line
	}
	fmt.Fprintln(p.out, printable(line))
	_ = p.out.flush() // Main reports the error.
}

func (p *textPrinter) verdict(result treesync.Result) string {
	switch {
	case p.check && result.Changed():
		return "drifted: "
	case result.DryRun && !p.check:
		return "dry run: "
	}
	return ""
}

func (p *textPrinter) counts(result treesync.Result) string {
	var parts phrases
	count := func(n int, what string) { parts.add(n > 0, fmt.Sprintf("%d %s", n, what)) }
	tense := func(done, planned string) string {
		if result.DryRun || p.asking {
			return planned
		}
		return done
	}
	count(result.Created, tense("created", "to create"))
	count(result.Updated, tense("updated", "to update"))
	if p.check && !result.Changed() && result.Errors == 0 {
		parts.add(true, "up to date")
		count(result.Metadata, "with only a time to set")
	} else {
		count(result.Metadata, tense("with mode or time set", "with mode or time to set"))
	}
	count(result.Deleted, tense("deleted", "to delete"))
	existed := result.Unchanged+result.Preserved > 0
	parts.add(parts == nil && result.Changed() && existed, tense("destination's mode or owner set", "destination's mode or owner to set"))
	parts.add(parts == nil && result.Changed(), tense("destination created", "destination to create"))
	parts.add(parts == nil && result.Errors == 0, "up to date")
	if !p.watching { // A quick pass sees only part of the tree.
		count(result.Unchanged, "unchanged")
		count(result.Preserved, "preserved")
	}
	parts.add(result.Bytes > 0, humanize.Bytes(uint64(result.Bytes))+tense(" written", " to write"))
	parts.add(result.Errors > 0, report.Count(result.Errors, "error", "errors"))
	parts.add(result.Errors > 0 && result.Deleted == 0, "nothing deleted")
	parts.add(result.Backup != "", "backup in "+result.Backup)
	return parts.String()
}

// trashed ends a summary, so that the command is easy to copy.
func (p *textPrinter) trashed(result treesync.Result) string {
	files := report.Count(result.Trashed, "file", "files") + " that treesync did not write"
	switch {
	case result.Trashed == 0:
		return ""
	case result.DryRun || p.asking:
		return "; " + files + " would go to the trash"
	}
	return "; " + files + " went to the trash: " + undoCommand(result.TrashedFrom)
}

func (p *textPrinter) trash(folders []treesync.TrashFolder) {
	if len(folders) == 0 {
		fmt.Fprintln(p.out, "the trash is empty")
	}
	for _, folder := range folders {
		fmt.Fprintf(p.out, "%s  %s, %s, from %s\n  in %s\n", folder.Time.Format(time.DateTime),
			report.Count(folder.Files, "file", "files"), humanize.Bytes(uint64(folder.Bytes)), printable(folder.Into), printable(folder.Path))
	}
}

func (p *textPrinter) explanation(e treesync.Explanation) {
	verdict := "would be " + string(e.Verdict)
	switch e.Verdict {
	case treesync.VerdictUnchanged:
		verdict = "would be left unchanged"
	case treesync.VerdictAbsent:
		verdict = "would not be copied"
	}
	fmt.Fprintln(p.out, printable(p.prefix()+e.Path+" "+verdict))
	if e.From != "" {
		fmt.Fprintln(p.out, "  it comes from", printable(e.From))
	}
	for _, reason := range e.Reasons {
		fmt.Fprintln(p.out, " ", printable(reason))
	}
}

func (p *textPrinter) list(listed []treesync.Task) {
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	for _, task := range listed {
		text := strings.Join(sourcePaths(task), ", ") + " -> " + task.Spec.Into
		if task.Spec.Into == "" {
			text = describe(task)
		}
		fmt.Fprintf(table, "%s\t%s\n", printable(task.Name), printable(text))
	}
	_ = table.Flush() // Main reports the error.
}

func (p *textPrinter) prefix() string {
	if p.task == "" {
		return ""
	}
	return p.task + ": "
}

// phrases is a list that is written with commas.
type phrases []string

func (p *phrases) add(when bool, phrase string) {
	if when {
		*p = append(*p, phrase)
	}
}

func (p *phrases) String() string { return strings.Join(*p, ", ") }
