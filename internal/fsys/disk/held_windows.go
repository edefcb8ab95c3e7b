package disk

import (
	"errors"
	"time"

	"golang.org/x/sys/windows"
)

const (
	// heldLimit is how long a virus scanner or an indexer may hold a file.
	heldLimit = 2 * time.Second
	// heldLimitAgain applies just after a wait has run out, so that a tree full of
	// files that are really in use fails soon.
	heldLimitAgain = 50 * time.Millisecond
)

// heldError marks an error that may pass, though it looks like one that will not.
type heldError struct{ error }

func (e heldError) Unwrap() error { return e.error }

func isHeld(err error) bool {
	_, isMarked := errors.AsType[heldError](err)
	return isMarked || errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_DELETE_PENDING)
}

// whileHeld repeats a call for a short time, while another program holds its file.
func (n *native) whileHeld(call func() error) error {
	err := call()
	if err == nil || !isHeld(err) {
		return err
	}
	limit := heldLimit
	if last := n.gaveUp.Load(); last != nil && time.Since(*last) < heldLimit {
		limit = heldLimitAgain
	}
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; isHeld(err); pause = min(2*pause, heldLimitAgain) {
		if time.Now().After(deadline) {
			n.gaveUp.Store(new(time.Now()))
			break
		}
		time.Sleep(pause)
		err = call()
	}
	return err
}
