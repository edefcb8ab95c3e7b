package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

var errUnknownLink = errors.New("it is a kind of link that cannot be read; exclude it")

// pathOf returns the extended path that an entry has now, for the calls that take no handle.
func (d *nativeDir) pathOf(name string) string {
	path, err := ask(d, ntHandle.finalPath)
	if err != nil { // On a volume that cannot say, the old path will do.
		path = extended(d.path)
	}
	return strings.TrimSuffix(path, `\`) + `\` + name
}

// ReadLink reads a symbolic link or a junction. A relative target has slashes,
// as it has in an archive and on other systems.
func (d *nativeDir) ReadLink(name string) (string, error) {
	info, err := d.Stat(name)
	if err != nil {
		return "", err
	}
	target, err := os.Readlink(d.pathOf(name))
	switch {
	case err != nil && info.Type != fsys.Symlink:
		return "", syscall.EINVAL
	case errors.Is(err, fs.ErrNotExist): // That is what Go says of a kind that it does not know.
		return "", errUnknownLink
	case err != nil:
		return "", err
	case filepath.VolumeName(target) != "":
		return target, nil
	}
	return filepath.ToSlash(target), nil
}

// Symlink makes a link to a directory if the target is one now, and else a link to a file.
func (d *nativeDir) Symlink(target, name string) error {
	if strings.HasPrefix(filepath.FromSlash(target), `\\`) {
		return d.symlink(target, name, 0) // A look would log in to whatever server an archive names.
	}
	info, err := d.fs.Stat(filepath.Clean(fsys.Join(usual(d.pathOf("")), target)))
	if err == nil && info.Type == fsys.Directory {
		return d.SymlinkToDir(target, name)
	}
	return d.symlink(target, name, 0)
}

func (d *nativeDir) SymlinkToDir(target, name string) error {
	return d.symlink(target, name, windows.SYMBOLIC_LINK_FLAG_DIRECTORY)
}

func (d *nativeDir) symlink(target, name string, flags uint32) error {
	const inDeveloperMode = 2 // SYMBOLIC_LINK_FLAG_ALLOW_UNPRIVILEGED_CREATE
	if err := fsys.CheckNewName(name); err != nil {
		return err
	}
	link, err := windows.UTF16PtrFromString(d.pathOf(name))
	if err != nil {
		return err
	}
	text, err := windows.UTF16PtrFromString(filepath.FromSlash(target))
	if err != nil {
		return err
	}
	err = windows.CreateSymbolicLink(link, text, flags|inDeveloperMode)
	if errors.Is(err, windows.ERROR_INVALID_FUNCTION) {
		return errors.ErrUnsupported // FAT has no links.
	}
	if err != nil {
		return err
	}
	// Wine reports success, and makes nothing.
	info, err := d.Stat(name)
	if fsys.Absent(err) || (err == nil && info.Type != fsys.Symlink) {
		return errors.ErrUnsupported
	}
	return err
}

func (d *nativeDir) Link(name string, into fsys.WriteDir, newName string) error {
	other, ok := into.(*nativeDir)
	if !ok {
		return errors.ErrUnsupported
	}
	wide, err := fsys.WideName(newName)
	if err != nil {
		return err
	}
	entry, err := d.openPatiently(name, opening{access: windows.FILE_WRITE_ATTRIBUTES})
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(entry)
	return other.use(func(dir ntHandle) error { return entry.setName(classLink, 0, dir, wide) })
}

// mountsVolume reports whether a link is the junction through which a whole volume is mounted.
func (d *nativeDir) mountsVolume(name string) bool {
	target, err := d.ReadLink(name)
	return err == nil && isVolumeRoot(target)
}

func isVolumeRoot(target string) bool {
	return strings.HasPrefix(target, `\\?\Volume{`) && strings.HasSuffix(target, `}\`)
}
