package archive

import (
	"bytes"
	"fmt"
	"os"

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
}

func (a *Archive) newSpool() *spool {
	s := &spool{}
	a.closers = append(a.closers, s)
	return s
}

func (s *spool) Write(data []byte) (int, error) {
	if s.file == nil && len(s.memory)+len(data) <= spoolMemory {
		s.memory = append(s.memory, data...)
		return len(data), nil
	}
	if s.file == nil {
		if err := s.moveToFile(); err != nil {
			return 0, spoolFailure(err)
		}
	}
	n, err := s.file.Write(data)
	if err != nil {
		return n, spoolFailure(err)
	}
	return n, nil
}

func (s *spool) moveToFile() (err error) {
	s.file, err = createSpoolFile(spoolDir())
	if err != nil {
		return err
	}
	_, err = s.file.Write(s.memory)
	s.memory = nil
	return err
}

// spoolFailure hides the cause from errors.Is, where it would pass for the source's or the destination's.
func spoolFailure(err error) error {
	return &ioError{fmt.Errorf("cannot keep a temporary copy in %s: %s; set %s to a directory with room for it",
		report.Quote(spoolDir()), report.Cause(err).Error(), spoolDirVariable)}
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
