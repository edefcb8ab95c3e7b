package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
)

// printer writes the results of one task to standard output.
type printer interface {
	change(treesync.Change)
	summary(treesync.Result)
	explanation(treesync.Explanation)
	list([]tasks.Task)
}

// textPrinter writes for people.
type textPrinter struct {
	out                   *console
	task                  string
	quiet, check, stamped bool
	// asking marks a plan that is shown for approval, which is no dry run.
	asking bool
	// held is the lines for one path, kept back while the entries of a wholly
	// new or deleted directory are counted into them.
	held []line
	// hidden counts the files that differ only in time, which --check calls unchanged.
	hidden int
}

type line struct {
	treesync.Change
	files, dirs int
}

func (p *textPrinter) change(change treesync.Change) {
	if p.check && change.TimeOnly {
		p.hidden++
		return
	}
	for i := range p.held {
		if dir := &p.held[i]; dir.absorbs(change) {
			if change.Type == treesync.TypeDir {
				dir.dirs++
			} else {
				dir.files++
			}
			return
		}
	}
	if len(p.held) > 0 && p.held[0].Path != change.Path {
		p.release()
	}
	p.held = append(p.held, line{Change: change})
}

func (l *line) absorbs(change treesync.Change) bool {
	isWhole := l.Type == treesync.TypeDir && (l.Op == treesync.OpCreate || l.Op == treesync.OpDelete)
	return isWhole && change.Op == l.Op && strings.HasPrefix(change.Path, l.Path+"/")
}

var marks = map[treesync.Op]struct{ sign, colour string }{
	treesync.OpCreate:   {"+", "32"},
	treesync.OpUpdate:   {"~", "33"},
	treesync.OpMetadata: {"*", "36"},
	treesync.OpDelete:   {"-", "31"},
}

func (p *textPrinter) release() {
	for _, l := range p.held {
		text := marks[l.Op].sign + " " + printable(l.Path)
		if l.Type == treesync.TypeDir {
			text += "/"
		}
		if p.out.showsColour {
			text = "\x1b[" + marks[l.Op].colour + "m" + text + "\x1b[0m"
		}
		var inside phrases
		inside.add(l.files > 0, report.Count(l.files, "file", "files"))
		inside.add(l.dirs > 0, report.Count(l.dirs, "directory", "directories"))
		if inside != nil {
			text += " (" + inside.String() + ")"
		}
		fmt.Fprintln(p.out, text)
	}
	p.held = p.held[:0]
}

func (p *textPrinter) summary(result treesync.Result) {
	if p.quiet {
		return
	}
	p.release()
	var heading string
	if p.stamped {
		heading = time.Now().Format(time.TimeOnly) + " "
	}
	fmt.Fprintln(p.out, printable(heading+p.prefix()+p.describe(result)))
	_ = p.out.flush() // Main reports the error.
}

func (p *textPrinter) describe(result treesync.Result) string {
	var parts phrases
	count := func(n int, what string) { parts.add(n > 0, fmt.Sprintf("%d %s", n, what)) }
	tense := func(done, planned string) string {
		if result.DryRun {
			return planned
		}
		return done
	}
	count(result.Created, tense("created", "to create"))
	count(result.Updated, tense("updated", "to update"))
	count(result.Metadata-p.hidden, tense("with mode or time set", "with mode or time to set"))
	count(result.Deleted, tense("deleted", "to delete"))
	parts.add(parts == nil && result.Changed(), tense("destination created", "destination to create"))
	parts.add(parts == nil && result.Errors == 0, "up to date")
	if !p.stamped {
		count(result.Unchanged+p.hidden, "unchanged")
		count(result.Preserved, "preserved")
	}
	parts.add(result.Bytes > 0, humanize.Bytes(uint64(result.Bytes))+tense(" written", " to write"))
	parts.add(result.Errors > 0, report.Count(result.Errors, "error", "errors"))
	parts.add(result.Errors > 0 && result.Deleted == 0, "nothing deleted")
	parts.add(result.Backup != "", "backup in "+result.Backup)
	switch {
	case p.check && result.Changed():
		return "drifted: " + parts.String()
	case result.DryRun && !p.check && !p.asking:
		return "dry run: " + parts.String()
	}
	return parts.String()
}

func (p *textPrinter) explanation(e treesync.Explanation) {
	verdict := map[treesync.Verdict]string{
		treesync.VerdictUnchanged: "would be left unchanged",
		treesync.VerdictAbsent:    "would not be copied",
	}[e.Verdict]
	if verdict == "" {
		verdict = "would be " + string(e.Verdict)
	}
	fmt.Fprintln(p.out, printable(p.prefix()+e.Path+" "+verdict))
	if e.From != "" {
		fmt.Fprintln(p.out, "  it comes from", printable(e.From))
	}
	for _, reason := range e.Reasons {
		fmt.Fprintln(p.out, " ", printable(reason))
	}
}

func (p *textPrinter) list(listed []tasks.Task) {
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	for _, task := range listed {
		fmt.Fprintf(table, "%s\t%s\n", printable(task.Name), printable(strings.Join(sourcePaths(task), ", ")+" -> "+task.Spec.Into))
	}
	_ = table.Flush() // Main reports the error.
}

func sourcePaths(task tasks.Task) []string {
	var paths []string
	for _, from := range task.Spec.From {
		paths = append(paths, from.Path)
	}
	return paths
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
