package fsys

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os/user"
	"runtime"
	"strconv"
	"strings"
)

// Owner is a user and a group, by number. Either may be unknown, or not to be set.
type Owner struct {
	User, Group       uint32
	HasUser, HasGroup bool
}

// Numbers returns the owner as chown(2) takes it, with -1 for what is not given.
func (o Owner) Numbers() (user, group int) {
	user, group = -1, -1
	if o.HasUser {
		user = int(o.User)
	}
	if o.HasGroup {
		group = int(o.Group)
	}
	return user, group
}

// Satisfies reports whether an entry's owner is the wanted one, as far as that is given.
func (o Owner) Satisfies(wanted Owner) bool {
	userIsRight := !wanted.HasUser || (o.HasUser && o.User == wanted.User)
	groupIsRight := !wanted.HasGroup || (o.HasGroup && o.Group == wanted.Group)
	return userIsRight && groupIsRight
}

// ParseOwner reads USER, USER:GROUP or :GROUP, by name or number. As for chown(1),
// "USER:" names the user's own group too. The empty text names nobody.
func ParseOwner(text string) (owner Owner, err error) {
	if text == "" {
		return Owner{}, nil
	}
	if runtime.GOOS == "windows" {
		return Owner{}, errors.New("owners cannot be set on Windows")
	}
	userName, groupName, hasColon := strings.Cut(text, ":")
	if hasColon && groupName == "" {
		found, err := user.Lookup(userName)
		if err != nil {
			return Owner{}, fmt.Errorf("there is no user %q to take the group from", userName)
		}
		groupName = found.Gid
	}
	owner = Owner{HasUser: userName != "", HasGroup: groupName != ""}
	if found, err := user.Lookup(userName); err == nil && !isNumber(userName) {
		userName = found.Uid
	}
	if found, err := user.LookupGroup(groupName); err == nil && !isNumber(groupName) {
		groupName = found.Gid
	}
	var userErr, groupErr error
	owner.User, userErr = parseID("user", userName)
	owner.Group, groupErr = parseID("group", groupName)
	return owner, cmp.Or(userErr, groupErr)
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

func parseID(role, text string) (uint32, error) {
	number, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 32)
	if err != nil || number == math.MaxUint32 { // To chown(2), the highest number means "leave it".
		return 0, fmt.Errorf("there is no %s %q", role, text)
	}
	return uint32(number), nil
}
