package fsys

import (
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	hasACLs      = true
	aclAttribute = "system.posix_acl_access"
)

func readACL(fd int, name string) ACL {
	if fd < 0 {
		return ""
	}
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
	size, err = read(acl)
	if err != nil {
		return ""
	}
	return ACL(acl[:size])
}

func writeACL(fd int, acl ACL) error {
	if acl != "" {
		return unix.Fsetxattr(fd, aclAttribute, []byte(acl), 0)
	}
	if readACL(fd, ".") == "" {
		return nil
	}
	return unix.Fremovexattr(fd, aclAttribute)
}
