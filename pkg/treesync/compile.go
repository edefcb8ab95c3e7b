package treesync

import (
	"cmp"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// Validate checks all that can be checked without reading a file: options,
// patterns and rename rules. The error is a [*RefusalError].
func (s Spec) Validate() error {
	_, err := compile(s)
	return exported(err)
}

// compiler turns a Spec into what the engine takes. It keeps the first mistake.
type compiler struct {
	spec *Spec
	err  error
}

func compile(spec Spec) (*job, error) {
	c := &compiler{spec: &spec}
	c.require(len(spec.From) > 0, "there is no source", "name at least one")
	c.require(!blank(spec.Into), "the destination is blank", "name a directory")
	c.require(spec.BackupDir == "" || !blank(spec.BackupDir), "the backup directory is blank", "name a directory")
	c.require(spec.Jobs >= 0, "the number of jobs is negative", "give 1 or more, or 0 to suit the machine")
	c.require(spec.MaxDelete == nil || *spec.MaxDelete >= 0, "the limit of deletions is negative", "give 0 or more")
	checkChoice(c, "default excludes", spec.DefaultExcludes)
	checkChoice(c, "compare", spec.Compare)

	j := &job{spec: spec, disk: fsys.FromAfero(spec.Filesystem)}
	j.sources = source.Config{DefaultExcludes: spec.DefaultExcludes, Gitignore: spec.Gitignore}
	j.concurrent = j.disk.Caps().Concurrent
	for i := range spec.From {
		compiled := c.source(j, i)
		j.sources.Sources = append(j.sources.Sources, compiled)
		j.concurrent = j.concurrent && c.err == nil && compiled.FS.Caps().Concurrent
	}
	if !j.concurrent {
		j.spec.Jobs = 1
	}
	j.keeping = plan.KeepRules{
		Preserve:        c.patterns("preserve", spec.Preserve.Include, glob.Dialect{Reach: glob.Contents, IgnoreCase: spec.IgnoreCase}),
		PreserveExclude: c.patterns("preserve exclude", spec.Preserve.Exclude, glob.Dialect{IgnoreCase: spec.IgnoreCase}),
		DefaultExcludes: spec.DefaultExcludes,
		NoDelete:        spec.NoDelete,
	}
	j.connectHooks()
	return j, c.err
}

// source merges the spec's rules into those of one source.
func (c *compiler) source(j *job, index int) *source.Source {
	spec, from := c.spec, &c.spec.From[index]
	ignoreCase := *cmp.Or(from.IgnoreCase, &spec.IgnoreCase)
	s := &source.Source{
		Index: index, FS: j.disk, Path: j.path(from.Path),
		Untimed: from.FS != nil || from.Unzip, Optional: from.Optional, Unzip: from.Unzip,

		Include:     c.patterns("include", slices.Concat(spec.Include, from.Include), glob.Dialect{Reach: glob.ContentsIfNamed, IgnoreCase: ignoreCase}),
		Exclude:     c.patterns("exclude", slices.Concat(spec.Exclude, from.Exclude), glob.Dialect{Reach: glob.Contents, IgnoreCase: ignoreCase}),
		Symlinks:    cmp.Or(from.Symlinks, spec.Symlinks),
		NoEmptyDirs: *cmp.Or(from.NoEmptyDirs, &spec.NoEmptyDirs),

		Strip: from.Strip, Flatten: from.Flatten,
		Duplicates: cmp.Or(from.Duplicates, spec.Duplicates),

		Recipe:  c.recipe(spec.FileMode, spec.Expand, spec.Tokens).With(c.recipe(from.FileMode, from.Expand, from.Tokens)),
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
			Recipe:  c.recipe(rule.FileMode, rule.Expand, rule.Tokens),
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

func (c *compiler) patterns(role string, texts []string, dialect glob.Dialect) *glob.Set {
	var patterns []*glob.Pattern
	for _, text := range texts {
		pattern, err := glob.Parse(text, dialect)
		if err != nil {
			c.refuse(fmt.Sprintf("bad %s pattern %.80q: %v", role, text, err), "correct or remove it")
			break
		}
		patterns = append(patterns, pattern)
	}
	return glob.NewSet(patterns)
}

func (c *compiler) recipe(mode fs.FileMode, expand, tokens map[string]string) source.Recipe {
	return source.Recipe{Perm: c.mode(mode), Expand: source.NewValues(expand), Tokens: source.NewValues(tokens)}
}

func (c *compiler) mode(mode fs.FileMode) fs.FileMode {
	c.require(mode == mode.Perm(), fmt.Sprintf("the mode %#o has more than permission bits", uint32(mode)), "give at most 0o777")
	return mode
}

func checkChoice[T option.Choice[T]](c *compiler, name string, value T) {
	if _, err := option.Parse[T](string(value)); err != nil && value != "" {
		c.refuse(name+": "+err.Error(), "")
	}
}

func (c *compiler) require(ok bool, cause, advice string) {
	if !ok {
		c.refuse(cause, advice)
	}
}

func (c *compiler) refuse(cause, advice string) {
	if c.err == nil {
		c.err = report.Refuse(report.ErrInvalidSpec, "", cause, advice)
	}
}

func blank(path string) bool { return strings.TrimSpace(path) == "" }
