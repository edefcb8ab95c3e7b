package cli

import (
	"fmt"
	"regexp"

	"github.com/dustin/go-humanize"
)

// maxOfOneCause is how many failures or warnings of one cause are shown.
const maxOfOneCause = 20

// particulars matches what differs between two messages of one cause: quoted paths, and numbers.
var particulars = regexp.MustCompile(`"(\\.|[^"\\])*"|\d+`)

// floodGate writes the failures or warnings of one task, but only the first few
// of each cause, unless the console shows all.
type floodGate struct {
	out  *console
	task string
	// seen counts the messages by cause, and overflowed holds the first hidden one of each.
	seen       map[string]int
	overflowed []hiddenMessage
}

type hiddenMessage struct{ label, text, cause string }

// write shows a message, or counts it. The cause is the part of it that others may share.
func (g *floodGate) write(label, message, cause string) {
	if g.seen == nil {
		g.seen = map[string]int{}
	}
	cause = particulars.ReplaceAllString(cause, "")
	g.seen[cause]++
	switch {
	case g.out.showsAll || g.seen[cause] <= maxOfOneCause:
		g.out.warn(g.task, label, message)
	case g.seen[cause] == maxOfOneCause+1:
		g.overflowed = append(g.overflowed, hiddenMessage{label: label, text: message, cause: cause})
	}
}

// end says how many messages were hidden, and starts afresh.
func (g *floodGate) end() {
	for _, first := range g.overflowed {
		hidden := g.seen[first.cause] - maxOfOneCause
		line := first.text
		if hidden > 1 {
			line = fmt.Sprintf("%s more like this (--verbose shows all): %s", humanize.Comma(int64(hidden)), first.text)
		}
		g.out.warn(g.task, first.label, line)
	}
	g.seen, g.overflowed = nil, nil
}
