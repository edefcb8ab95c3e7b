package fsys

import "io/fs"

// Access is all that decides who may use a file or directory.
type Access struct {
	Perm  fs.FileMode
	Owner Owner
	ACL   ACL
	// Setgid says that a directory passes its group on to new entries.
	Setgid bool
}

// AccessOf returns the access to an open directory.
func AccessOf(dir Dir) (Access, error) {
	info, err := dir.Self()
	if err != nil {
		return Access{}, err
	}
	return Access{Perm: info.Perm, Owner: info.Owner, ACL: ReadACL(dir, ".", info.Perm), Setgid: hasSetgid(dir)}, nil
}

// GiveTo gives a directory this access, as far as the user and the volume can. Where
// the group or the ACL cannot be set, the mode is narrowed so that nobody gains by that.
func (a Access) GiveTo(dir WriteDir) error {
	now, err := dir.Self()
	if err != nil {
		return err
	}
	hasGroup := TryChown(dir, ".", now.Owner, a.Owner)
	if !hasGroup {
		a = a.forOtherGroup()
	}
	if WriteACL(dir, a.ACL) != nil {
		a.Perm = a.ACL.Narrow(a.Perm)
	}
	if err := dir.SetPerm(a.Perm); err != nil {
		return err
	}
	if a.Setgid {
		addSetgid(dir)
	}
	return nil
}

// forOtherGroup returns the access for a copy that belongs to another group.
func (a Access) forOtherGroup() Access {
	perm := a.ACL.Narrow(a.Perm)
	return Access{Perm: perm &^ GroupOnly(perm)}
}

// TryChown gives an entry to an owner or, if the user may not do that, only to its
// group. It reports whether the entry then has the group.
func TryChown(dir WriteDir, name string, has, wanted Owner) (hasGroup bool) {
	if has.Satisfies(wanted) || dir.Chown(name, wanted) == nil {
		return true
	}
	group := Owner{Group: wanted.Group, HasGroup: wanted.HasGroup}
	return has.Satisfies(group) || dir.Chown(name, group) == nil
}
