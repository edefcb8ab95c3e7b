package watch

import (
	"regexp"
	"time"
)

const (
	// A file is taken for the server's own once it has caused this many restarts in a
	// row, or has changed this often while it put one off.
	loopRestarts = 8
	loopChanges  = 25
)

var digits = regexp.MustCompile(`[0-9]+`)

// restartLoop notices a server that writes into its own source. No system says who has
// written a file, so the sign is that the same one changes equally long after each start.
//
// Saves at a steady pace show that sign too. So the last start of such a series comes a
// little late: a change that the server makes is late as well, and a save is not.
type restartLoop struct {
	// started and ended are when the server last did. While it runs, ended is zero.
	started, ended time.Time
	// path is the first file to change after that start, and changes counts how often it has.
	path    string
	changes int
	// delay is how long after the start it changed.
	delay time.Duration
	// restarts counts the starts in a row after which that file changed with that delay.
	restarts int
}

func (l *restartLoop) noteStart(now time.Time) {
	l.started, l.ended, l.changes = now, time.Time{}, 0
}

func (l *restartLoop) noteEnd(now time.Time) { l.ended = now }

// noteChange takes the first changed file of a pass. It reports, once, that the server seems to write it.
func (l *restartLoop) noteChange(now time.Time, path string) (isLoop bool) {
	if l.changes == 0 {
		l.noteFirstChange(now.Sub(l.started), path)
		return l.restarts == loopRestarts
	}
	if !l.ended.IsZero() && now.After(l.idleSince().Add(restartQuiet)) {
		l.restarts = 0 // No server was there to write it.
	}
	if path != l.path {
		return false
	}
	l.changes++
	return l.changes == loopChanges
}

func (l *restartLoop) noteFirstChange(delay time.Duration, path string) {
	// Each start may name its file by the date or its process ID.
	isSameFile := digits.ReplaceAllString(path, "") == digits.ReplaceAllString(l.path, "")
	if !isSameFile || (delay-l.delay).Abs() > l.tolerance() {
		l.restarts = 0
	}
	l.path, l.delay, l.changes = path, delay, 1
	l.restarts++
}

// tolerance is the most by which two delays differ that count as equal.
func (l *restartLoop) tolerance() time.Duration { return max(restartQuiet, l.delay/10) }

// idleSince is when the server had ended and the file had changed.
func (l *restartLoop) idleSince() time.Time { return latest(l.ended, l.started.Add(l.delay)) }

// earliestStart is the zero time, except for the start that is to come late.
func (l *restartLoop) earliestStart() time.Time {
	if l.restarts != loopRestarts-1 {
		return time.Time{}
	}
	return l.idleSince().Add(restartQuiet + 2*l.tolerance())
}
