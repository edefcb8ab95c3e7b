package tasks

import (
	"errors"
	"fmt"
	"slices"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/pkg/treesync"
)

// unmade holds, by name, the earlier tasks whose changes have not been made, as in a
// dry run. A later task must not be refused for lack of them.
type unmade map[string]*step

func (u unmade) add(t *step) { u[t.Name] = t }

// feed finds something that the task reads from one of them.
func (u unmade) feed(t *step) (engine.Feed, bool) {
	for _, feed := range t.member.Feeds() {
		if u[feed.Maker.Name] != nil {
			return feed, true
		}
	}
	return engine.Feed{}, false
}

// commandFor finds one of them that the task depends on, however indirectly, and
// whose command may make anything.
func (u unmade) commandFor(t *step) (maker string, found bool) {
	for _, name := range t.commandsBefore {
		if u[name] != nil {
			return name, true
		}
	}
	return "", false
}

// note returns what to tell the user about a task that is planned too early, if it is.
func (u unmade) note(t *step) (treesync.Warning, bool) {
	feed, isFed := u.feed(t)
	if !isFed {
		return treesync.Warning{}, false
	}
	return unmadeNote(feed.Path, "the source %q is output that the task %q has still to make", feed.Maker.Name), true
}

// excuse returns a note if the task's error may be gone once they have run.
func (u unmade) excuse(t *step, err error) (treesync.Warning, bool) {
	refusal, refused := errors.AsType[*treesync.RefusalError](err)
	if !refused {
		return treesync.Warning{}, false
	}
	isEmpty := errors.Is(refusal, treesync.ErrNothingSelected)
	isMissing := errors.Is(refusal, treesync.ErrSourceMissing)
	// Such as a followed link, an archive or an ignore file.
	isUnusable := errors.Is(refusal, treesync.ErrBadSource) || errors.Is(refusal, treesync.ErrInvalidSpec)

	if isEmpty {
		if note, isFed := u.note(t); isFed {
			return note, true
		}
	}
	if (isMissing || isUnusable) && refusal.Path != "" {
		if maker := u.makerOf(refusal.Path); maker != "" {
			return unmadeNote(refusal.Path, "%q is output that the task %q has still to make", maker), true
		}
	}
	maker, hasCommand := u.commandFor(t)
	if hasCommand && (isMissing || isEmpty) {
		return unmadeNote(refusal.Path, "the files for %q may come from the command of the task %q", maker), true
	}
	return treesync.Warning{}, false
}

// refusalOfContents returns the error if it is a refusal that other files in a source could lift.
func refusalOfContents(err error) *treesync.RefusalError {
	refusal, refused := errors.AsType[*treesync.RefusalError](err)
	reasons := []error{treesync.ErrDuplicate, treesync.ErrInTheWay, treesync.ErrTooManyDeletions, treesync.ErrStrict}
	if refused && slices.Contains(reasons, refusal.Reason) {
		return refusal
	}
	return nil
}

// makerOf returns the least name among those that make a path, or "".
func (u unmade) makerOf(path string) (maker string) {
	for name, t := range u {
		isLess := maker == "" || name < maker
		if isLess && t.member.Makes(path) {
			maker = name
		}
	}
	return maker
}

func unmadeNote(path, format, maker string) treesync.Warning {
	return treesync.Warning{Kind: WarnNote, Path: path, Message: fmt.Sprintf(format, path, maker) + ", so a real run may differ"}
}
