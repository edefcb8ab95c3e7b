// Package source works out what the sources give: it filters them, places
// their files and lays them over each other.
//
// [Open] gives the wanted tree, which needs no destination. [Tree.Walk] reads all of it in
// order, and the planner reads it a directory at a time from [Tree.Top]. Below both,
// [Filters] is the one way down a source, which the review and the watcher use too.
package source

import (
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/transform"
)

// Config is the sources of a sync, and what applies to them all.
type Config struct {
	Sources         []*Source
	DefaultExcludes option.DefaultExcludes
	// Gitignore reads the .gitignore files in the sources, and Git runs git to list their files.
	Gitignore, Git bool
	// IgnoreFiles are looked for from Dir on FS, and then in each source.
	IgnoreFiles []string
	FS          fsys.Filesystem
	Dir         string
	// Budget is what the patterns have spent. The ignore files that bear on one directory share the rest.
	Budget glob.Budget
	// SkipDir, unless nil, excludes directories, by the index of a source and a path in it.
	SkipDir func(source int, path string) bool
	// EachFile, unless nil, has the last word on every file.
	EachFile func(*Placement) error
}

// Concurrent reports whether several goroutines may read the sources at once.
func (c *Config) Concurrent() bool {
	return !slices.ContainsFunc(c.Sources, func(s *Source) bool { return !s.FS.Caps().Concurrent })
}

// Source is one source, with the rules of its task merged in. A field without a comment
// is that of spec.Source.
type Source struct {
	// Index is its place among the sources.
	Index int
	FS    fsys.Filesystem
	// Path is on FS, and Label is what messages call it.
	Path, Label string
	Optional    bool
	Unpack      bool

	// Files, unless nil, holds the only paths to select.
	Files            pathtree.Tree
	Include, Exclude *glob.Set
	// Ignore, unless nil, holds rules that outrank the ignore files.
	Ignore      *glob.IgnoreFile
	Symlinks    option.Symlinks
	NoEmptyDirs bool

	Strip   int
	Flatten bool
	// Name, unless empty, is the name of a single file's copy, whatever the rename rules say.
	Name string
	// Into is clean and slash-separated; the destination's root is "".
	Into       string
	Duplicates option.Duplicates

	// Recipe applies to every file, and Matching adds to it for some.
	Recipe   transform.Recipe
	Matching []Matching
	// DirPerm, unless zero, replaces the permissions of directories.
	DirPerm fs.FileMode
}

// Matching adds a recipe for the files that its patterns match.
type Matching struct {
	Include, Exclude *glob.Set
	Recipe           transform.Recipe
}

// Placement is what Config.EachFile sees, and may change, of a file. Its fields are
// those of spec.File.
type Placement struct {
	Source     int
	SourcePath string
	Type       fsys.Type
	Size       int64
	SourceMode fs.FileMode
	Path       string
	Skip       bool
	Mode       fs.FileMode
	Transform  func(content []byte) ([]byte, error)
}

// Target returns where in the destination an entry of the source would land,
// filters and EachFile aside. Stripped and flattened directories land nowhere.
func (s *Source) Target(sourcePath string, isDir bool) (string, bool) {
	names := pathtree.Split(sourcePath)
	if len(names) <= s.Strip || (isDir && s.Flatten) {
		return "", false
	}
	dirs, name := names[s.Strip:len(names)-1], names[len(names)-1]
	if s.Flatten {
		dirs = nil
	}
	if !isDir {
		var err error
		name, err = s.newName(s.renamesOf(sourcePath), name)
		if err != nil {
			return "", false
		}
	}
	return path.Join(s.Into, path.Join(dirs...), name), true
}

// renamesOf returns the rename rules for a file, those of Matching included.
func (s *Source) renamesOf(sourcePath string) []transform.Rename {
	renames := s.Recipe.Renames
	for _, rule := range s.Matching {
		if len(rule.Recipe.Renames) == 0 {
			continue
		}
		isIncluded := rule.Include.Empty() || rule.Include.Root().MatchPath(sourcePath) != nil
		if isIncluded && rule.Exclude.Root().MatchPath(sourcePath) == nil {
			renames = slices.Concat(renames, rule.Recipe.Renames)
		}
	}
	return renames
}

// IsPlain reports whether the source keeps its shape, and selects all that is not excluded.
func (s *Source) IsPlain() bool {
	reshapes := s.Unpack || s.Flatten || s.Strip > 0
	return !reshapes && s.Include.Empty() && s.Files == nil
}

// renamesFiles reports whether any file may land under another name than its own.
func (s *Source) renamesFiles() bool {
	hasRenames := func(m Matching) bool { return len(m.Recipe.Renames) > 0 }
	return s.Name != "" || len(s.Recipe.Renames) > 0 || slices.ContainsFunc(s.Matching, hasRenames)
}

// Locate finds a source, or returns nil if it is missing.
func (s *Source) Locate() (*fsys.Location, error) {
	at, err := fsys.Locate(s.FS, s.Path)
	switch {
	case fsys.Absent(err):
		return nil, nil
	case err != nil && !fsys.BadPath(err):
		return nil, report.Failure("read", s.Label, err)
	case err != nil:
		return nil, report.Refuse(report.ErrBadSource, s.Label,
			fmt.Sprintf("the source %s cannot be reached: %v", report.Quote(s.Label), report.Cause(err)), "check the path")
	case !at.Exists():
		return nil, nil
	}
	return at, nil
}
