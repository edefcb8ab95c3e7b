package disk

import (
	"strings"
	"time"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// volumeFacts is what Windows says of a volume.
type volumeFacts struct {
	format   string
	flags    uint32
	isRemote bool
	hasIDs   bool
}

// VolumeOf goes by the volume's type, since the planner may not write to find out.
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
	return facts.caps()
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
	caps.ReadOnlyFlag = true
	return caps
}
