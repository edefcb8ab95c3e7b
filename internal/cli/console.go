package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// console is standard output and standard error, shared by tasks that are
// watched at once. It takes the progress bar down before anything else is written.
type console struct {
	rawOut, rawErr *os.File
	// isTerminal and showsColour are about standard output.
	isTerminal, showsColour bool
	showsProgress           bool
	// verbose and json are the flags of those names.
	verbose, json bool

	// mu guards the fields below, and keeps lines whole.
	mu  sync.Mutex
	out *bufio.Writer // remembers its first error, and then drops all
	// barWidth is the length of the progress bar on the screen, or zero.
	barWidth int
}

func newConsole(stdout, stderr *os.File) *console {
	isTerminal := func(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
	isDumb := os.Getenv("TERM") == "dumb"
	knowsEscapes := runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != ""
	return &console{
		rawOut:        stdout,
		rawErr:        stderr,
		out:           bufio.NewWriterSize(stdout, 64<<10),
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

// warn writes a line to standard error. The task may be empty.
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

// coloured returns text for standard output. The colour may be empty.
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

// drawBar is showBar for one who holds mu. It needs no escape sequence, so it works on every terminal.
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
