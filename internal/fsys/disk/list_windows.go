package disk

import (
	"encoding/binary"
	"errors"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// listBuffer has the 64 KiB that old file servers allow, aligned as the records must be.
type listBuffer [8 << 10]uint64

var listBuffers = sync.Pool{New: func() any { return new(listBuffer) }}

func (d *nativeDir) List() (entries []fsys.Entry, err error) {
	err = d.use(func(dir ntHandle) (err error) {
		entries, err = dir.list()
		return err
	})
	return entries, err
}

func (h ntHandle) list() ([]fsys.Entry, error) {
	buffer := listBuffers.Get().(*listBuffer)
	defer listBuffers.Put(buffer)
	records := unsafe.Slice((*byte)(unsafe.Pointer(buffer)), unsafe.Sizeof(*buffer))
	var entries []fsys.Entry
	for class := uint32(windows.FileFullDirectoryRestartInfo); ; class = windows.FileFullDirectoryInfo {
		err := windows.GetFileInformationByHandleEx(windows.Handle(h), class, &records[0], uint32(len(records)))
		// The root of a volume has no "." or "..", so even the first call may find nothing.
		isEmpty := class == windows.FileFullDirectoryRestartInfo && errors.Is(err, windows.ERROR_FILE_NOT_FOUND)
		if isEmpty || errors.Is(err, windows.ERROR_NO_MORE_FILES) {
			return entries, nil
		}
		if err != nil {
			return nil, pathError(err)
		}
		entries = appendRecords(entries, records)
	}
}

// The offsets in a FILE_FULL_DIR_INFO record, which starts with the distance to the next.
const (
	attributesAt = 56
	nameSizeAt   = 60
	tagAt        = 64
	nameAt       = 68
)

func appendRecords(entries []fsys.Entry, records []byte) []fsys.Entry {
	number := func(at int) uint32 { return binary.LittleEndian.Uint32(records[at:]) }
	for {
		wide := records[nameAt:][:number(nameSizeAt)]
		name := syscall.UTF16ToString(unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(wide))), len(wide)/2))
		if name != "." && name != ".." {
			entries = append(entries, fsys.Entry{Name: name, Type: typeOfAttributes(number(attributesAt), number(tagAt))})
		}
		next := number(0)
		if next == 0 {
			return entries
		}
		records = records[next:]
	}
}
