package record

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ClockTick is how far the clock that stamps files may lag behind the true time.
var ClockTick = func() time.Duration {
	var resolution unix.Timespec
	if unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &resolution) != nil {
		return 10 * time.Millisecond
	}
	return time.Duration(resolution.Nano()) + time.Millisecond
}()

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id), err
}
