package filesystems

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/afero"
)

// errFailure is all that an SFTP server says of most errors.
var errFailure = errors.New(`sftp: "Failure" (SSH_FX_FAILURE)`)

// SFTP gives the disk the habits of afero's sftpfs: whole seconds, no inodes, a
// Rename that does not overwrite, and no way to read or make a link.
type SFTP struct {
	afero.Fs
	// Home is where relative paths start.
	Home string
}

func (s SFTP) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Home, name)
}

func vague(err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR) {
		return fs.ErrNotExist
	}
	return errFailure
}

func (s SFTP) Stat(name string) (fs.FileInfo, error)  { return remote(s.Fs.Stat(s.resolve(name))) }
func (s SFTP) Lstat(name string) (fs.FileInfo, error) { return remote(os.Lstat(s.resolve(name))) }
func (s SFTP) Remove(name string) error               { return vague(s.Fs.Remove(s.resolve(name))) }

func (s SFTP) Mkdir(name string, perm fs.FileMode) error {
	return vague(s.Fs.Mkdir(s.resolve(name), perm))
}

func (s SFTP) MkdirAll(name string, perm fs.FileMode) error {
	return vague(s.Fs.MkdirAll(s.resolve(name), perm))
}

func (s SFTP) Chmod(name string, mode fs.FileMode) error {
	return vague(s.Fs.Chmod(s.resolve(name), mode))
}

func (s SFTP) Chtimes(name string, accessed, modified time.Time) error {
	return vague(s.Fs.Chtimes(s.resolve(name), accessed.Truncate(time.Second), modified.Truncate(time.Second)))
}

func (s SFTP) Rename(from, to string) error {
	if _, err := s.Lstat(to); err == nil {
		return errFailure
	}
	return vague(s.Fs.Rename(s.resolve(from), s.resolve(to)))
}

func (s SFTP) Open(name string) (afero.File, error) {
	file, err := s.Fs.Open(s.resolve(name))
	if err != nil {
		return nil, vague(err)
	}
	return remoteFile{file}, nil
}

// OpenFile sets the mode even of a file that was there, as sftpfs does.
func (s SFTP) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	file, err := s.Fs.OpenFile(s.resolve(name), flag, 0o666)
	if err != nil {
		return nil, vague(err)
	}
	return remoteFile{file}, s.Chmod(name, perm)
}

type remoteFile struct{ afero.File }

func (f remoteFile) Stat() (fs.FileInfo, error) { return remote(f.File.Stat()) }

func (remoteFile) Sync() error { return nil }

func (f remoteFile) Readdir(count int) ([]fs.FileInfo, error) {
	files, err := f.File.Readdir(count)
	for i, file := range files {
		files[i] = remoteInfo{file}
	}
	return files, vague(err)
}

func remote(file fs.FileInfo, err error) (fs.FileInfo, error) {
	if err != nil {
		return nil, vague(err)
	}
	return remoteInfo{file}, nil
}

type remoteInfo struct{ fs.FileInfo }

func (i remoteInfo) ModTime() time.Time { return i.FileInfo.ModTime().Truncate(time.Second) }
func (remoteInfo) Sys() any             { return struct{}{} }
