//go:build !linux && !darwin && !freebsd && !netbsd && !openbsd && !windows

package record

import "errors"

func bootID() (string, error) { return "", errors.ErrUnsupported }
