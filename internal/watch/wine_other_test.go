//go:build !windows

package watch_test

func underWine() bool { return false }
