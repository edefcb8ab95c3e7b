//go:build !windows

package archive

import (
	"os"

	"github.com/treesync/treesync/internal/fsys"
)

const spoolDirVariable = "TMPDIR"

// createSpoolFile makes a file that has no name.
func createSpoolFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, fsys.TempPrefix)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // A file that keeps its name serves as well.
	return file, nil
}
