//go:build !unix && !windows

// Package disk is the operating system's filesystem.
package disk

import (
	"errors"
	"syscall"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
)

// This file is for WebAssembly, which reaches its files through the os package alone.

// New returns the operating system's filesystem.
func New() fsys.Writable { return virtual.FromAfero(nil, 0) }

// Portable is New.
func Portable() fsys.Writable { return New() }

// Full reports whether an error means that the volume has no room.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) }

// DescriptorLimit returns how many files the process may have open.
func DescriptorLimit() int { return 256 }

// FreeSpace cannot tell here.
func FreeSpace(string) (bytes int64, ok bool) { return 0, false }
