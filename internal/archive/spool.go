package archive

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

// spoolMemory is how much a spool holds before it needs a file. Small archives
// then work where there is no temporary directory.
const spoolMemory = 4 << 20

// spool holds a stream so that it can be read at random. It is written first, and
// then only read. Its file is gone when the process ends, however that happens.
type spool struct {
	// memory holds everything until there is a file.
	memory []byte
	file   *os.File
	// dir is where the file was last tried, for a message.
	dir string
}

// newSpool returns a spool that is closed with the archive.
func (a *Archive) newSpool() *spool {
	s := &spool{}
	a.closers = append(a.closers, s)
	return s
}

func (s *spool) Write(data []byte) (n int, err error) {
	if s.file == nil && len(s.memory)+len(data) <= spoolMemory {
		s.memory = append(s.memory, data...)
		return len(data), nil
	}
	if s.file == nil {
		err = s.moveToFile()
	}
	if err == nil {
		n, err = s.file.Write(data)
	}
	if err == nil {
		return n, nil
	}
	variable := "TMPDIR"
	if runtime.GOOS == "windows" {
		variable = "TMP"
	}
	// The cause is not wrapped, since it would pass for the source's or the destination's.
	return n, &ioError{fmt.Errorf("cannot keep a temporary copy in %s: %s; set %s to a directory with room for it",
		report.Quote(s.dir), report.Cause(err).Error(), variable)}
}

func (s *spool) moveToFile() error {
	// Many systems keep /tmp in memory.
	prefersVarTmp := runtime.GOOS != "windows" && os.Getenv("TMPDIR") == ""
	if !prefersVarTmp || s.createIn("/var/tmp") != nil {
		if err := s.createIn(os.TempDir()); err != nil {
			return err
		}
	}
	_, err := s.file.Write(s.memory)
	s.memory = nil
	return err
}

func (s *spool) createIn(dir string) (err error) {
	const windowsDeleteOnClose = 0x04000000
	s.dir = dir
	path := filepath.Join(dir, fsys.TempPrefix+rand.Text())
	flags := os.O_RDWR | os.O_CREATE | os.O_EXCL
	if runtime.GOOS == "windows" {
		flags |= windowsDeleteOnClose
	}
	s.file, err = os.OpenFile(path, flags, 0o600)
	if err == nil && runtime.GOOS != "windows" {
		// Race: a kill before this leaves an empty file.
		_ = os.Remove(path) // A file that keeps its name serves as well.
	}
	return err
}

func (s *spool) ReadAt(buffer []byte, offset int64) (int, error) {
	if s.file == nil {
		return bytes.NewReader(s.memory).ReadAt(buffer, offset)
	}
	return diskFile{s.file}.ReadAt(buffer, offset)
}

func (s *spool) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
