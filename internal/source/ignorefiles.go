package source

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/report"
)

// readIgnoreFiles reads the ignore file in Dir or, if it is not there, those in the sources.
func (c *Config) readIgnoreFiles() (map[*Source]*glob.IgnoreFile, error) {
	if len(c.IgnoreFiles) == 0 {
		return nil, nil
	}
	name := c.IgnoreFiles[0]
	path := fsys.Join(c.Dir, name)
	shared, err := readIgnoreFile(c.FS, path)
	files := map[*Source]*glob.IgnoreFile{}
	for _, from := range c.Sources {
		file := shared
		if shared == nil && err == nil && !filepath.IsAbs(name) {
			file, err = readIgnoreFile(from.FS, fsys.Join(from.Path, name))
		}
		if file != nil {
			files[from] = file
		}
	}
	if err == nil && len(files) == 0 {
		err = report.Refuse(report.ErrInvalidSpec, path,
			fmt.Sprintf("the ignore file %q does not exist, here or in a source", path), "check the path")
	}
	return files, err
}

// readIgnoreFile returns nil if there is no such file.
func readIgnoreFile(on fsys.Filesystem, path string) (file *glob.IgnoreFile, err error) {
	at, err := fsys.Locate(on, path)
	switch {
	case fsys.Absent(err) || err == nil && !at.Exists():
		return nil, nil
	case err == nil && at.Info.Type != fsys.File:
		err = errors.New("it is not a file")
	case err == nil:
		var cursor fsys.Cursor
		defer cursor.Close()
		parent, name := at.Parent()
		file, err = ReadIgnoreFile(&cursor, fsys.RootRef(parent, ""), name, path)
	}
	if _, isRefusal := errors.AsType[*report.Refusal](err); err != nil && !isRefusal {
		err = report.Refuse(report.ErrInvalidSpec, path,
			fmt.Sprintf("cannot read the ignore file %q: %v", path, report.Cause(err)), "check the path and its permissions")
	}
	return file, err
}
