//go:build freebsd || netbsd || openbsd

package record

import "golang.org/x/sys/unix"

// bootID also changes when the clock is corrected, which costs young copies another reading.
func bootID() (string, error) {
	bootTime, err := unix.SysctlRaw("kern.boottime")
	return string(bootTime), err
}
