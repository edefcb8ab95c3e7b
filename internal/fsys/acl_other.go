//go:build !linux

package fsys

const hasACLs = false

func readACL(int, string) ACL { return "" }
func writeACL(int, ACL) error { return nil }
