//go:build !windows

package fsys

import (
	"errors"
	"syscall"
)

// WhyInvalid says what is wrong with a name that ValidName turns down.
func WhyInvalid(string) error { return errors.New("this system does not allow such a name") }

const errNotPermitted = syscall.EPERM
