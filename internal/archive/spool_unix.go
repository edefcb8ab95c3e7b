//go:build unix

package archive

import (
	"os"

	"golang.org/x/sys/unix"
)

// spoolDir prefers /var/tmp to /tmp, which many systems keep in memory.
func spoolDir() string {
	const onDisk = "/var/tmp"
	if os.Getenv(spoolDirVariable) == "" && unix.Access(onDisk, unix.W_OK) == nil {
		return onDisk
	}
	return os.TempDir()
}
