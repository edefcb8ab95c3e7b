//go:build !windows

package fsys

import (
	"errors"
	"syscall"
)

func WhyInvalid(string) error { return errors.New("this system does not allow such a name") }

const errNotPermitted = syscall.EPERM
