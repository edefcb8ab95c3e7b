package disk

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// nativeFile is a Reader or a Writer. The File owns the handle.
type nativeFile struct {
	*os.File
	handle ntHandle
	serial uint32
}

func (d *nativeDir) newFile(h ntHandle, name string) *nativeFile {
	return &nativeFile{File: os.NewFile(uintptr(h), name), handle: h, serial: d.serial}
}

func (f *nativeFile) Info() (fsys.Info, error) { return f.handle.describeOn(f.serial) }

func (f *nativeFile) Finish(meta fsys.Meta) error {
	metaErr := f.setMeta(meta)
	closeErr := f.Close()
	return cmp.Or(metaErr, closeErr)
}

func (f *nativeFile) setMeta(meta fsys.Meta) error {
	if meta.Owner != (fsys.Owner{}) {
		return errors.ErrUnsupported
	}
	if !meta.Modified.IsZero() {
		if err := f.setModified(meta.Modified); err != nil && !fsys.Unsupported(err) {
			return err
		}
	}
	if !meta.KeepPerm {
		if err := f.handle.setReadOnly(isReadOnly(meta.Perm)); err != nil && !fsys.Unsupported(err) {
			return err
		}
	}
	if meta.Flush {
		return f.Sync()
	}
	return nil
}

// FAT refuses a time outside these, in whatever zone.
var (
	firstFATTime = time.Date(1980, time.January, 2, 0, 0, 0, 0, time.UTC)
	lastFATTime  = time.Date(2107, time.December, 30, 0, 0, 0, 0, time.UTC)
)

func (f *nativeFile) setModified(modified time.Time) error {
	ticks := toTicks(modified)
	err := setInfo(f.handle, windows.FileBasicInformation, basicInfo{modified: ticks})
	if !errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return err
	}
	nearest := min(max(ticks, toTicks(firstFATTime)), toTicks(lastFATTime))
	return setInfo(f.handle, windows.FileBasicInformation, basicInfo{modified: nearest})
}

func isReadOnly(perm fs.FileMode) bool { return perm&0o200 == 0 }
