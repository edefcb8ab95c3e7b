package treesync

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/transform"
)

// This file compiles what chooses and shapes a source's files: patterns, rules and hooks.

// source merges the spec's rules into those of one source.
func (c *compiled) source(index int) *source.Source {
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
		Ignore:      c.ignoreRules(spec.Ignore, ignoreCase),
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
	c.choice(option.SymlinkRule, string(s.Symlinks))
	c.choice(option.DuplicateRule, string(s.Duplicates))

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

func (c *compiler) patterns(role string, texts []string, dialect glob.Dialect) *glob.Set {
	key := patternList{fmt.Sprintf("%q", texts), dialect}
	if set := c.sets[key]; set != nil {
		return set
	}
	var patterns []*glob.Pattern
	for _, text := range texts {
		pattern, err := c.budget.Parse(text, dialect)
		if errors.Is(err, glob.ErrTooMany) {
			c.fail(report.Refuse(report.ErrLimit, "", err.Error(), "use fewer, or wildcards in place of braces"))
		} else if err != nil {
			c.refuse(fmt.Sprintf("bad %s pattern %.80q: %v", role, text, err), "correct or remove it")
		}
		if c.err != nil {
			return glob.NewSet(nil)
		}
		patterns = append(patterns, pattern)
	}
	c.sets[key] = glob.NewSet(patterns)
	return c.sets[key]
}

// ignoreRules returns nil if there are no rules.
func (c *compiler) ignoreRules(lines []string, ignoreCase bool) *glob.IgnoreFile {
	if len(lines) == 0 {
		return nil
	}
	key := patternList{fmt.Sprintf("%q", lines), glob.Dialect{IgnoreCase: ignoreCase}}
	if rules := c.ignores[key]; rules != nil {
		return rules
	}
	rules, err := glob.ParseIgnoreRules(lines, ignoreCase, &c.budget)
	if errors.Is(err, glob.ErrTooMany) {
		c.fail(report.Refuse(report.ErrLimit, "", err.Error(), "use fewer"))
	} else if err != nil {
		c.refuse("bad ignore rule "+err.Error(), "correct or remove it")
	}
	c.ignores[key] = rules
	return rules
}

func (c *compiler) files(paths []string) pathtree.Tree {
	if paths == nil {
		return nil
	}
	tree, isWhole := pathtree.Tree{}, false
	for _, given := range paths {
		clean, isInside := cleanListed(given)
		c.require(isInside, fmt.Sprintf("the listed file %s is not inside its source", report.Quote(given)), "list paths relative to the source")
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

// cleanListed normalises a path that must stay inside a tree. A leading slash is dropped.
func cleanListed(given string) (clean string, isInside bool) {
	clean = path.Clean(strings.TrimLeft(filepath.ToSlash(given), "/"))
	leadsOut := filepath.VolumeName(given) != "" || slices.Contains(pathtree.Split(clean), "..")
	return clean, !leadsOut && given != ""
}

// recipe compiles what a rule does to a file. The spec and a source have the same fields.
func (c *compiled) recipe(rule Matching) transform.Recipe {
	var replacements []transform.Replace
	for _, given := range rule.Replace {
		parsed, err := transform.ParseReplace(given.Match, given.To)
		if err != nil {
			c.refuse(fmt.Sprintf("bad replacement of %#q by %#q: %v", given.Match, given.To, err), "correct the rule, whose match is a regular expression")
			break
		}
		replacements = append(replacements, parsed)
	}
	c.choice(option.LineEnding, string(rule.EOL))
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

func (c *compiler) mode(mode fs.FileMode) fs.FileMode {
	c.require(mode == mode.Perm(), fmt.Sprintf("the mode %#o has more than permission bits", uint32(mode)), "give at most 0o777")
	return mode
}

// addHooks gives each hook the answer that does no harm if it panics.
func (c *compiled) addHooks() {
	spec := c.spec
	if spec.Keep != nil {
		c.job.Rules.Hook = func(path string, entryType fsys.Type) bool {
			return callback.Ask(c.gate, true, func() bool { return spec.Keep(path, EntryType(entryType.String())) })
		}
	}
	if spec.SkipDir != nil {
		c.job.Sources.SkipDir = func(source int, path string) bool {
			return callback.Ask(c.gate, true, func() bool { return spec.SkipDir(source, path) })
		}
	}
	if spec.EachFile != nil {
		c.job.Sources.EachFile = c.eachFile
	}
}

func (c *compiled) eachFile(placed *source.Placement) error {
	file := File{
		Source: placed.Source, SourcePath: placed.SourcePath, Path: placed.Path,
		Type: EntryType(placed.Type.String()), Size: placed.Size, SourceMode: placed.SourceMode,
	}
	err := callback.Ask(c.gate, callback.ErrPanicked, func() error { return c.spec.EachFile(&file) })
	placed.Path, placed.Skip, placed.Mode = file.Path, file.Skip, file.Mode
	if rewrite := file.Transform; rewrite != nil {
		placed.Transform = func(content []byte) ([]byte, error) {
			err := callback.ErrPanicked
			c.gate.Call(func() { content, err = rewrite(content) })
			return content, err
		}
	}
	return err
}
