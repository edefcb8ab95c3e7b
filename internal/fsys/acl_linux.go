package fsys

import (
	"io"
	"io/fs"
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
	read := func(into []byte) (int, error) {
		if name == "." {
			return unix.Fgetxattr(fd, aclAttribute, into)
		}
		// Before Linux 6.13, no call takes a directory and a name.
		return unix.Lgetxattr("/proc/self/fd/"+strconv.Itoa(fd)+"/"+name, aclAttribute, into)
	}
	size, err := read(nil)
	if err != nil {
		return ""
	}
	acl := make([]byte, size)
	size, _ = read(acl) // It may just have been removed.
	return ACL(acl[:max(size, 0)])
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
