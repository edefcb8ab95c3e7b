package record

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func bootID() (string, error) {
	var times [48]byte // SYSTEM_TIMEOFDAY_INFORMATION, which starts with the time of the boot.
	err := windows.NtQuerySystemInformation(windows.SystemTimeOfDayInformation, unsafe.Pointer(&times), uint32(len(times)), nil)
	return string(times[:8]), err
}
