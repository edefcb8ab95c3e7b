package treesync

import (
	"archive/zip"
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/archive"
	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/transform"
)

// sources compiles the sources, and what applies to them all.
func (c *compiler) sources() source.Config {
	spec := c.spec
	config := source.Config{
		DefaultExcludes: spec.DefaultExcludes,
		Gitignore:       spec.Gitignore,
		Git:             spec.Git,
		SkipDir:         c.skipDir(),
		IgnoreFiles:     spec.IgnoreFiles,
		FS:              c.job.FS,
		Dir:             spec.Dir,
		EachFile:        c.eachFile(),
	}
	for i := range spec.From {
		config.Sources = append(config.Sources, c.source(i))
	}
	return config
}

// source merges the spec's rules into those of one source.
func (c *compiler) source(index int) *source.Source {
	spec, from := c.spec, &c.spec.From[index]
	ignoreCase := *cmp.Or(from.IgnoreCase, &spec.IgnoreCase)
	shared := c.recipe(Matching{FileMode: spec.FileMode, Expand: spec.Expand, Tokens: spec.Tokens, Replace: spec.Replace, EOL: spec.EOL, Rename: spec.Rename})
	own := c.recipe(Matching{FileMode: from.FileMode, Expand: from.Expand, Tokens: from.Tokens, Replace: from.Replace, EOL: from.EOL, Rename: from.Rename})
	s := &source.Source{
		Index:    index,
		Optional: from.Optional,
		Unpack:   from.Unpack,

		Files:       c.files(from.Files),
		Include:     c.patterns("include", slices.Concat(spec.Include, from.Include), glob.Dialect{Reach: glob.ContentsIfNamed, IgnoreCase: ignoreCase}),
		Exclude:     c.patterns("exclude", slices.Concat(spec.Exclude, from.Exclude), glob.Dialect{Reach: glob.Contents, IgnoreCase: ignoreCase}),
		Symlinks:    cmp.Or(from.Symlinks, spec.Symlinks),
		NoEmptyDirs: *cmp.Or(from.NoEmptyDirs, &spec.NoEmptyDirs),

		Strip:      from.Strip,
		Flatten:    from.Flatten,
		Name:       from.Name,
		Duplicates: cmp.Or(from.Duplicates, spec.Duplicates),

		Recipe:  shared.With(own),
		DirPerm: c.mode(cmp.Or(from.DirMode, spec.DirMode)),
	}
	c.placeOnFilesystem(s, from)
	c.require(from.Strip >= 0, "strip is negative", "give 0 or more")
	c.require(s.DirPerm == 0 || s.DirPerm&0o500 == 0o500,
		fmt.Sprintf("the directory mode %o would lock the owner out", uint32(s.DirPerm)), "give one with read and search permission, such as 755")
	checkChoice(c, "symlinks", s.Symlinks)
	checkChoice(c, "duplicates", s.Duplicates)

	var err error
	s.Into, err = source.CleanPath(strings.ReplaceAll(from.Into, `\`, "/"))
	if err != nil {
		c.refuse("a source's subdirectory: "+err.Error(), "give a path inside the destination")
	}
	if err := source.CheckName(from.Name); err != nil {
		c.refuse("a source's name: "+err.Error(), "")
	}
	for _, rule := range slices.Concat(spec.Matching, from.Matching) {
		s.Matching = append(s.Matching, source.Matching{
			Include: c.patterns("matching", rule.Include, glob.Dialect{IgnoreCase: ignoreCase}),
			Exclude: c.patterns("matching", rule.Exclude, glob.Dialect{IgnoreCase: ignoreCase}),
			Recipe:  c.recipe(rule),
		})
	}
	return s
}

// placeOnFilesystem sets the source's FS, Path and Label.
func (c *compiler) placeOnFilesystem(s *source.Source, from *Source) {
	if from.FS == nil && from.Filesystem == nil {
		c.require(!blank(from.Path), "a source is blank", "name a directory or a file")
		s.FS, s.Path = c.job.FS, c.job.Path(from.Path)
		s.Label = s.Path
		return
	}
	c.require(from.FS == nil || from.Filesystem == nil, "a source has both an FS and a Filesystem", "give one")
	s.Path = cmp.Or(from.Path, ".")
	s.Label = path.Join(fmt.Sprintf("From[%d]", s.Index), filepath.ToSlash(s.Path))
	if from.Filesystem != nil {
		s.FS = c.job.FS
		if !isSame(from.Filesystem, c.spec.Filesystem) {
			s.FS = virtual.FromAferoSource(from.Filesystem, c.volumeOf(s.Index))
		}
		return
	}
	switch on := from.FS.(type) {
	case *zip.Reader:
		s.FS = c.zip(on, s)
	case *zip.ReadCloser:
		s.FS = c.zip(&on.Reader, s)
	default:
		s.FS = virtual.FromFS(on, c.volumeOf(s.Index))
	}
}

// zip indexes an archive that the caller has opened.
func (c *compiler) zip(reader *zip.Reader, s *source.Source) fsys.Filesystem {
	options := archive.Options{Label: fmt.Sprintf("From[%d]", s.Index), Terms: c.job.Terms, Duplicates: s.Duplicates}
	entries, err := archive.FromZip(reader, c.volumeOf(s.Index), options)
	if err == nil {
		return entries
	}
	if c.err == nil {
		c.err = err
	}
	return archive.Empty()
}

// volumeOf numbers a source's filesystem by the first source that has it, so that
// two sources on one filesystem give a file the same ID.
func (c *compiler) volumeOf(index int) uint64 {
	this := &c.spec.From[index]
	first := slices.IndexFunc(c.spec.From[:index], func(other Source) bool {
		return isSame(other.FS, this.FS) || isSame(other.Filesystem, this.Filesystem)
	})
	if first < 0 {
		first = index
	}
	return uint64(first + 1)
}

// isSame is == for two filesystems, which may be maps or otherwise not comparable. Nil is the same as nothing.
func isSame[Filesystem any](a, b Filesystem) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	switch {
	case !x.IsValid() || !y.IsValid() || x.Type() != y.Type():
		return false
	case x.Kind() == reflect.Map:
		return x.Pointer() == y.Pointer()
	}
	return x.Comparable() && x.Equal(y)
}

func (c *compiler) files(paths []string) pathtree.Tree {
	if paths == nil {
		return nil
	}
	tree, isWhole := pathtree.Tree{}, false
	for _, given := range paths {
		clean := path.Clean(strings.TrimLeft(filepath.ToSlash(given), "/"))
		leadsOut := filepath.VolumeName(given) != "" || slices.Contains(pathtree.Split(clean), "..")
		c.require(!leadsOut && given != "", fmt.Sprintf("the listed file %s is not inside its source", report.Quote(given)), "list paths relative to the source")
		if clean == "." {
			isWhole = true
		} else {
			tree.Cover(clean)
		}
	}
	if isWhole {
		return nil
	}
	return tree
}

// recipe compiles what a rule does to a file. The spec and a source have the same fields.
func (c *compiler) recipe(rule Matching) transform.Recipe {
	var replacements []transform.Replace
	for _, given := range rule.Replace {
		parsed, err := transform.ParseReplace(given.Match, given.To)
		if err != nil {
			c.refuse(fmt.Sprintf("bad replacement of %#q by %#q: %v", given.Match, given.To, err), "correct the rule, whose match is a regular expression")
			break
		}
		replacements = append(replacements, parsed)
	}
	checkChoice(c, "eol", rule.EOL)
	recipe := transform.TextRecipe(rule.Expand, rule.Tokens, replacements, rule.EOL)
	recipe.Perm = c.mode(rule.FileMode)
	for _, given := range rule.Rename {
		parsed, err := transform.ParseRename(given.Match, given.To)
		if err != nil {
			c.refuse(fmt.Sprintf("bad rename of %#q to %#q: %v", given.Match, given.To, err), "correct the rule, whose match is a regular expression")
		}
		recipe.Renames = append(recipe.Renames, parsed)
	}
	return recipe
}

func (c *compiler) skipDir() func(int, string) bool {
	hook := c.spec.SkipDir
	if hook == nil {
		return nil
	}
	return func(source int, path string) bool {
		skip := true
		c.gate.Call(func() { skip = hook(source, path) })
		return skip
	}
}

func (c *compiler) eachFile() func(*source.Placement) error {
	hook := c.spec.EachFile
	if hook == nil {
		return nil
	}
	return func(placed *source.Placement) error {
		file := File{
			Source: placed.Source, SourcePath: placed.SourcePath, Path: placed.Path,
			Type: EntryType(placed.Type.String()), Size: placed.Size, SourceMode: placed.SourceMode,
		}
		err := callback.ErrPanicked
		c.gate.Call(func() { err = hook(&file) })
		placed.Path, placed.Skip, placed.Mode = file.Path, file.Skip, file.Mode
		if file.Transform != nil {
			placed.Transform = c.transform(file.Transform)
		}
		return err
	}
}

func (c *compiler) transform(hook func([]byte) ([]byte, error)) func([]byte) ([]byte, error) {
	return func(content []byte) ([]byte, error) {
		err := callback.ErrPanicked
		c.gate.Call(func() { content, err = hook(content) })
		return content, err
	}
}
