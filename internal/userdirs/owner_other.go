//go:build !unix

package userdirs

import "os"

// Windows gives each user both a state directory and a temporary one of their own.

func mayCreate(string) bool     { return true }
func ownerOfNearest(string) int { return os.Geteuid() }
func isOurDir(string) bool      { return true }
