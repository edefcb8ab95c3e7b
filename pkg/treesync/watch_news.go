package treesync

import (
	"errors"
	"slices"

	"github.com/treesync/treesync/internal/source"
)

// watchNews tells the caller of Watch what is new, and only that.
type watchNews struct {
	*job
	onSync func(Result, error)
	// troubles holds the errors that have been reported since the last success.
	troubles map[string]bool
	// warned and warning hold the warnings of the previous full pass and of this one.
	warned, warning map[Warning]bool
	lastDryRun      Result
}

// warnOnce runs as a callback, so under the lock.
func (n *watchNews) warnOnce(warning Warning) {
	if n.warning == nil {
		n.warning = map[Warning]bool{}
	}
	if n.warning[warning] = true; !n.warned[warning] && n.spec.OnWarning != nil {
		n.spec.OnWarning(warning)
	}
}

func (n *watchNews) quickEnded(result Result, changes []Change) {
	if result.hasChanges() {
		n.tell(result, changes, nil)
	}
}

func (n *watchNews) fullEnded(result Result, changes []Change, err error, prompted bool) {
	n.warned, n.warning = n.warning, nil
	isNews := result.hasChanges() && (!result.DryRun || result != n.lastDryRun)
	if n.lastDryRun = result; err == nil {
		isNews, n.troubles = isNews || prompted || n.troubles != nil, nil
	}
	for _, trouble := range n.troublesIn(err) {
		if n.troubles == nil {
			n.troubles = map[string]bool{}
		}
		isNews, n.troubles[trouble] = isNews || !n.troubles[trouble], true
	}
	if isNews {
		n.tell(result, changes, err)
	}
}

func (n *watchNews) execEnded(err error) {
	if _, failed := errors.AsType[*ExecError](err); failed {
		n.tell(Result{}, nil, err)
	}
}

func (n *watchNews) tell(result Result, changes []Change, err error) {
	n.callbacks.Lock()
	defer n.callbacks.Unlock()
	for _, change := range changes {
		n.spec.OnChange(change)
	}
	if n.onSync != nil {
		n.onSync(result, err)
	}
}

func (r Result) hasChanges() bool { return r.changed || r.Metadata > 0 }

// troublesIn names what is wrong, in a way that stays the same from pass to pass.
func (n *watchNews) troublesIn(err error) (troubles []string) {
	refusal, refused := errors.AsType[*RefusalError](err)
	failures, failed := errors.AsType[*FailureError](err)
	switch {
	// A build tool that cleans its output empties it, removes it and makes it
	// anew. That is one trouble, even if it fails a pass that is under way.
	case errors.Is(err, ErrSourceMissing), errors.Is(err, ErrNothingSelected),
		failed && slices.ContainsFunc(n.sources.Sources, isMissing):
		return []string{"no source"}
	case refused:
		return []string{refusal.Reason.Error() + refusal.Path}
	case failed:
		for _, failure := range failures.Failures {
			troubles = append(troubles, failure.Error())
		}
	}
	return troubles
}

func isMissing(from *source.Source) bool {
	at, err := from.Locate()
	return at == nil && err == nil && !from.Optional
}
