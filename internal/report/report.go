// Package report gathers the refusals, failures and warnings of one run from
// its parallel workers, and hands them on in an order that does not depend on
// scheduling.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/option"
)

// Log collects what one run has to say. It is safe for concurrent use, and its zero value is empty.
type Log struct {
	// Terms says how the run's messages spell an option.
	Terms option.Terms
	// Allowed has the likely mistakes that are meant, and so are not noted.
	Allowed option.Allowed

	mu sync.Mutex
	// writing says that BeginWriting has been called.
	writing  bool
	refusal  *Refusal
	mistakes []*Refusal
	failures []*fs.PathError
	warnings []Warning
}

// Warn notes a warning. The path may be empty.
func (l *Log) Warn(kind Kind, path, message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.warnings = append(l.warnings, Warning{Kind: kind, Path: path, Message: message})
}

// Refuse notes a refusal. Only the first in path order is kept.
func (l *Log) Refuse(refusal *Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writing {
		l.failures = append(l.failures, &fs.PathError{Op: "copy", Path: refusal.Path, Err: errors.New(refusal.Error())})
	} else if l.refusal == nil || compareRefusals(refusal, l.refusal) < 0 {
		l.refusal = refusal
	}
}

// Mistake notes something that is probably not meant. The advice says how to write
// what is. Unlike a refusal it does not stop the planning, since it can be allowed.
func (l *Log) Mistake(name option.Mistake, path, cause, advice string) {
	if l.Allowed.Has(name) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mistakes = append(l.mistakes, &Refusal{Reason: ErrLikelyMistake, Path: path, Cause: cause, Advice: advice, Allow: name})
}

// Mistakes returns the distinct likely mistakes in path order.
func (l *Log) Mistakes() []*Refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	sorted := slices.SortedFunc(slices.Values(l.mistakes), compareRefusals)
	return slices.CompactFunc(sorted, func(a, b *Refusal) bool { return compareRefusals(a, b) == 0 })
}

// mistakesShown is how many likely mistakes one refusal spells out.
const mistakesShown = 5

// LikelyMistake returns one refusal for all the mistakes, so that one edit can mend or
// allow them all. Its Path and Allow are the first one's. It is nil if there are none.
func (l *Log) LikelyMistake() *Refusal {
	mistakes := l.Mistakes()
	if len(mistakes) == 0 {
		return nil
	}
	all := *mistakes[0]
	for _, other := range mistakes[1:min(len(mistakes), mistakesShown)] {
		all.Advice += ". Also, " + other.Error()
	}
	if len(mistakes) > mistakesShown {
		all.Advice += fmt.Sprintf(" (and %d more)", len(mistakes)-mistakesShown)
	}
	var names []option.Mistake
	for _, mistake := range mistakes {
		if !slices.Contains(names, mistake.Allow) {
			names = append(names, mistake.Allow)
		}
	}
	return all.Overrulable(l.Terms, names...)
}

// Overrulable returns the refusal as a likely mistake, with the option that allows these names.
func (r *Refusal) Overrulable(terms option.Terms, names ...option.Mistake) *Refusal {
	way := terms.Allowing(names...)
	if slices.Contains(names, "") { // A program has noted a mistake of its own.
		way = terms.Spell(option.Force)
	}
	return &Refusal{Reason: ErrLikelyMistake, Path: r.Path, Cause: r.Cause, Advice: r.Advice + "; to go ahead as it is, use " + way, Allow: r.Allow}
}

func compareRefusals(a, b *Refusal) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Cause, b.Cause))
}

// BeginWriting is called before the first change. A refusal after it is noted as a
// failure, since it could no longer promise that nothing has changed.
func (l *Log) BeginWriting() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writing = true
}

// Fail notes that an operation on a path failed. An err that is a *Refusal is noted as one.
func (l *Log) Fail(op, path string, err error) {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		l.Refuse(refusal)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures = append(l.failures, pathError(op, path, err))
}

// Refusal returns the first refusal in path order, or nil. Likely mistakes do not count.
func (l *Log) Refusal() *Refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal
}

// Failed reports whether there is any failure or refusal.
func (l *Log) Failed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.failures) > 0 || l.refusal != nil
}

// Failures returns the distinct failures in path order.
func (l *Log) Failures() []*fs.PathError {
	l.mu.Lock()
	defer l.mu.Unlock()
	order := func(a, b *fs.PathError) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Error(), b.Error()))
	}
	sorted := slices.SortedFunc(slices.Values(l.failures), order)
	return slices.CompactFunc(sorted, func(a, b *fs.PathError) bool { return order(a, b) == 0 })
}

// Err returns the failures as a *FailureError, or nil if there are none.
func (l *Log) Err() error {
	failures := l.Failures()
	if len(failures) == 0 {
		return nil
	}
	return &FailureError{Failures: failures}
}

// TakeWarnings returns the distinct warnings in path order, and forgets them.
func (l *Log) TakeWarnings() []Warning {
	l.mu.Lock()
	defer l.mu.Unlock()
	warnings := l.warnings
	l.warnings = nil
	slices.SortFunc(warnings, func(a, b Warning) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(warnings)
}

// Count spells a number with its noun: "1 entry", "2 entries".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Quote returns a path as a message shows it. That is %q, except that the separators
// of a Windows path stay single where there is no escape to confuse them with.
func Quote(path string) string { return quote(path, filepath.Separator) }

func quote(path string, separator rune) string {
	isPlain := strconv.CanBackquote(path) && !strings.ContainsFunc(path, func(r rune) bool { return r == '"' || !strconv.IsPrint(r) })
	if separator == '\\' && isPlain {
		return `"` + path + `"`
	}
	return strconv.Quote(path)
}
