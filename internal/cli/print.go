package cli

import (
	"fmt"
	"io/fs"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/pkg/treesync"
)

// printer writes the results of one task to standard output.
type printer interface {
	change(treesync.Change)
	summary(treesync.Result)
	trash([]treesync.TrashFolder)
	emptied([]treesync.TrashFolder)
	explanation(treesync.Explanation)
	list([]treesync.Task)
}

func sourcePaths(task treesync.Task) []string {
	paths := []string{}
	for _, from := range task.Spec.From {
		paths = append(paths, from.Path)
	}
	return paths
}

// octal spells a mode as chmod takes it.
func octal(mode fs.FileMode) string {
	if mode&fs.ModeSticky != 0 {
		return fmt.Sprintf("1%03o", uint32(mode.Perm()))
	}
	return fmt.Sprintf("%03o", uint32(mode.Perm()))
}

// textPrinter writes for people.
type textPrinter struct {
	out                    *console
	task                   string
	quiet, check, watching bool
	// asking marks a plan that is shown for approval, which is no dry run.
	asking bool
	// sharesDest says that a later task has the same destination.
	sharesDest bool
	// brief lists no changes, and names the first few in the summary instead.
	brief bool

	// held is the lines for one path, kept back while the entries of a wholly
	// new or deleted directory are counted into them.
	held []changeLine
	// named is what a brief summary will say of the paths.
	named phrases
}

func (p *textPrinter) summary(result treesync.Result) {
	if p.quiet {
		return
	}
	p.release()
	p.undone(result)
	line := prefix(p.task)
	if p.check && result.Changed() {
		line += "drifted: "
	} else if result.DryRun && !p.check {
		line += "dry run: "
	}
	line += p.counts(result) + p.takeNamed() + p.trashed(result)
	if p.watching {
		line = time.Now().Format(time.TimeOnly) + " " + line
	}
	fmt.Fprintln(p.out, printable(line))
	_ = p.out.flush() // Main reports the error.
}

// counts returns the figures of a summary.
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
	count(result.Moved, tense("only moved", "only to move"))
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

func (p *textPrinter) explanation(e treesync.Explanation) {
	verdict := "would be " + string(e.Verdict)
	switch e.Verdict {
	case treesync.VerdictUnchanged:
		verdict = "would be left unchanged"
	case treesync.VerdictAbsent:
		verdict = "would not be copied"
	}
	fmt.Fprintln(p.out, printable(prefix(p.task)+e.Path+" "+verdict))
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

// phrases is a list that is written with commas.
type phrases []string

func (p *phrases) add(when bool, phrase string) {
	if when {
		*p = append(*p, phrase)
	}
}

func (p *phrases) String() string { return strings.Join(*p, ", ") }

// The terminal's codes for colours.
const (
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// marks says how a line starts for each kind of change.
var marks = map[treesync.Op]struct{ sign, colour string }{
	treesync.OpCreate:   {"+", green},
	treesync.OpUpdate:   {"~", yellow},
	treesync.OpMetadata: {"*", cyan},
	treesync.OpDelete:   {"-", red},
}

// maxNamed is how many paths a brief summary names.
const maxNamed = 3

// changeLine is a change, with the counts of what a wholly new or deleted directory holds.
type changeLine struct {
	treesync.Change
	files, dirs int
}

func (p *textPrinter) change(change treesync.Change) {
	if p.check && change.TimeOnly {
		return // It is counted, but it is no drift.
	}
	for i := range p.held {
		if p.held[i].absorb(change) {
			return
		}
	}
	// A path has two changes if it turns from a directory into a file, or back.
	if len(p.held) > 0 && p.held[0].Path != change.Path {
		p.release()
	}
	p.held = append(p.held, changeLine{Change: change})
}

// absorb counts a change into the line if it lies in its directory, and reports whether it did.
func (l *changeLine) absorb(change treesync.Change) bool {
	isWhole := l.Type == treesync.TypeDir && (l.Op == treesync.OpCreate || l.Op == treesync.OpDelete)
	switch {
	case !isWhole || change.Op != l.Op || !strings.HasPrefix(change.Path, l.Path+"/"):
		return false
	case change.Type == treesync.TypeDir:
		l.dirs++
	default:
		l.files++
	}
	return true
}

func (l *changeLine) markedPath() string {
	text := marks[l.Op].sign + " " + printable(l.Path)
	if l.Type == treesync.TypeDir {
		text += "/"
	}
	return text
}

// release writes the lines that were held, or notes their paths for the summary.
func (p *textPrinter) release() {
	for _, line := range p.held {
		switch {
		case !p.brief:
			p.writeChange(line)
		case !line.TimeOnly:
			p.named.add(len(p.named) == maxNamed, "...")
			p.named.add(len(p.named) < maxNamed, line.markedPath())
		}
	}
	p.held = p.held[:0]
}

// takeNamed returns the paths that release has noted, to end a summary with, and forgets them.
func (p *textPrinter) takeNamed() string {
	named := p.named
	p.named = nil
	if named == nil {
		return ""
	}
	return " (" + named.String() + ")"
}

func (p *textPrinter) writeChange(line changeLine) {
	text := p.out.coloured(marks[line.Op].colour, line.markedPath())
	var details phrases
	details.add(line.files > 0, report.Count(line.files, "file", "files"))
	details.add(line.dirs > 0, report.Count(line.dirs, "directory", "directories"))
	details.add(line.OldMode != line.NewMode, fmt.Sprintf("mode %s -> %s", octal(line.OldMode), octal(line.NewMode)))
	if details != nil {
		text += " (" + details.String() + ")"
	}
	fmt.Fprintln(p.out, text)
	p.writeDiff(line.Diff)
}

var diffColours = map[byte]string{'+': green, '-': red, '@': cyan}

// writeDiff keeps every byte for a pipe, where patch may be reading. A terminal
// would obey the control characters in a file, so there they are escaped.
func (p *textPrinter) writeDiff(diff string) {
	for line := range strings.Lines(diff) {
		colour := diffColours[line[0]]
		line = strings.TrimSuffix(line, "\n")
		if p.out.isTerminal {
			line = printableExcept(line, "\t")
		}
		fmt.Fprintln(p.out, p.out.coloured(colour, line))
	}
}
