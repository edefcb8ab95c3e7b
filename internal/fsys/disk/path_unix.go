//go:build unix

package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"

	"github.com/treesync/treesync/internal/fsys"
)

// This file resolves whole paths.

func (n *native) Stat(path string) (fsys.Info, error) { return n.stat(path, 0) }

// stat takes the flags of fstatat.
func (n *native) stat(path string, flags int) (fsys.Info, error) {
	info, err := n.statPath(path, flags)
	if err != nil {
		return fsys.Info{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return info, nil
}

func (n *native) posixStatPath(path string, flags int) (fsys.Info, error) {
	var stat unix.Stat_t
	err := retryCall(func() error { return unix.Fstatat(unix.AT_FDCWD, path, &stat, flags) })
	return n.describe(&stat), err
}

func (*native) ReadLink(path string) (string, error) { return os.Readlink(path) }

func (n *native) RealPath(path string) (string, error) {
	at, err := n.Resolve(path)
	if err != nil {
		return "", err
	}
	return at.Path, nil
}

// Resolve takes one call for each name of a path that has no links, as most have.
func (n *native) Resolve(path string) (*fsys.Location, error) {
	path, err := absolute(path)
	if err != nil {
		return nil, err
	}
	at, err := n.describePath(path)
	if errors.Is(err, errIndirect) {
		path, err = followLinks(path)
		if err != nil {
			return nil, err
		}
		at, err = n.describePath(path)
	}
	if err != nil {
		return nil, err
	}
	n.respell(at)
	return at, nil
}

// absolute does not clean the path, because "link/.." is not the directory that holds the link.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := syscall.Getwd()
	if err != nil || !filepath.IsAbs(dir) {
		dir, err = os.Getwd() // It takes more calls, but finds a path of any length.
	}
	if clean := filepath.Clean(path); "./"+clean == path {
		path = clean
	}
	if path == "." {
		return dir, err
	}
	return fsys.Join(dir, path), err
}

// errIndirect reports a path that is not its own real path. If one that was just
// resolved is not, a link has appeared on it.
var errIndirect = fmt.Errorf("the path was %w", fsys.ErrReplaced)

// describePath describes each entry on an absolute path. It starts with the last, so
// that whatever is mounted on demand has been by the time it is described.
func (n *native) describePath(path string) (*fsys.Location, error) {
	if path != filepath.Clean(path) {
		return nil, errIndirect
	}
	lstat := func(path string) (fsys.Info, error) {
		info, err := n.stat(path, unix.AT_SYMLINK_NOFOLLOW)
		if info.Type == fsys.Symlink {
			return info, errIndirect
		}
		return info, err
	}
	info, err := lstat(path)
	if err != nil {
		return nil, err
	}
	at := &fsys.Location{FS: n, Path: path, Info: info}
	if path != "/" {
		at.Ancestors = make([]fsys.Ancestor, strings.Count(path, "/"))
	}
	for i := range slices.Backward(at.Ancestors) {
		at.Ancestors[i].Name = filepath.Base(path)
		path = filepath.Dir(path)
		at.Ancestors[i].Dir, err = lstat(path)
		if err != nil {
			return nil, err
		}
	}
	return at, nil
}

// followLinks returns the real path of an absolute one.
func followLinks(path string) (string, error) {
	// EvalSymlinks has no typed error for a loop.
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	isStream := info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
	if isStream && errors.Is(err, fs.ErrNotExist) {
		return "", pipeError{}
	}
	return resolved, err
}

// pipeError is for a path such as /dev/stdin, which exists but has no real path.
type pipeError struct{}

func (pipeError) Error() string        { return "it is a pipe, which must be saved to a file first" }
func (pipeError) Is(target error) bool { return target == fs.ErrInvalid }

// respell gives each name of a location the spelling that its volume has stored. Where
// "public" and "Public" are one directory, they are then one path, too.
//
// Unless the system can say, it tries another spelling of the last name on each volume.
// Only if that exists as well does it list directories.
func (n *native) respell(at *fsys.Location) {
	// A path that differs in more than its spelling leads through a firmlink or another hard link.
	if stored := storedPath(at); differsOnlyInSpelling(stored, at.Path) {
		at.Path = stored
		for i, name := range strings.Split(stored, "/")[1:][:len(at.Ancestors)] {
			at.Ancestors[i].Name = name
		}
		return
	}
	folds := map[uint64]bool{}
	dir, isRespelt := at.Path, false
	for i, ancestor := range slices.Backward(at.Ancestors) {
		dir = filepath.Dir(dir)
		other := otherSpelling(ancestor.Name)
		if other == ancestor.Name {
			continue
		}
		device := ancestor.Dir.ID.Device
		if _, isTried := folds[device]; !isTried {
			_, err := n.statPath(filepath.Join(dir, other), unix.AT_SYMLINK_NOFOLLOW)
			folds[device] = err == nil
		}
		if folds[device] {
			at.Ancestors[i].Name = n.storedName(dir, ancestor.Name)
			isRespelt = true
		}
	}
	if isRespelt {
		at.Path = ""
		for _, ancestor := range at.Ancestors {
			at.Path += "/" + ancestor.Name
		}
	}
}

// otherSpelling returns a name with a letter in the other case or, if it has no case, with
// its accents composed the other way. It prefers ASCII, which every volume folds if any.
func otherSpelling(name string) string {
	isASCIILetter := func(c rune) bool { return c < utf8.RuneSelf && unicode.IsLetter(c) }
	if i := strings.IndexFunc(name, isASCIILetter); i >= 0 {
		const caseBit = 'a' ^ 'A'
		return name[:i] + string(rune(name[i]^caseBit)) + name[i+1:]
	}
	for _, other := range [...]string{strings.ToUpper(name), strings.ToLower(name), norm.NFD.String(name)} {
		if other != name {
			return other
		}
	}
	return norm.NFC.String(name)
}

// storedName returns the name under which a directory lists an entry, or the given one if it cannot tell.
func (n *native) storedName(dirPath, name string) string {
	dir, err := n.OpenRoot(dirPath)
	if err != nil {
		return name
	}
	defer fsys.CloseQuietly(dir)
	entries, _ := dir.List()
	stored := name
	for _, entry := range entries {
		if entry.Name == name {
			return name
		}
		if differsOnlyInSpelling(entry.Name, name) {
			stored = entry.Name
		}
	}
	return stored
}

// differsOnlyInSpelling reports whether two texts are equal but for case, and for how accents are composed.
func differsOnlyInSpelling(a, b string) bool {
	return strings.EqualFold(norm.NFD.String(a), norm.NFD.String(b))
}
