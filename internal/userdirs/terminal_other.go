//go:build !linux

package userdirs

// HasTerminal matters only on an overlay filesystem, which only Linux has.
func HasTerminal() bool { return true }
