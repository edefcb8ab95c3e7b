package trash

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
)

// This file reads the folders of version 1. They lie at the top of the trash, are named
// by their dates, and hold only foreign files. Their list has only what the run wrote.

const version1ListName = "written.txt"

var version1Name = regexp.MustCompile(`^\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(_\d+)?$`)

// version1Folders returns this user's folders, the latest first.
func (t *Trash) version1Folders() (folders []*Folder) {
	for _, name := range namesIn(t.At.Path) {
		path := filepath.Join(t.At.Path, name)
		if !version1Name.MatchString(name) || t.checkOurs(path) != nil {
			continue
		}
		if folder, err := t.readFolder(path); err == nil {
			folder.WhyNotKept = "the release that made this run saved no own copies"
			folders = append(folders, folder)
		}
	}
	slices.SortFunc(folders, latestFirst)
	return folders
}

// readVersion1 adds to a history what the folder's files and its list show.
func (f *Folder) readVersion1(h *History) error {
	files, err := f.Files()
	if err != nil {
		return err
	}
	cursor := fsys.Cursor{Capacity: 8}
	defer cursor.Close()
	if err := readVersion1Dir(&cursor, files, h.Root); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err = readLines(filepath.Join(f.Path, version1ListName), func(action string, rest *fields) {
		readVersion1Line(h.Root, action, rest)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// readVersion1Dir takes each directory for one that was deleted, since the format does not tell.
func readVersion1Dir(cursor *fsys.Cursor, dir *fsys.DirRef, into *Entry) error {
	info, err := cursor.Stat(dir.Parent, dir.Name)
	if err != nil {
		return err
	}
	into.Was, into.IsRemoved = fsys.Directory, true
	into.Access = fsys.Access{Perm: info.Perm, Owner: info.Owner}
	entries, err := cursor.List(dir)
	if err != nil {
		return err
	}
	for _, found := range entries {
		if fsys.IsTempName(found.Name) {
			continue
		}
		entry := into.child(found.Name)
		if found.Type != fsys.Directory {
			entry.Was, entry.IsRemoved, entry.Saved = found.Type, true, &Saved{}
		} else if err := readVersion1Dir(cursor, dir.Child(found.Name), entry); err != nil {
			return err
		}
	}
	return nil
}

func readVersion1Line(root *Entry, action string, rest *fields) {
	labelled := func() *fields {
		rest.word()
		return rest
	}
	names := pathtree.Split(rest.text())
	written := Version{Target: labelled().text()}
	written.Size = labelled().number()
	written.Modified = time.Unix(0, labelled().number())
	written.Changed = time.Unix(0, labelled().number())
	written.Inode = uint64(labelled().number())
	if rest.isDamaged || len(names) == 0 || slices.Contains(names, "..") {
		return
	}
	entry := root
	for _, name := range names {
		entry = entry.child(name)
	}
	switch {
	case written.Target != "":
		entry.Became = fsys.Symlink
	case written.Inode == 0 && written.Size == 0:
		entry.Became = fsys.Directory
	default:
		entry.Became = fsys.File
	}
	entry.Written = &written
	if action == "replaced" && !entry.IsRemoved {
		entry.Was, entry.IsRemoved = entry.Became, true
	}
}
