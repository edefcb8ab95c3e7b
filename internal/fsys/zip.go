package fsys

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/option"
)

// FromZip adapts an archive. It indexes the entries itself, because
// zip.Reader.Open quietly repairs a name that leads outside, and rejects one
// that is not UTF-8. Duplicates settles two different entries of one name.
func FromZip(archive *zip.Reader, volume uint64, duplicates option.Duplicates) (Filesystem, error) {
	tree := zipTree{entries: map[string]*zipEntry{".": {name: "."}}, volume: volume}
	for _, file := range archive.File {
		if err := tree.add(file, duplicates); err != nil {
			return nil, fmt.Errorf("the entry %q %w", file.Name, err)
		}
	}
	return &readOnlyFS{tree: tree, caps: FSCaps{Concurrent: true, Immutable: true, Checksummed: true}}, nil
}

// OpenZip adapts the archive in a file. It stays open until the closer is closed.
func OpenZip(at *Location, duplicates option.Duplicates) (Filesystem, io.Closer, error) {
	content, closer, err := openForRandomAccess(at)
	if err != nil {
		return nil, nil, err
	}
	var entries Filesystem
	archive, err := zip.NewReader(content, at.Info.Size)
	if err == nil || errors.Is(err, zip.ErrInsecurePath) {
		entries, err = FromZip(archive, at.Info.ID.Inode^at.Info.ID.Device<<40|1<<62, duplicates)
	}
	if err != nil {
		closeQuietly(closer)
	}
	return entries, closer, err
}

// openForRandomAccess reads a file that is not on disk into memory, since its
// ReadAt may be missing or, like MemMapFs's, unsafe for several goroutines.
func openForRandomAccess(at *Location) (io.ReaderAt, io.Closer, error) {
	if at.FS.Caps().Disk {
		file, err := os.Open(at.Path)
		return file, file, err
	}
	parent, name := at.Parent()
	var cursor Cursor
	defer cursor.Close()
	file, err := cursor.Open(RootRef(parent, ""), name)
	if err != nil {
		return nil, nil, err
	}
	defer closeQuietly(file)
	content, err := io.ReadAll(file)
	return bytes.NewReader(content), nothingToClose{}, err
}

type zipTree struct {
	entries map[string]*zipEntry
	volume  uint64
}

// zipEntry is an fs.FileInfo. A directory that the archive only implies has no file.
type zipEntry struct {
	name     string
	file     *zip.File
	children []fs.DirEntry
}

func (t zipTree) add(file *zip.File, duplicates option.Duplicates) error {
	spelt := strings.ReplaceAll(file.Name, `\`, "/")
	names := slices.DeleteFunc(strings.Split(spelt, "/"), func(name string) bool { return name == "" || name == "." })
	hasDrive := len(spelt) > 2 && spelt[1:3] == ":/"
	switch {
	case len(names) == 0:
		return nil
	case spelt[0] == '/' || hasDrive || slices.ContainsFunc(names, func(name string) bool { return !ValidName(name) }):
		return errors.New("leads out of the destination")
	case len(names) > MaxDepth:
		return fmt.Errorf("is deeper than the limit of %d directories", MaxDepth)
	}
	added := &zipEntry{name: names[len(names)-1], file: file}
	clean, parent, end := strings.Join(names, "/"), t.entries["."], -1
	for i, name := range names {
		end += 1 + len(name)
		entry, isLast := t.entries[clean[:end]], i == len(names)-1
		switch {
		case entry == nil:
			if entry = added; !isLast {
				entry = &zipEntry{name: name}
			}
			t.entries[clean[:end]] = entry
			parent.children = append(parent.children, entry)
		case entry.IsDir() != (!isLast || added.IsDir()):
			return fmt.Errorf("makes %q both a directory and not one", clean[:end])
		case !isLast:
		case entry.IsDir() || duplicates.LastWins():
			entry.file = file
		case entry.file.CRC32 != file.CRC32 && !duplicates.FirstWins():
			return errors.New("stands twice, with different content")
		}
		parent = entry
	}
	return nil
}

func (t zipTree) find(at string) (*zipEntry, error) {
	if entry := t.entries[path.Clean(at)]; entry != nil {
		return entry, nil
	}
	return nil, fs.ErrNotExist
}

func (t zipTree) describe(file fs.FileInfo, path string) Info { return describe(file, t.volume, path) }

func (t zipTree) Lstat(path string) (fs.FileInfo, error) { return t.find(path) }

func (t zipTree) ReadDir(path string) ([]fs.DirEntry, error) {
	entry, err := t.find(path)
	if err != nil {
		return nil, err
	}
	return entry.children, nil
}

func (t zipTree) Open(path string) (fs.File, error) {
	entry, err := t.find(path)
	if err != nil {
		return nil, err
	}
	if entry.IsDir() {
		return zipFile{ReadCloser: io.NopCloser(strings.NewReader("")), entry: entry}, nil
	}
	content, err := entry.file.Open()
	return zipFile{ReadCloser: content, entry: entry}, err
}

// ReadLink reads the entry's content, which is where an archive keeps a link's text.
func (t zipTree) ReadLink(path string) (string, error) {
	const maxLinkText = 4096
	file, err := t.Open(path)
	if err != nil {
		return "", err
	}
	defer closeQuietly(file)
	text, err := io.ReadAll(io.LimitReader(file, maxLinkText))
	return string(text), err
}

type zipFile struct {
	io.ReadCloser
	entry *zipEntry
}

func (f zipFile) Stat() (fs.FileInfo, error) { return f.entry, nil }

func (e *zipEntry) Name() string               { return e.name }
func (e *zipEntry) Type() fs.FileMode          { return e.Mode().Type() }
func (e *zipEntry) Info() (fs.FileInfo, error) { return e, nil }
func (e *zipEntry) IsDir() bool                { return e.Mode().IsDir() }
func (e *zipEntry) Sys() any                   { return nil }

func (e *zipEntry) Size() int64 {
	if e.file == nil {
		return 0
	}
	return int64(e.file.UncompressedSize64)
}

func (e *zipEntry) ModTime() time.Time {
	if e.file == nil {
		return time.Time{}
	}
	return e.file.Modified
}

// Mode trusts only the permissions that a Unix system stored.
func (e *zipEntry) Mode() fs.FileMode {
	if e.file == nil || strings.HasSuffix(e.file.Name, `\`) {
		return fs.ModeDir | usualPerm(Directory)
	}
	const madeOnUnix, madeOnMacOS = 3, 19
	mode := e.file.Mode()
	usual := usualPerm(typeOf(mode))
	if system := e.file.CreatorVersion >> 8; system != madeOnUnix && system != madeOnMacOS {
		return mode.Type() | usual
	}
	return mode.Type() | cmp.Or(mode.Perm(), usual)
}
