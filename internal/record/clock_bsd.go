//go:build darwin || freebsd || netbsd || openbsd

package record

import (
	"time"

	"golang.org/x/sys/unix"
)

// ClockTick is how far the clock that stamps files may lag behind the true time.
const ClockTick = 16 * time.Millisecond

func bootID() (string, error) {
	bootTime, err := unix.SysctlRaw("kern.boottime")
	return string(bootTime), err
}
