package treesync

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// This file finds what a spec names besides its sources and destination: the
// backup directory, the ignore file, and the paths to protect.

// openSources finds everything that the spec names, as things stand now.
func (j *job) openSources(inputs source.Inputs) (tree *source.Tree, err error) {
	if inputs.Backup, err = j.locateBackup(inputs.Dest); err != nil {
		return nil, err
	}
	if inputs.Ignore, err = j.readIgnoreFiles(); err != nil {
		return nil, err
	}
	if tree, err = source.Open(&j.sources, inputs); err != nil {
		return nil, err
	}
	for _, root := range tree.Roots {
		if tree.IsOutput(root.At.Info.ID) {
			tree.Close()
			return nil, report.Refuse(report.ErrOverlap, root.Path,
				fmt.Sprintf("the source %q is the backup directory", root.Path), "keep the backups elsewhere")
		}
	}
	return tree, nil
}

func (j *job) locateBackup(dest *fsys.Location) (*fsys.Location, error) {
	if j.spec.BackupDir == "" {
		return nil, nil
	}
	path := j.path(j.spec.BackupDir)
	backup, err := plan.LocateDir(j.disk, path, "the backup directory")
	if err != nil {
		return nil, err
	}
	if _, inside := dest.Within(backup); inside {
		return nil, report.Refuse(report.ErrOverlap, path,
			fmt.Sprintf("the backup directory %q is the destination or holds it", path), "keep the backups in a directory of their own")
	}
	return backup, nil
}

// readIgnoreFiles reads the ignore file in Dir or, if it is not there, those in the sources.
func (j *job) readIgnoreFiles() (map[*source.Source]*glob.IgnoreFile, error) {
	name := j.spec.IgnoreFile
	if name == "" {
		return nil, nil
	}
	shared, err := readIgnoreFile(j.disk, j.path(name))
	files := map[*source.Source]*glob.IgnoreFile{}
	for _, from := range j.sources.Sources {
		file := shared
		if shared == nil && err == nil && !filepath.IsAbs(name) {
			file, err = readIgnoreFile(from.FS, fsys.Join(from.Path, name))
		}
		if file != nil {
			files[from] = file
		}
	}
	if err == nil && len(files) == 0 {
		err = report.Refuse(report.ErrInvalidSpec, j.path(name),
			fmt.Sprintf("the ignore file %q does not exist, here or in a source", j.path(name)), "check the path")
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
		file, err = source.ReadIgnoreFile(&cursor, fsys.RootRef(parent, ""), name, path)
	}
	if _, isRefusal := errors.AsType[*report.Refusal](err); err != nil && !isRefusal {
		err = report.Refuse(report.ErrInvalidSpec, path,
			fmt.Sprintf("cannot read the ignore file %q: %v", path, report.Cause(err)), "check the path and its permissions")
	}
	return file, err
}

// keepingIn returns the keeping rules, with what the sync itself needs protected.
func (j *job) keepingIn(dest *fsys.Location) (plan.KeepRules, error) {
	var needed []*fsys.Location
	for _, from := range j.spec.From {
		if from.FS == nil {
			needed = append(needed, fsys.LinksOn(j.disk, j.path(from.Path))...)
		}
	}
	for _, given := range append([]string{j.spec.BackupDir, j.spec.IgnoreFile}, j.spec.Protect...) {
		if given == "" {
			continue
		}
		needed = append(needed, fsys.LinksOn(j.disk, j.path(given))...)
		if at, err := fsys.Locate(j.disk, j.path(given)); err == nil {
			needed = append(needed, at)
		} else if !fsys.BadPath(err) && !errors.Is(err, fs.ErrPermission) {
			return plan.KeepRules{}, report.Failure("reach", j.path(given), err)
		}
	}
	keeping := j.keeping
	keeping.Protected = pathtree.Tree{}
	for _, at := range needed {
		if path, inside := at.Within(dest); inside && path != "" {
			keeping.Protected.Cover(path)
		}
	}
	return keeping, nil
}
