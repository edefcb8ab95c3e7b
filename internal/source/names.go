package source

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

// This file checks the names and paths that the user gives for the destination.

// CleanPath normalises a slash-separated path that must stay inside the
// destination. A leading slash is dropped.
func CleanPath(given string) (string, error) {
	clean := path.Clean(strings.TrimLeft(given, "/"))
	names := pathtree.Split(clean)
	for _, name := range names {
		switch {
		case name == "..":
			return "", fmt.Errorf("%s leads out of the destination", report.Quote(given))
		case !fsys.ValidName(name), fsys.IsTempName(name):
			return "", fmt.Errorf("%s cannot be used as a name", report.Quote(name))
		}
	}
	return strings.Join(names, "/"), nil
}

// CheckName fails unless a text can be a Source.Name.
func CheckName(name string) error {
	if strings.Contains(name, "/") || name == "." || name == ".." {
		return fmt.Errorf("%q is a path, and not a file's name; give its directory as the source's into", name)
	}
	_, err := CleanPath(name)
	return err
}

// cleanFilePath is CleanPath for the path of a file, which must end in a name.
func cleanFilePath(given string) (string, error) {
	clean, err := CleanPath(given)
	if err == nil && (clean == "" || strings.HasSuffix(given, "/")) {
		err = errors.New("the new name is empty")
	}
	return clean, err
}
