//go:build unix && !linux && !darwin

package disk

import "golang.org/x/sys/unix"

func (d *nativeDir) renameExclusive(from, to string) error { return d.posixRename(from, to) }

func flush(fd int) error { return retryCall(func() error { return unix.Fsync(fd) }) }
