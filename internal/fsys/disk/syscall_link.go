//go:build unix && !solaris

package disk

import "golang.org/x/sys/unix"

func readlinkat(dir int, name string, buffer []byte) (int, error) {
	return unix.Readlinkat(dir, name, buffer)
}

func symlinkat(target string, dir int, name string) error { return unix.Symlinkat(target, dir, name) }

func linkat(fromDir int, from string, toDir int, to string) error {
	return unix.Linkat(fromDir, from, toDir, to, 0)
}
