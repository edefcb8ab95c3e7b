//go:build darwin || freebsd || netbsd || openbsd

package record

import (
	"golang.org/x/sys/unix"
)

func bootID() (string, error) {
	bootTime, err := unix.SysctlRaw("kern.boottime")
	return string(bootTime), err
}
