package record

import "golang.org/x/sys/unix"

// bootID is not the time of the boot, which moves whenever the clock is corrected.
func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
