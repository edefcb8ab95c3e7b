package disk

import (
	"errors"
	"syscall"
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

func (h ntHandle) setName(class, flags uint32, dir ntHandle, name []uint16) error {
	info := nameInfo{flags: flags, dir: dir, length: uint32(2 * len(name))}
	copy(info.name[:], name)
	return setInfo(h, class, info)
}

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
