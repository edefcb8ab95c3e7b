//go:build !unix && !windows

package fsys

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/spf13/afero"
)

// This file is for WebAssembly, which reaches its files through the os package alone.

const errNotPermitted = syscall.EPERM

// Disk returns the operating system's filesystem.
func Disk() Writable {
	// The struct keeps FromAfero from taking it for the disk, and calling Disk again.
	return &osDisk{FromAfero(struct{ *afero.OsFs }{&afero.OsFs{}}, 0)}
}

// Portable is Disk.
func Portable() Writable { return Disk() }

type osDisk struct{ Writable }

func (*osDisk) Caps() FSCaps { return FSCaps{Disk: true} }

func (*osDisk) RealPath(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(resolved)
}

// Full reports whether an error means that the volume has no room.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) }

// DescriptorLimit returns how many files the process may have open.
func DescriptorLimit() int { return 256 }

func (*Info) addSystemFacts(fs.FileInfo) bool { return false }

func tolerateUnflushable(err error) error { return tolerate(err) }
