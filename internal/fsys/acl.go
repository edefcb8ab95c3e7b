package fsys

import (
	"encoding/binary"
	"io/fs"
)

// ACL is a POSIX access ACL, as Linux stores it. It is empty if there is none.
//
// With an ACL, the group bits of a mode are only the most that the group and the
// named users may get. Copied to a plain file, they would be the group's rights.
type ACL string

// The tags of an ACL's entries.
const (
	aclOwner = 1 << iota
	aclNamedUser
	aclOwnGroup
	aclNamedGroup
	aclMask
	aclOthers
)

// Descriptor is a handle that may stand for one of the system's file descriptors.
type Descriptor interface {
	// Borrow returns the descriptor, or -1. It is valid until release is called.
	Borrow() (fd int, release func())
}

// Narrow returns the permissions under which a copy with no ACL is as closed as
// an entry that has perm and the ACL.
func (a ACL) Narrow(perm fs.FileMode) fs.FileMode {
	const headerSize, entrySize = 4, 8
	mask := perm >> 3 & 7
	for at := headerSize; at+entrySize <= len(a); at += entrySize {
		granted := fs.FileMode(a[at+2]) & mask
		switch binary.LittleEndian.Uint16([]byte(a[at : at+2])) {
		case aclOwnGroup:
			perm &^= 0o070 &^ (granted << 3)
		case aclNamedUser, aclNamedGroup:
			perm &^= 0o007 &^ granted // In the copy, they count among the others.
		}
	}
	return perm
}

// GroupOnly returns the group's bits that others lack. Only through these can an
// ACL, or another group, give someone more than everyone has.
func GroupOnly(perm fs.FileMode) fs.FileMode { return perm & 0o070 &^ (perm << 3) }

// ACL is ReadACL for an entry of a ref.
func (c *Cursor) ACL(ref *DirRef, name string, perm fs.FileMode) ACL {
	dir, err := c.Enter(ref)
	if err != nil {
		return ""
	}
	return ReadACL(dir, name, perm)
}
