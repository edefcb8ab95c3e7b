package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/treesync/treesync/pkg/treesync"
)

// console is standard output and standard error, shared by tasks that are
// watched at once. It takes the progress bar down before anything else is written.
type console struct {
	rawOut, rawErr *os.File
	// isTerminal and showsColour are about standard output.
	isTerminal, showsColour bool
	showsProgress           bool
	verbose                 bool

	mu       sync.Mutex
	out      *bufio.Writer // remembers its first error, and then drops all
	barWidth int
}

func newConsole(stdout, stderr *os.File) *console {
	isTerminal := func(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
	isDumb := os.Getenv("TERM") == "dumb"
	knowsEscapes := runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != ""
	return &console{
		rawOut: stdout, rawErr: stderr, out: bufio.NewWriterSize(stdout, 64<<10),
		isTerminal:    isTerminal(stdout),
		showsColour:   isTerminal(stdout) && !isDumb && knowsEscapes && os.Getenv("NO_COLOR") == "",
		showsProgress: isTerminal(stderr) && !isDumb,
	}
}

// Write takes whole lines for standard output. They show at the next flush.
func (c *console) Write(lines []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drawBar("")
	if len(lines) > c.out.Available() {
		_ = c.out.Flush() // So that no line is cut in two by another writer's.
	}
	_, _ = c.out.Write(lines) // flush reports the error.
	return len(lines), nil
}

// flush returns the first error of standard output. A reader that has left is none.
func (c *console) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.out.Flush()
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

func (c *console) warn(task, message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drawBar("")
	_ = c.out.Flush()
	fmt.Fprintln(c.rawErr, printable("treesync: "+prefix(task)+message))
}

func prefix(task string) string {
	if task == "" {
		return ""
	}
	return task + ": "
}

func (c *console) coloured(colour, text string) string {
	if !c.showsColour || colour == "" {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// showBar replaces the progress bar; "" removes it.
func (c *console) showBar(bar string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drawBar(bar)
}

// drawBar needs no escape sequence, so it works on every terminal.
func (c *console) drawBar(bar string) {
	if bar != "" || c.barWidth > 0 {
		fmt.Fprintf(c.rawErr, "\r%-*s\r", min(c.barWidth, c.width()-1), bar)
		c.barWidth = utf8.RuneCountInString(bar)
	}
}

func (c *console) width() int {
	width, _, err := term.GetSize(int(c.rawErr.Fd()))
	if err != nil || width <= 0 {
		return 80
	}
	return width
}

// printable escapes what could move the cursor, forge a line or hide a name.
func printable(text string) string { return printableExcept(text, "") }

func printableExcept(text, allowed string) string {
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		isInvalid := r == utf8.RuneError && size == 1
		if (unicode.IsGraphic(r) && !isInvalid) || strings.ContainsRune(allowed, r) {
			escaped.WriteString(text[:size])
		} else {
			escaped.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return escaped.String()
}

func (c *console) reportError(err error) {
	log := newMessageLog(c, "")
	if inTask, ok := errors.AsType[*treesync.TaskError](err); ok {
		log.task, err = inTask.Task, inTask.Err
	}
	log.fail(err)
}

const maxOfOneCause = 20

// messageLog writes the errors and warnings of one task, but only the first few of each cause.
type messageLog struct {
	out  *console
	task string
	// errorsShown keeps a watcher from repeating itself.
	errorsShown map[string]bool
	// seen counts the messages by cause, and hidden holds the first that was not shown of each.
	seen   map[string]int
	hidden []message
}

type message struct{ label, text, cause string }

func newMessageLog(out *console, task string) messageLog {
	return messageLog{out: out, task: task, errorsShown: map[string]bool{}, seen: map[string]int{}}
}

func (l *messageLog) warn(warning treesync.Warning) {
	m := message{label: "warning: ", text: warning.Message, cause: string(warning.Kind)}
	if warning.Kind == treesync.WarnHint || warning.Kind == treesync.WarnNote {
		m.label = string(warning.Kind) + ": "
	}
	if warning.Path == "" { // It is about a rule, and so no part of a flood.
		m.cause = m.text
	}
	l.write(m)
}

func (l *messageLog) fail(err error) {
	defer l.countHidden()
	writeOnce := func(text string, cause error) {
		for errors.Unwrap(cause) != nil {
			cause = errors.Unwrap(cause)
		}
		if !l.errorsShown[text] {
			l.errorsShown[text] = true
			l.write(message{text: text, cause: cause.Error()})
		}
	}
	failed, hasFailures := errors.AsType[*treesync.FailureError](err)
	if !hasFailures {
		writeOnce(err.Error(), err)
		return
	}
	for _, failure := range failed.Failures {
		writeOnce("cannot "+failure.Error(), failure)
	}
}

func (l *messageLog) write(m message) {
	l.seen[m.cause]++
	switch {
	case l.out.verbose || l.seen[m.cause] <= maxOfOneCause:
		l.out.warn(l.task, m.label+m.text)
	case l.seen[m.cause] == maxOfOneCause+1:
		l.hidden = append(l.hidden, m)
	}
}

func (l *messageLog) countHidden() {
	for _, first := range l.hidden {
		if count := l.seen[first.cause] - maxOfOneCause; count > 1 {
			first.label += humanize.Comma(int64(count)) + " more like this (--verbose shows all): "
		}
		l.out.warn(l.task, first.label+first.text)
	}
	clear(l.seen)
	l.hidden = nil
}

const (
	// progressDelay keeps the bar from flashing on a quick run.
	progressDelay = 500 * time.Millisecond
	// entryCost is how many bytes take about as long to copy as one entry to handle.
	entryCost = 32 << 10

	minGauge, maxGauge = 8, 40
	// figuresWidth is the room that is left for the figures beside the gauge.
	figuresWidth = 68
)

type progressBar struct {
	out *console
	// planning is how long the plan took, which says nothing about the rate.
	planning time.Duration
}

func (b *progressBar) update(p treesync.Progress) {
	if p.Planning {
		b.planning = p.Elapsed
	}
	if p.Done {
		b.planning = 0
		b.out.showBar("")
	} else if p.Elapsed >= progressDelay {
		b.out.showBar(renderProgress(p, p.Elapsed-b.planning, b.out.width()-1))
	}
}

// renderProgress returns at most width characters. working is the time since the plan was made.
func renderProgress(p treesync.Progress, working time.Duration, width int) string {
	text := "planning: " + humanize.Comma(p.Files) + " entries" // With no gauge, since the totals are not known.
	if !p.Planning {
		text = renderCopying(p, working, width)
	} else if p.Bytes > 0 {
		text += fmt.Sprintf(", %s compared, %s", humanize.Bytes(uint64(p.Bytes)), rate(p.Bytes, p.Elapsed))
	}
	return text[:min(len(text), width)]
}

// renderCopying fits the width by dropping the gauge, and then figures from the middle.
func renderCopying(p treesync.Progress, working time.Duration, width int) string {
	done := p.Bytes + p.Files*entryCost
	total := p.TotalBytes + p.TotalFiles*entryCost
	share := min(1, float64(done)/float64(max(1, total)))
	figures := []string{
		fmt.Sprintf("%3d%%", int(100*share)),
		fmt.Sprintf("%s/%s files", humanize.Comma(p.Files), humanize.Comma(p.TotalFiles)),
		humanize.Bytes(uint64(p.Bytes)) + "/" + humanize.Bytes(uint64(p.TotalBytes)),
		rate(p.Bytes, working),
		timeLeft(share, working) + " left",
	}
	text := strings.Join(figures, "  ")

	// The gauge's length depends on the width alone, so that it does not jitter.
	gauge := min(maxGauge, width-figuresWidth)
	if gauge >= minGauge && len(text)+gauge+len("[] ") <= width {
		filled := int(share * float64(gauge))
		return "[" + strings.Repeat("#", filled) + strings.Repeat("-", gauge-filled) + "] " + text
	}
	for len(text) > width && len(figures) > 2 {
		figures = slices.Delete(figures, len(figures)-2, len(figures)-1)
		text = strings.Join(figures, "  ")
	}
	return text
}

func rate(bytes int64, elapsed time.Duration) string {
	perSecond := float64(bytes) / max(elapsed.Seconds(), 0.001)
	return humanize.Bytes(uint64(perSecond)) + "/s"
}

func timeLeft(share float64, working time.Duration) string {
	if share == 0 {
		return "--"
	}
	left := float64(working) * (1 - share) / share
	return time.Duration(min(left, float64(1000*time.Hour))).Round(time.Second).String()
}
