package disk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// This file renames and deletes. NTFS can do both as Unix does, whoever has the
// file open and though it is read-only. Other volumes have only the classic calls.

func (d *nativeDir) Rename(from, to string) error { return d.Move(from, d, to) }

func (d *nativeDir) Move(name string, into fsys.WriteDir, newName string) error {
	other, ok := into.(*nativeDir)
	if !ok {
		return errors.ErrUnsupported
	}
	if err := fsys.CheckNewName(newName); err != nil {
		return err
	}
	return d.fs.whileHeld(func() error { return d.rename(name, other, newName, windows.FileRenameInformation, 0) })
}

func (d *nativeDir) Replace(from, to string) error {
	old, err := d.Stat(to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return d.Rename(from, to)
	case err != nil:
		return err
	case old.Type == fsys.Directory:
		return d.Rename(from, to) // That succeeds only for a new spelling of its own name.
	case old.LinksToDir:
		return d.replaceDirLink(from, to, old)
	}
	return d.fs.whileHeld(func() error { return d.replace(from, to, old) })
}

// replaceDirLink takes two steps, since no rename replaces a link to a directory.
func (d *nativeDir) replaceDirLink(from, to string, old fsys.Info) error {
	replacement, err := d.Stat(from)
	if err != nil {
		return err
	}
	if replacement.ID != old.ID {
		if err := d.Remove(to); err != nil {
			return err
		}
	}
	return d.Rename(from, to)
}

func (d *nativeDir) replace(from, to string, old fsys.Info) error {
	const asOnUnix = windows.FILE_RENAME_REPLACE_IF_EXISTS | windows.FILE_RENAME_POSIX_SEMANTICS | windows.FILE_RENAME_IGNORE_READONLY_ATTRIBUTE
	if !d.fs.classicOnly {
		err := d.rename(from, d, to, classRenameEx, asOnUnix)
		if !lacksFeature(err) {
			return err
		}
	}
	rename := func() error {
		return d.rename(from, d, to, windows.FileRenameInformation, windows.FILE_RENAME_REPLACE_IF_EXISTS)
	}
	if !isReadOnly(old.Perm) {
		return rename()
	}
	replacement, err := d.Stat(from)
	if err != nil {
		return err
	}
	if err := d.setReadOnly(to, false); err != nil {
		return err
	}
	err = rename()
	if err != nil || isReadOnly(replacement.Perm) { // A new spelling of the name is the same file.
		_ = d.setReadOnly(to, true) // Otherwise the next run will.
	}
	return err
}

func (d *nativeDir) rename(from string, into *nativeDir, to string, class, flags uint32) error {
	name, err := fsys.WideName(to)
	if err != nil {
		return err
	}
	entry, err := d.open(from, opening{access: windows.DELETE})
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(entry)
	err = into.use(func(dir ntHandle) error { return entry.setName(class, flags, dir, name) })
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return heldError{err} // This is also the answer while the old file, or one in a directory, is open.
	}
	return err
}

func (d *nativeDir) setReadOnly(name string, readOnly bool) error {
	entry, err := d.open(name, opening{access: windows.FILE_WRITE_ATTRIBUTES})
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(entry)
	return entry.setReadOnly(readOnly)
}

func (d *nativeDir) Remove(name string) error {
	return d.remove(name, func(found fsys.Info) error {
		if found.Type == fsys.Directory {
			return syscall.EISDIR
		}
		if found.LinksToDir && d.mountsVolume(name) {
			return fsys.ErrMountPoint
		}
		return nil
	})
}

func (d *nativeDir) RemoveDir(name string) error {
	err := d.remove(name, func(found fsys.Info) error {
		if found.Type != fsys.Directory {
			return syscall.ENOTDIR
		}
		return nil
	})
	if err == nil {
		d.fs.release(filepath.Join(d.path, name))
	}
	return err
}

// remove checks an entry and deletes it through one handle, so nothing can take its place between.
func (d *nativeDir) remove(name string, check func(fsys.Info) error) error {
	entry, err := d.openPatiently(name, opening{access: windows.DELETE})
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(entry)
	facts, err := entry.facts(d.serial)
	if err != nil {
		return err
	}
	if err := check(facts.info()); err != nil {
		return err
	}
	if !d.fs.classicOnly {
		const asOnUnix uint32 = windows.FILE_DISPOSITION_DELETE | windows.FILE_DISPOSITION_POSIX_SEMANTICS | windows.FILE_DISPOSITION_IGNORE_READONLY_ATTRIBUTE
		err := setInfo(entry, windows.FileDispositionInformationEx, asOnUnix)
		if !lacksFeature(err) {
			return err
		}
	}
	if facts.attributes&windows.FILE_ATTRIBUTE_READONLY == 0 {
		return setInfo(entry, windows.FileDispositionInformation, true)
	}
	return d.removeReadOnly(name, entry)
}

// removeReadOnly puts the attribute back afterwards, for the file's other hard links.
func (d *nativeDir) removeReadOnly(name string, entry ntHandle) error {
	attributes, err := d.open(name, opening{access: windows.FILE_WRITE_ATTRIBUTES})
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(attributes)
	if err := attributes.setReadOnly(false); err != nil {
		return err
	}
	err = setInfo(entry, windows.FileDispositionInformation, true)
	_ = attributes.setReadOnly(true) // The deletion's own error says more.
	return err
}
