//go:build unix

package archive

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

const spoolDirVariable = "TMPDIR"

// spoolDir prefers /var/tmp to /tmp, which many systems keep in memory.
func spoolDir() string {
	const onDisk = "/var/tmp"
	if os.Getenv(spoolDirVariable) == "" && unix.Access(onDisk, unix.W_OK) == nil {
		return onDisk
	}
	return os.TempDir()
}

// createSpoolFile makes a file that has no name.
func createSpoolFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, fsys.TempPrefix)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // A file that keeps its name serves as well.
	return file, nil
}
