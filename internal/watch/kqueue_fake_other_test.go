//go:build !linux

package watch_test

import (
	"errors"

	"github.com/treesync/treesync/internal/watch/notify"
)

func (*rig) openFakeKqueue(notify.Sink) (notify.Notifier, error) { return nil, errors.ErrUnsupported }
