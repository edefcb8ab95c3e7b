//go:build !linux && !darwin && !freebsd && !netbsd && !openbsd && !windows

package record

import (
	"errors"
	"time"
)

// ClockTick is how far the clock that stamps files may lag behind the true time.
const ClockTick = 16 * time.Millisecond

func bootID() (string, error) { return "", errors.ErrUnsupported }
