package treesync

import (
	"cmp"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// sources compiles the sources, and what applies to them all.
func (c *compiler) sources() source.Config {
	spec := c.spec
	config := source.Config{
		DefaultExcludes: spec.DefaultExcludes,
		Gitignore:       spec.Gitignore,
		IgnoreFiles:     spec.IgnoreFiles,
		FS:              c.job.FS,
		Dir:             spec.Dir,
		EachFile:        c.eachFile(),
	}
	if spec.IgnoreFile != "" {
		config.IgnoreFiles = slices.Concat([]string{spec.IgnoreFile}, spec.IgnoreFiles)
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
	s := &source.Source{
		Index: index, FS: c.job.FS, Path: c.job.Path(from.Path),
		Optional: from.Optional, Unzip: from.Unzip,

		Include:     c.patterns("include", slices.Concat(spec.Include, from.Include), glob.Dialect{Reach: glob.ContentsIfNamed, IgnoreCase: ignoreCase}),
		Exclude:     c.patterns("exclude", slices.Concat(spec.Exclude, from.Exclude), glob.Dialect{Reach: glob.Contents, IgnoreCase: ignoreCase}),
		Symlinks:    cmp.Or(from.Symlinks, spec.Symlinks),
		NoEmptyDirs: *cmp.Or(from.NoEmptyDirs, &spec.NoEmptyDirs),

		Strip: from.Strip, Flatten: from.Flatten,
		Duplicates: cmp.Or(from.Duplicates, spec.Duplicates),

		Recipe:  c.recipe(spec.FileMode, spec.Expand, spec.Tokens, spec.Replace, spec.EOL).With(c.recipe(from.FileMode, from.Expand, from.Tokens, from.Replace, from.EOL)),
		DirPerm: c.mode(cmp.Or(from.DirMode, spec.DirMode)),
	}
	c.require(from.FS != nil || !blank(from.Path), "a source is blank", "name a directory or a file")
	c.require(from.Strip >= 0, "strip is negative", "give 0 or more")
	c.require(s.DirPerm == 0 || s.DirPerm&0o500 == 0o500,
		fmt.Sprintf("the directory mode %o would lock the owner out", uint32(s.DirPerm)), "give one with read and search permission, such as 755")
	checkChoice(c, "symlinks", s.Symlinks)
	checkChoice(c, "duplicates", s.Duplicates)

	var err error
	if s.Into, err = source.CleanPath(strings.ReplaceAll(from.Into, `\`, "/")); err != nil {
		c.refuse("a source's subdirectory: "+err.Error(), "give a path inside the destination")
	}
	if from.FS != nil {
		s.Path = cmp.Or(from.Path, ".")
		if s.FS, err = fsys.FromFS(from.FS, c.volumeOf(index)); err != nil {
			c.err = cmp.Or(c.err, error(report.Refuse(report.ErrBadSource, s.Path, "cannot read the archive: "+err.Error(), "")))
		}
	}
	for _, rule := range slices.Concat(spec.Rename, from.Rename) {
		parsed, err := source.ParseRename(rule.Match, rule.To)
		if err != nil {
			c.refuse(fmt.Sprintf("bad rename of %#q to %#q: %v", rule.Match, rule.To, err), "correct the rule, whose match is a regular expression")
		}
		s.Renames = append(s.Renames, parsed)
	}
	for _, rule := range slices.Concat(spec.Matching, from.Matching) {
		s.Matching = append(s.Matching, source.Matching{
			Include: c.patterns("matching", rule.Include, glob.Dialect{IgnoreCase: ignoreCase}),
			Exclude: c.patterns("matching", rule.Exclude, glob.Dialect{IgnoreCase: ignoreCase}),
			Recipe:  c.recipe(rule.FileMode, rule.Expand, rule.Tokens, rule.Replace, rule.EOL),
		})
	}
	return s
}

// volumeOf numbers a source's fs.FS by the first source that has it, so that
// one file given twice is known for one.
func (c *compiler) volumeOf(index int) uint64 {
	this := reflect.ValueOf(c.spec.From[index].FS)
	for i, from := range c.spec.From[:index] {
		other := reflect.ValueOf(from.FS)
		if from.FS != nil && other.Type() == this.Type() &&
			(this.Kind() == reflect.Map && this.Pointer() == other.Pointer() || this.Comparable() && this.Equal(other)) {
			return uint64(i + 1)
		}
	}
	return uint64(index + 1)
}

func (c *compiler) recipe(mode fs.FileMode, expand, tokens map[string]string, replace []Replace, eol EOL) source.Recipe {
	var rules []source.Replace
	for _, rule := range replace {
		parsed, err := source.ParseReplace(rule.Match, rule.To)
		if err != nil {
			c.refuse(fmt.Sprintf("bad replacement of %#q by %#q: %v", rule.Match, rule.To, err), "correct the rule, whose match is a regular expression")
			break
		}
		rules = append(rules, parsed)
	}
	checkChoice(c, "eol", eol)
	recipe := source.TextRecipe(expand, tokens, rules, eol)
	recipe.Perm = c.mode(mode)
	return recipe
}

func (c *compiler) eachFile() func(*source.Placement) error {
	hook := c.spec.EachFile
	if hook == nil {
		return nil
	}
	return func(placed *source.Placement) error {
		file := File{Source: placed.Source, SourcePath: placed.SourcePath, Path: placed.Path}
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
