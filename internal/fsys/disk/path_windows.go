package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// Windows takes a path that starts with one of these literally, at any length.
const (
	extendedPrefix = `\\?\`
	extendedUNC    = `\\?\UNC\`
)

// extended returns the literal form of a clean, absolute path.
func extended(path string) string {
	switch {
	case strings.HasPrefix(path, extendedPrefix):
		return path
	case strings.HasPrefix(path, `\\.\`):
		return extendedPrefix + path[len(`\\.\`):]
	case strings.HasPrefix(path, `\\`):
		return extendedUNC + path[len(`\\`):]
	}
	return extendedPrefix + path
}

// usual undoes extended, except on a volume that has no drive letter.
func usual(path string) string {
	if rest, isUNC := strings.CutPrefix(path, extendedUNC); isUNC {
		return `\\` + rest
	}
	rest := strings.TrimPrefix(path, extendedPrefix)
	if len(filepath.VolumeName(rest)) == len("C:") {
		return rest
	}
	return path
}

// openPath follows every link on the way.
func openPath(path string, access uint32) (ntHandle, error) {
	literal := extended(path)
	if literal == filepath.VolumeName(literal) {
		literal += `\` // Otherwise it is the device, and not its root.
	}
	wide, err := windows.UTF16PtrFromString(literal)
	if err != nil {
		return 0, err
	}
	h, err := windows.CreateFile(wide, access, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	return ntHandle(h), pathError(err)
}

// pathError keeps a server that does not answer from passing for a missing path,
// and lets BadPath recognise a path that is wrong in itself.
func pathError(err error) error {
	switch err { //nolint:errorlint // The calls return a bare Errno.
	case windows.ERROR_BAD_NETPATH:
		return errors.New(err.Error())
	case windows.ERROR_INVALID_NAME, windows.ERROR_BAD_PATHNAME, windows.ERROR_FILENAME_EXCED_RANGE, windows.ERROR_CANT_RESOLVE_FILENAME:
		return fsys.NameError(err.Error())
	}
	return err
}

// openGiven opens a path as a user gave it. Windows drops the dots and spaces that
// a name ends in, so "notes." means "notes", but only if there is no "notes.".
func openGiven(given string) (h ntHandle, path string, err error) {
	if strings.ContainsAny(given[len(filepath.VolumeName(given)):], "*?") {
		return 0, "", fs.ErrNotExist // No file has such a name.
	}
	path, err = filepath.Abs(given)
	if err != nil {
		return 0, "", pathError(err)
	}
	literal := literalPath(given)
	if literal != "" && literal != path {
		h, err = openPath(literal, windows.FILE_READ_ATTRIBUTES)
		if !fsys.Absent(err) {
			return h, literal, err
		}
	}
	h, err = openPath(path, windows.FILE_READ_ATTRIBUTES)
	return h, path, err
}

// literalPath is filepath.Abs without changes to the names, or "" for a form such
// as "C:a" that only Windows can resolve.
func literalPath(given string) string {
	if filepath.IsAbs(given) {
		return filepath.Clean(given)
	}
	dir, err := os.Getwd()
	joined := fsys.Join(dir, given)
	if err != nil || !filepath.IsAbs(joined) {
		return ""
	}
	return filepath.Clean(joined)
}

// RealPath asks Windows, which also sees through junctions, second drive letters
// and short names, and spells each name as it is stored.
func (*native) RealPath(given string) (string, error) {
	h, path, err := openGiven(given)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: given, Err: err}
	}
	defer fsys.CloseQuietly(h)
	final, err := h.finalPath()
	if err == nil {
		return usual(final), nil
	}
	// Some RAM disks and virtual drives cannot say.
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", fmt.Errorf("cannot find where it leads: %s", err.Error()) // It must not pass for missing.
	}
	return resolved, nil
}

func (*native) Stat(path string) (fsys.Info, error) {
	h, err := openPath(path, windows.FILE_READ_ATTRIBUTES)
	if err != nil {
		return fsys.Info{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	defer fsys.CloseQuietly(h)
	return h.describe()
}

func (n *native) MkdirAll(path string, perm fs.FileMode) error {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := n.Stat(dir); !fsys.Absent(err) {
			break
		}
		if err := fsys.CheckNewName(filepath.Base(dir)); err != nil {
			return err
		}
	}
	return os.MkdirAll(extended(path), perm)
}

func (n *native) OpenRoot(path string) (fsys.Dir, error) {
	h, err := openPath(path, listAccess)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		// A directory that cannot be listed may still let a named file be read.
		h, err = openPath(path, windows.FILE_READ_ATTRIBUTES)
	}
	if err != nil {
		return nil, err
	}
	return n.newDir(h, path)
}

// FreeSpace returns how many more bytes the user can store on the volume of a
// directory that exists, if the volume says.
func FreeSpace(path string) (bytes int64, ok bool) {
	wide, err := windows.UTF16PtrFromString(strings.TrimSuffix(extended(path), `\`) + `\`)
	if err != nil {
		return 0, false
	}
	var available uint64
	err = windows.GetDiskFreeSpaceEx(wide, &available, nil, nil)
	return int64(available), err == nil
}
