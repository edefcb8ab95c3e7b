//go:build !unix && !windows

package archive

import "os"

func spoolDir() string { return os.TempDir() }
