package cli

import (
	"fmt"
	"strings"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/pkg/treesync"
)

// This file is the part of the text printer that lists changes.

// The terminal's codes for colours.
const (
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

var marks = map[treesync.Op]struct{ sign, colour string }{
	treesync.OpCreate:   {"+", green},
	treesync.OpUpdate:   {"~", yellow},
	treesync.OpMetadata: {"*", cyan},
	treesync.OpDelete:   {"-", red},
}

// maxNamed is how many paths a summary names.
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
		if p.held[i].holds(change) {
			p.held[i].count(change)
			return
		}
	}
	// A path has two changes if it turns from a directory into a file, or back.
	if len(p.held) > 0 && p.held[0].Path != change.Path {
		p.release()
	}
	p.held = append(p.held, changeLine{Change: change})
}

func (l *changeLine) holds(change treesync.Change) bool {
	isWhole := l.Type == treesync.TypeDir && (l.Op == treesync.OpCreate || l.Op == treesync.OpDelete)
	return isWhole && change.Op == l.Op && strings.HasPrefix(change.Path, l.Path+"/")
}

func (l *changeLine) count(change treesync.Change) {
	if change.Type == treesync.TypeDir {
		l.dirs++
	} else {
		l.files++
	}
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
		case line.TimeOnly:
			continue
		case len(p.named) < maxNamed:
			p.named = append(p.named, line.markedPath())
		default:
			p.hasUnnamed = true
		}
	}
	p.held = p.held[:0]
}

// takeNamed returns the paths that release has noted, to end a summary with.
func (p *textPrinter) takeNamed() string {
	p.named.add(p.hasUnnamed, "...")
	named := p.named
	p.named, p.hasUnnamed = nil, false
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
			line = printableWithTabs(line)
		}
		fmt.Fprintln(p.out, p.out.coloured(colour, line))
	}
}

func printableWithTabs(line string) string {
	columns := strings.Split(line, "\t")
	for i, column := range columns {
		columns[i] = printable(column)
	}
	return strings.Join(columns, "\t")
}
