package record

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// ClockTick is how far the clock that stamps files may lag behind the true time.
const ClockTick = 16 * time.Millisecond

func bootID() (string, error) {
	var times [48]byte // SYSTEM_TIMEOFDAY_INFORMATION, which starts with the time of the boot.
	err := windows.NtQuerySystemInformation(windows.SystemTimeOfDayInformation, unsafe.Pointer(&times), uint32(len(times)), nil)
	return string(times[:8]), err
}
