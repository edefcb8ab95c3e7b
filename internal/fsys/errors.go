package fsys

import (
	"errors"
	"io/fs"
	"syscall"
)

var (
	// ErrLocked reports that another run holds a lock.
	ErrLocked = errors.New("locked by another run")
	// ErrBusy reports a file that cannot be opened yet, such as one under a lease.
	ErrBusy = errors.New("held by another process")
	// ErrMountPoint reports an entry that cannot be removed, since something is mounted on it.
	ErrMountPoint = errors.New("it is a mount point")
	// ErrReplaced reports that a name no longer leads to what it did.
	ErrReplaced = errors.New("replaced by something else during the run")
	// ErrChanged reports that a file was written while it was being copied.
	ErrChanged = errors.New("kept changing while it was copied")
)

// Unsupported reports whether an error means that the volume cannot do a thing
// at all. FAT volumes say so with EPERM.
func Unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, errNotPermitted)
}

// Tolerate drops the error of setting a mode or a time on a volume that stores
// none. FAT says so with EPERM, but so does a file that is locked or someone
// else's. On a volume of unknown type, only a new entry rules those out.
func Tolerate(err error, volume func() VolumeCaps, isNew bool) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if !errors.Is(err, errNotPermitted) {
		return err
	}
	if caps := volume(); caps.FixedModes || (isNew && !caps.IDs.Unique()) {
		return nil
	}
	return err
}

// Absent reports whether an error means that a path leads to nothing.
func Absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// BadPath reports whether an error lies in a path itself, and not in the volume.
func BadPath(err error) bool {
	return Absent(err) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENAMETOOLONG) ||
		errors.Is(err, syscall.EINVAL) || errors.Is(err, fs.ErrInvalid)
}
