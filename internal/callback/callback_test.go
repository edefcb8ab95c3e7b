package callback_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/callback"
)

// foreign hides its kind, so its end reaches derived contexts through a goroutine.
type foreign struct{ context.Context }

func (foreign) Value(any) any { return nil }

func TestACancellationThatACallbackHasSeenHasArrived(t *testing.T) {
	callers, cancel := context.WithCancel(t.Context())
	var gate callback.Gate
	ours, leave := gate.Enter(foreign{callers})
	defer leave()
	derived, stop := context.WithCancel(ours)
	defer stop()
	gate.Call(cancel)
	require.ErrorIs(t, derived.Err(), context.Canceled)
}
