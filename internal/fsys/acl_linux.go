package fsys

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"strconv"

	"golang.org/x/sys/unix"
)

const aclAttribute = "system.posix_acl_access"

// ReadACL returns the ACL of an entry of a Dir or, for ".", of the handle itself.
// An entry with these permissions may need no look.
func ReadACL(handle io.Closer, name string, perm fs.FileMode) ACL {
	holder, ok := handle.(Descriptor)
	if !ok || perm&0o070 == 0 {
		return ""
	}
	fd, release := holder.Borrow()
	defer release()
	if fd < 0 {
		return ""
	}
	if name == "." {
		return readACLOfOpen(fd, perm)
	}
	// Before Linux 6.13, no call takes a directory and a name.
	path := "/proc/self/fd/" + strconv.Itoa(fd) + "/" + name
	acl, err := readACL(func(into []byte) (int, error) { return unix.Lgetxattr(path, aclAttribute, into) })
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) || IsFault(err) {
		return readACLByOpening(fd, name, perm) // It may be /proc that is missing.
	}
	return acl
}

func readACLByOpening(dir int, name string, perm fs.FileMode) ACL {
	fd, err := unix.Openat(dir, name, unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) { // It is gone, or a link, which has none.
		return ""
	}
	if err != nil {
		return closedToGroup(perm)
	}
	defer func() { _ = unix.Close(fd) }()
	return readACLOfOpen(fd, perm)
}

func readACLOfOpen(fd int, perm fs.FileMode) ACL {
	acl, err := readACL(func(into []byte) (int, error) { return unix.Fgetxattr(fd, aclAttribute, into) })
	if IsFault(err) {
		return closedToGroup(perm)
	}
	return acl
}

// readACL asks for the size first, which for most entries is the only call.
func readACL(read func(into []byte) (int, error)) (ACL, error) {
	for {
		size, err := read(nil)
		if err != nil {
			return "", err
		}
		acl := make([]byte, size)
		size, err = read(acl)
		if !errors.Is(err, unix.ERANGE) { // Otherwise it has just grown.
			return ACL(acl[:max(size, 0)]), err
		}
	}
}

// closedToGroup stands in for an ACL that cannot be read. The group bits of perm may
// be a mask, so it gives the group only what others have.
func closedToGroup(perm fs.FileMode) ACL {
	const version, noID = 2, math.MaxUint32
	acl := binary.LittleEndian.AppendUint32(nil, version)
	for _, entry := range []struct {
		tag     uint16
		granted fs.FileMode
	}{{aclOwner, perm >> 6}, {aclOwnGroup, perm & (perm >> 3)}, {aclMask, perm >> 3}, {aclOthers, perm}} {
		acl = binary.LittleEndian.AppendUint16(acl, entry.tag)
		acl = binary.LittleEndian.AppendUint16(acl, uint16(entry.granted&7))
		acl = binary.LittleEndian.AppendUint32(acl, noID)
	}
	return ACL(acl)
}

// WriteACL gives a new file or a directory an ACL, or removes the one that it has.
func WriteACL(handle io.Closer, acl ACL) error {
	holder, ok := handle.(Descriptor)
	if !ok || (acl == "" && ReadACL(handle, ".", fs.ModePerm) == "") {
		return nil
	}
	fd, release := holder.Borrow()
	defer release()
	if acl == "" {
		return unix.Fremovexattr(fd, aclAttribute)
	}
	return unix.Fsetxattr(fd, aclAttribute, []byte(acl), 0)
}
