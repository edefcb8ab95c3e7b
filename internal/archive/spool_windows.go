package archive

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

const spoolDirVariable = "TMP"

func spoolDir() string { return os.TempDir() }

// createSpoolFile makes a file that Windows deletes with its last handle.
func createSpoolFile(dir string) (*os.File, error) {
	const flags = os.O_RDWR | os.O_CREATE | os.O_EXCL | windows.FILE_FLAG_DELETE_ON_CLOSE
	return os.OpenFile(filepath.Join(dir, fsys.TempPrefix+rand.Text()), flags, 0o600)
}
