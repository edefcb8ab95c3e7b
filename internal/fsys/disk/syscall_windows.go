package disk

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// This file wraps the kernel's own calls. Unlike those of Win32, they work
// relative to an open directory, and take a name as it is.

const (
	// shareAll keeps nobody from writing, renaming or deleting what we have open.
	shareAll   = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	listAccess = windows.FILE_LIST_DIRECTORY | windows.FILE_READ_ATTRIBUTES
)

// The classes of information that x/sys lacks.
const (
	classLink     = 11
	classAll      = 18
	classRenameEx = 65
)

// ntHandle is an open file, directory or other object.
type ntHandle windows.Handle

func (h ntHandle) Close() error { return windows.CloseHandle(windows.Handle(h)) }

// opening says how to open an entry. No way follows a link.
type opening struct {
	access, options uint32
	// create makes a new entry, with the given attributes.
	create     bool
	attributes uint32
	// content lets a cloud provider or other filter supply what the entry holds,
	// and fails on a link. Otherwise, a link or a placeholder is opened itself.
	content bool
}

// open opens an entry of the directory h, or for no name the directory again.
func (h ntHandle) open(name []uint16, how opening) (ntHandle, error) {
	size := uint16(2 * len(name))
	object := windows.OBJECT_ATTRIBUTES{
		RootDirectory: windows.Handle(h),
		ObjectName:    &windows.NTUnicodeString{Length: size, MaximumLength: size, Buffer: unsafe.SliceData(name)},
		Attributes:    windows.OBJ_CASE_INSENSITIVE,
	}
	object.Length = uint32(unsafe.Sizeof(object))
	options := how.options | windows.FILE_SYNCHRONOUS_IO_NONALERT | windows.FILE_OPEN_FOR_BACKUP_INTENT
	if how.content {
		object.Attributes |= windows.OBJ_DONT_REPARSE
	} else {
		options |= windows.FILE_OPEN_REPARSE_POINT
	}
	disposition := uint32(windows.FILE_OPEN)
	if how.create {
		disposition = windows.FILE_CREATE
	}
	var opened windows.Handle
	access := how.access | windows.FILE_READ_ATTRIBUTES | windows.SYNCHRONIZE
	err := windows.NtCreateFile(&opened, access, &object, &windows.IO_STATUS_BLOCK{}, nil, how.attributes, shareAll, disposition, options, 0, 0)
	return ntHandle(opened), ntError(err)
}

// ntError turns a status into the error that the engine expects of every system.
func ntError(err error) error {
	status, isStatus := err.(windows.NTStatus) //nolint:errorlint // The calls return a bare status.
	if !isStatus {
		return err
	}
	switch status {
	case windows.STATUS_NOT_A_DIRECTORY, windows.STATUS_FILE_IS_A_DIRECTORY, windows.STATUS_REPARSE_POINT_ENCOUNTERED:
		return fsys.ErrReplaced
	case windows.STATUS_DELETE_PENDING:
		return windows.ERROR_DELETE_PENDING
	case windows.STATUS_INVALID_INFO_CLASS, windows.STATUS_NOT_IMPLEMENTED, windows.STATUS_INVALID_DEVICE_REQUEST:
		return windows.ERROR_NOT_SUPPORTED
	}
	return pathError(status.Errno())
}

// lacksFeature reports whether a volume has turned down a newer form of a call.
func lacksFeature(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, windows.ERROR_INVALID_PARAMETER)
}

func getInfo[T any](h ntHandle, class uint32) (info T, err error) {
	err = windows.GetFileInformationByHandleEx(windows.Handle(h), class, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return info, err
}

func setInfo[T any](h ntHandle, class uint32, info T) error {
	err := windows.NtSetInformationFile(windows.Handle(h), &windows.IO_STATUS_BLOCK{}, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), class)
	return ntError(err)
}

// basicInfo is FILE_BASIC_INFO. When it is set, a zero leaves its field as it is.
type basicInfo struct {
	created, accessed, modified, changed int64
	attributes, _                        uint32
}

// tagInfo is FILE_ATTRIBUTE_TAG_INFO.
type tagInfo struct{ _, tag uint32 }

// nameInfo is FILE_RENAME_INFORMATION, and FILE_LINK_INFORMATION too.
type nameInfo struct {
	flags  uint32
	dir    ntHandle
	length uint32
	name   [fsys.MaxName + 1]uint16
}

// setName renames or links the entry h to a name in a directory.
func (h ntHandle) setName(class, flags uint32, dir ntHandle, name []uint16) error {
	info := nameInfo{flags: flags, dir: dir, length: uint32(2 * len(name))}
	copy(info.name[:], name)
	return setInfo(h, class, info)
}

// finalPath returns the extended path that h has now.
func (h ntHandle) finalPath() (string, error) {
	buffer := make([]uint16, windows.MAX_PATH)
	for {
		n, err := windows.GetFinalPathNameByHandle(windows.Handle(h), &buffer[0], uint32(len(buffer)), 0)
		if err != nil {
			return "", err
		}
		if int(n) < len(buffer) {
			return syscall.UTF16ToString(buffer[:n]), nil
		}
		buffer = make([]uint16, n+1)
	}
}

// setReadOnly sets or clears that attribute, and leaves the others.
func (h ntHandle) setReadOnly(readOnly bool) error {
	now, err := getInfo[basicInfo](h, windows.FileBasicInfo)
	if err != nil {
		return err
	}
	wanted := now.attributes &^ windows.FILE_ATTRIBUTE_READONLY
	if readOnly {
		wanted |= windows.FILE_ATTRIBUTE_READONLY
	}
	if wanted == now.attributes {
		return nil
	}
	// NORMAL keeps the value from being zero, and is ignored beside any other.
	return setInfo(h, windows.FileBasicInformation, basicInfo{attributes: wanted | windows.FILE_ATTRIBUTE_NORMAL})
}

// allInfo is FILE_ALL_INFORMATION, with no room for the path that ends it.
type allInfo struct {
	basicInfo
	used, size int64
	links, _   uint32
	index      uint64
	_          [40]byte
}

// fileFacts is what Windows says of an entry.
type fileFacts struct {
	allInfo
	tag    uint32
	serial uint32 // of its volume
}

// facts asks for the volume's serial number unless it is given. A directory is
// always asked, in case it is a mount point.
func (h ntHandle) facts(serial uint32) (fileFacts, error) {
	facts := fileFacts{serial: serial}
	all := &facts.allInfo
	err := windows.NtQueryInformationFile(windows.Handle(h), &windows.IO_STATUS_BLOCK{}, (*byte)(unsafe.Pointer(all)), uint32(unsafe.Sizeof(*all)), classAll)
	if err != nil && err != windows.STATUS_BUFFER_OVERFLOW { //nolint:errorlint // The call returns a bare status.
		return facts, ntError(err)
	}
	if serial == 0 || facts.attributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0 {
		var byHandle windows.ByHandleFileInformation
		if err := windows.GetFileInformationByHandle(windows.Handle(h), &byHandle); err != nil {
			return facts, err
		}
		facts.serial = byHandle.VolumeSerialNumber
	}
	if facts.attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT == 0 {
		return facts, nil
	}
	reparse, err := getInfo[tagInfo](h, windows.FileAttributeTagInfo)
	facts.tag = reparse.tag
	return facts, err
}

func (h ntHandle) describe() (fsys.Info, error) { return h.describeOn(0) }

// describeOn is describe for an entry whose volume's serial number may be known.
func (h ntHandle) describeOn(serial uint32) (fsys.Info, error) {
	facts, err := h.facts(serial)
	if err != nil {
		return fsys.Info{}, err
	}
	return facts.info(), nil
}

func (f *fileFacts) info() fsys.Info {
	info := fsys.Info{
		Type:     typeOfAttributes(f.attributes, f.tag),
		Perm:     fs.ModePerm,
		Size:     f.size,
		Used:     f.used,
		ID:       fsys.ID{Device: uint64(f.serial), Inode: f.index},
		Shared:   f.links > 1,
		Modified: fromTicks(f.modified),
		Changed:  fromTicks(f.changed),
	}
	info.LinksToDir = info.Type == fsys.Symlink && f.attributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0
	if info.Changed.IsZero() {
		info.Changed = info.Modified // FAT keeps no other time, and Unix systems show it so too.
	}
	if info.Type == fsys.File {
		info.Perm = 0o666
		if f.attributes&windows.FILE_ATTRIBUTE_READONLY != 0 {
			info.Perm = 0o444
		}
	}
	return info
}

// The tags of reparse points, which are entries that a driver gives a meaning.
const (
	// tagIsLink is set in the tag of whatever stands for another name.
	tagIsLink = 0x20000000
	// The tags from tagSocket to tagBlockDevice are for Unix's special files.
	tagSocket      = 0x80000023
	tagBlockDevice = 0x80000026
)

// typeOfAttributes takes a junction for a link, and a cloud placeholder for what it
// stands for. What is in doubt is a link too: reading it fails, so nothing is deleted.
func typeOfAttributes(attributes, tag uint32) fsys.Type {
	isReparsePoint := attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0
	switch {
	case isReparsePoint && (tag == 0 || tag&tagIsLink != 0):
		return fsys.Symlink
	case isReparsePoint && tag >= tagSocket && tag <= tagBlockDevice:
		return fsys.Other
	case attributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0:
		return fsys.Directory
	}
	return fsys.File
}

// Windows counts time in ticks of 100 ns since 1601.
const (
	ticksPerSecond = 10_000_000
	secondsTo1970  = 11_644_473_600
)

func fromTicks(ticks int64) time.Time {
	if ticks == 0 {
		return time.Time{}
	}
	return time.Unix(ticks/ticksPerSecond-secondsTo1970, ticks%ticksPerSecond*100)
}

// toTicks never returns zero or less, which would be commands rather than times.
func toTicks(t time.Time) int64 {
	return max(1, (t.Unix()+secondsTo1970)*ticksPerSecond+int64(t.Nanosecond()/100))
}

// listBuffer has the 64 KiB that old file servers allow, aligned as the records must be.
type listBuffer [8 << 10]uint64

var listBuffers = sync.Pool{New: func() any { return new(listBuffer) }}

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

// volumeFacts is what Windows says of a volume.
type volumeFacts struct {
	format   string
	flags    uint32
	isRemote bool
	hasIDs   bool
}

// VolumeOf describes the volume of an open directory. It goes by the type, since the
// planner may not write to find out.
func VolumeOf(fd uintptr) fsys.VolumeCaps {
	h := ntHandle(fd)
	var facts volumeFacts
	var format [windows.MAX_PATH + 1]uint16
	err := windows.GetVolumeInformationByHandle(windows.Handle(h), nil, 0, nil, nil, &facts.flags, &format[0], uint32(len(format)))
	if err == nil {
		facts.format = windows.UTF16ToString(format[:])
	}
	path, err := h.finalPath()
	facts.isRemote = err == nil && strings.HasPrefix(path, extendedUNC)
	info, err := h.describe()
	facts.hasIDs = err == nil && info.ID.Inode != 0
	caps := facts.caps()
	caps.Identity = info.ID.Device // It is the serial number that formatting gave the volume.
	return caps
}

func (v volumeFacts) caps() fsys.VolumeCaps {
	caps := fsys.VolumeCaps{FixedModes: true}
	isLocalNTFS := v.format == "NTFS" && !v.isRemote && v.hasIDs
	switch {
	case v.format == "FAT" || v.format == "FAT32" || v.format == "exFAT":
		caps = fsys.FATCaps(2 * time.Second) // A time with a fraction shows that exFAT did better.
	case isLocalNTFS && v.flags&windows.FILE_SUPPORTS_OPEN_BY_FILE_ID != 0:
		caps.IDs = fsys.IDsStable
	case isLocalNTFS:
		caps.IDs = fsys.IDsLayered // It only borrows the name, and may be a view of another volume.
	}
	if isLocalNTFS || v.format == "ReFS" {
		caps.ChangeTime = fsys.ChangeTimeKept
	}
	caps.ReadOnlyFlag = true
	return caps
}
