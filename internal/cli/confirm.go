package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/treesync/treesync/pkg/treesync"
)

// maxAnswer bounds a line of input, in bytes. A longer one is no answer.
const maxAnswer = 1024

var (
	errDeclined = errors.New("the answer was not yes, so nothing was changed")
	errNoAnswer = errors.New("standard input gave no answer, so nothing was changed; answer y, or drop --interactive")
)

// confirm lists a plan and asks whether to apply it, unless there is nothing to ask.
func (s *session) confirm(task string, plan *treesync.Plan) error {
	mistakes := plan.Mistakes()
	if !hasChanges(plan.Result()) && len(mistakes) == 0 {
		return nil
	}
	s.outputOf(task).warnings.end()
	if err := s.showPlan(task, plan); err != nil {
		return fmt.Errorf("cannot list the changes, so none was made: %w", err)
	}
	for _, mistake := range mistakes {
		s.out.warn(task, "likely mistake", mistake.Error())
	}
	fmt.Fprint(s.out.rawErr, "Make these changes? [y/N] ")
	answer, err := untilCancelled(s.ctx, func() (string, error) { return readLine(os.Stdin) })
	wasEchoed := err == nil && term.IsTerminal(int(os.Stdin.Fd()))
	if !wasEchoed {
		fmt.Fprintln(s.out.rawErr)
	}
	s.noteIfHeldBack(task)

	switch {
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	case isYes(answer):
		return nil
	case answer == "" && err != nil:
		return errNoAnswer
	}
	return errDeclined
}

// showPlan writes for the person who is asked: even under --quiet, and under --json
// on standard error, so that the JSON says only what was done.
func (s *session) showPlan(task string, plan *treesync.Plan) error {
	s.out.showBar("")
	out := s.out
	if s.json {
		out = newConsole(s.out.rawErr, s.out.rawErr)
	}
	printer := &textPrinter{out: out, task: task, asking: true}
	for change := range plan.Changes() {
		printer.change(change)
	}
	printer.summary(plan.Result())
	s.outputOf(task).planShown = true
	return out.flush()
}

// isYes allows for the byte order mark that PowerShell puts into a pipe.
func isYes(answer string) bool {
	answer = strings.ToLower(strings.TrimSpace(strings.TrimPrefix(answer, "\ufeff")))
	return answer == "y" || answer == "yes"
}

// readLine reads byte by byte, so that what follows the line is left for the next
// question, or for the shell. At the end of the input it returns what it has, and io.EOF.
func readLine(input io.Reader) (string, error) {
	var line []byte
	for len(line) < maxAnswer {
		var char [1]byte
		if _, err := io.ReadFull(input, char[:]); err != nil {
			return string(line), err
		}
		if char[0] == '\n' {
			return string(line), nil
		}
		line = append(line, char[0])
	}
	return "", errors.New("the line is too long")
}
