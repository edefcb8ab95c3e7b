package treesync

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/archive"
	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pack"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/source"
	specs "github.com/treesync/treesync/internal/spec"
	"github.com/treesync/treesync/internal/transform"
)

// compiler turns the specs of one call into jobs. They share a gate, their
// filesystems, and a limit on patterns. It keeps the first mistake.
type compiler struct {
	// gate stands between the engine and the callbacks.
	gate *callback.Gate
	// intoIsOptional is set for Select, which needs no destination.
	intoIsOptional bool
	// volumes lists the filesystems met so far, and adapters has those that are written to.
	volumes  []any
	adapters map[uint64]fsys.Writable
	budget   glob.Budget
	// sets lets a list that several sources or tasks have be parsed, and counted, once.
	sets map[patternList]*glob.Set
	// ignores does the same for lists of ignore rules.
	ignores map[patternList]*glob.IgnoreFile
	err     error
}

type patternList struct {
	quoted  string
	dialect glob.Dialect
}

func newCompiler(gate *callback.Gate) *compiler {
	return &compiler{gate: gate, adapters: map[uint64]fsys.Writable{}, sets: map[patternList]*glob.Set{}, ignores: map[patternList]*glob.IgnoreFile{}}
}

// compiled is a Spec as the engine takes it.
type compiled struct {
	*compiler
	spec *Spec
	job  *engine.Job
}

// with compiles one spec, and passes it on within its gate.
func with(ctx context.Context, spec Spec, do func(context.Context, *compiled) error) error {
	shared := newCompiler(&callback.Gate{})
	c, err := shared.compile(spec, shared.adapt(spec.Filesystem))
	if err != nil {
		return err
	}
	ctx, leave := c.gate.Enter(ctx)
	defer leave()
	return do(ctx, c)
}

// volumeOf numbers a filesystem, so that two sources on one give a file the same ID.
func (c *compiler) volumeOf(filesystem any) uint64 {
	index := slices.IndexFunc(c.volumes, func(known any) bool { return isSame(known, filesystem) })
	if index < 0 {
		index, c.volumes = len(c.volumes), append(c.volumes, filesystem)
	}
	return uint64(index)
}

// isSame is == for two filesystems, which may be maps or otherwise not comparable.
func isSame(a, b any) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	switch {
	case isDisk(a) || isDisk(b):
		return isDisk(a) && isDisk(b)
	case x.Type() != y.Type():
		return false
	case x.Kind() == reflect.Map:
		return x.Pointer() == y.Pointer()
	}
	return x.Comparable() && x.Equal(y)
}

func isDisk(filesystem any) bool {
	switch filesystem.(type) {
	case nil, *afero.OsFs, afero.OsFs:
		return true
	}
	return false
}

// adapt gives the specs that have one Filesystem one adapter, so that their paths compare.
func (c *compiler) adapt(filesystem afero.Fs) fsys.Writable {
	volume := c.volumeOf(filesystem)
	if c.adapters[volume] == nil {
		c.adapters[volume] = virtual.FromAfero(filesystem, volume)
	}
	return c.adapters[volume]
}

func (c *compiler) compile(spec Spec, on fsys.Writable) (*compiled, error) {
	one := &compiled{compiler: c, spec: &spec}
	c.require(len(spec.From) > 0, "there is no source", "name at least one")
	one.makeJob(on)
	return one, c.err
}

// compileUndo returns a job with no sources, and only the options that an undo has.
func (c *compiler) compileUndo(given Spec, id string) (*engine.Job, error) {
	one := &compiled{compiler: c, spec: &Spec{
		Into: given.Into, Dir: given.Dir, CacheDir: given.CacheDir, TrashDir: given.TrashDir, NoTrash: given.NoTrash,
		DryRun: given.DryRun, Allow: given.Allow, Jobs: given.Jobs, Terms: given.Terms,
		OnChange: given.OnChange, OnWarning: given.OnWarning, OnProgress: given.OnProgress,
		Fsync: true, // The run's folder, which has the only other copy, is removed next.
	}}
	c.intoIsOptional = id != ""
	one.makeJob(c.adapt(given.Filesystem))
	return one.job, c.err
}

func (c *compiled) makeJob(on fsys.Writable) {
	spec, gate := c.spec, c.gate
	c.checkValues()
	c.checkFilesystems()
	c.job = &engine.Job{
		Spec:       specs.Spec(*spec),
		FS:         on,
		Attributes: c.attributes(),
		Command:    c.command(),
	}
	c.job.Archive = c.archive()
	c.job.DryRun = spec.DryRun || spec.Diff
	c.job.Scope = c.scope(spec.Only)
	c.job.OnChange = callback.Through(gate, spec.OnChange)
	c.job.OnWarning = callback.Through(gate, spec.OnWarning)
	c.job.OnProgress = callback.Through(gate, spec.OnProgress)
	c.job.Rules = plan.KeepRules{
		Preserve:        c.patterns("preserve", spec.Preserve.Include, glob.Dialect{Reach: glob.Contents, IgnoreCase: spec.IgnoreCase}),
		PreserveExclude: c.patterns("preserve exclude", spec.Preserve.Exclude, glob.Dialect{IgnoreCase: spec.IgnoreCase}),
		DefaultExcludes: spec.DefaultExcludes,
		NoDelete:        spec.NoDelete,
		Excluded:        spec.KeepExcluded,
	}
	c.job.Sources = source.Config{
		DefaultExcludes: spec.DefaultExcludes,
		Gitignore:       spec.Gitignore,
		Git:             spec.Git,
		IgnoreFiles:     spec.IgnoreFiles,
		FS:              on,
		Dir:             spec.Dir,
	}
	for i := range spec.From {
		c.job.Sources.Sources = append(c.job.Sources.Sources, c.source(i))
	}
	c.job.Sources.Budget = c.budget
	c.addHooks()
}

func (c *compiled) checkValues() {
	spec := c.spec
	c.require(!blank(spec.Into) || (c.intoIsOptional && spec.Into == ""), "the destination is blank", "name a directory")
	c.require(spec.BackupDir == "" || !blank(spec.BackupDir), "the backup directory is blank", "name a directory")
	c.require(spec.Jobs >= 0, "the number of jobs is negative", "give 1 or more, or 0 to suit the machine")
	c.require(spec.MaxDelete == nil || *spec.MaxDelete >= 0, "the limit of deletions is negative", "give 0 or more")
	c.choice(option.DefaultExcludeList, string(spec.DefaultExcludes))
	c.choice(option.CompareBy, string(spec.Compare))
	c.choice(option.TermsUsed, string(spec.Terms))
	c.choice(option.PackAs, string(spec.Pack))
	for _, name := range spec.Allow {
		c.choice(option.Allow, string(name))
	}
	terms := spec.Terms
	c.require(!spec.AllOrNothing || !spec.DeleteFirst,
		terms.Spell(option.AllOrNothing)+" builds every copy before it deletes, and "+terms.Spell(option.DeleteFirst)+" deletes first", "drop one")
}

func (c *compiled) command() shell.Job {
	spec, terms := c.spec, c.spec.Terms
	signal, err := shell.ParseSignal(spec.StopSignal)
	if err != nil {
		c.refuse(fmt.Sprintf("bad %s %q: %v", terms.Spell(option.StopSignal), spec.StopSignal, err), "")
	}
	c.require(spec.StopSignal == "" || spec.Restart,
		terms.Spell(option.StopSignal)+" says how to stop a server, and there is none", "add "+terms.Spell(option.Restart))
	return shell.Job{
		Line: spec.Exec.Line, Dir: spec.Dir, Env: spec.ExecEnv,
		Stdout: spec.Exec.Stdout, Stderr: spec.Exec.Stderr,
		StopSignal: signal,
	}
}

// scope returns nil for the whole destination.
func (c *compiled) scope(only []string) pathtree.Scope {
	if only == nil {
		return nil
	}
	c.require(c.spec.Pack == "", "an archive is always packed whole", "leave Spec.Only nil")
	paths := make([]string, len(only))
	for i, given := range only {
		var isInside bool
		paths[i], isInside = cleanListed(given)
		c.require(isInside, fmt.Sprintf("%s, in Spec.Only, is not inside the destination", report.Quote(given)), "list paths relative to the destination")
	}
	return pathtree.Subtrees(paths...)
}

// archive returns nil if the destination is a directory.
func (c *compiled) archive() *pack.Settings {
	if c.spec.Into == "" {
		return nil // Select needs none, and any other call has been refused for that.
	}
	settings, err := pack.Configure(&c.job.Spec, c.job.Attributes.Chmod)
	c.fail(err)
	return settings
}

func (c *compiled) attributes() plan.Attributes {
	spec, terms := c.spec, c.spec.Terms
	chmod, err := option.ParseModeChanges(spec.Chmod)
	if err != nil {
		c.refuse(fmt.Sprintf("bad %s: %v", terms.Spell(option.Chmod), err),
			"for a number, use "+terms.Spell(option.FileMode)+" and "+terms.Spell(option.DirMode))
	}
	c.require(chmod.Apply(0o755, true)&0o500 == 0o500,
		fmt.Sprintf("the mode %q would lock the owner out of directories", spec.Chmod), "let the owner read and search them, as in u=rwX")
	return plan.Attributes{NoTimes: spec.NoTimes, NoPerms: spec.NoPerms, Chmod: chmod, DirPerm: spec.DirMode.Perm()}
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

func (c *compiler) mode(mode fs.FileMode) fs.FileMode {
	c.require(mode == mode.Perm(), fmt.Sprintf("the mode %#o has more than permission bits", uint32(mode)), "give at most 0o777")
	return mode
}

func (c *compiled) choice(name option.Name, value string) {
	if err := name.Check(value); err != nil && value != "" {
		c.refuse(fmt.Sprintf("bad %s: %v", c.spec.Terms.Spell(name), err), "")
	}
}

func (c *compiler) require(ok bool, cause, advice string) {
	if !ok {
		c.refuse(cause, advice)
	}
}

func (c *compiler) refuse(cause, advice string) {
	c.fail(report.Refuse(report.ErrInvalidSpec, "", cause, advice))
}

func (c *compiler) fail(err error) { c.err = cmp.Or(c.err, err) }

func blank(path string) bool { return strings.TrimSpace(path) == "" }

// checkFilesystems refuses the filesystems of afero on which a sync cannot be right.
// Only a Spec can name one, so the advice always names fields.
func (c *compiled) checkFilesystems() {
	const showsItsCache = "is a CacheOnReadFs, which shows the modes of its cache instead of the files' own"
	switch c.spec.Filesystem.(type) {
	case *afero.CacheOnReadFs:
		c.refuse("Spec.Filesystem "+showsItsCache, "give the filesystem that it caches")
	case *afero.RegexpFs:
		c.refuse("Spec.Filesystem is a RegexpFs, which rejects temporary names and does not rename directories",
			"give the filesystem that it wraps, and choose files with Spec.Include and Spec.Preserve")
	}
	for i, from := range c.spec.From {
		if hidesDirectories(cmp.Or(from.Filesystem, c.spec.Filesystem)) && from.FS == nil {
			c.refuse(fmt.Sprintf("From[%d] is on afero's zipfs or tarfs, which hides a directory that has no entry of its own", i),
				"name the archive's file, and set Source.Unpack")
		}
		_, isCache := from.Filesystem.(*afero.CacheOnReadFs)
		setsModes := cmp.Or(from.FileMode, c.spec.FileMode) != 0 && cmp.Or(from.DirMode, c.spec.DirMode) != 0
		if isCache && !setsModes {
			c.refuse(fmt.Sprintf("From[%d].Filesystem %s", i, showsItsCache),
				"give the filesystem that it caches, or set Source.FileMode and Source.DirMode")
		}
	}
}

// hidesDirectories goes by the type's name, so that no program has to link those packages.
func hidesDirectories(on afero.Fs) bool {
	name := fmt.Sprintf("%T", on)
	return name == "*zipfs.Fs" || name == "*tarfs.Fs"
}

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

// placeOnFilesystem sets the source's FS, Path and Label.
func (c *compiled) placeOnFilesystem(s *source.Source, from *Source) {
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
			s.FS = virtual.FromAferoSource(from.Filesystem, c.volumeOf(from.Filesystem))
		}
		return
	}
	switch on := from.FS.(type) {
	case *zip.Reader:
		s.FS = c.zip(on, s)
	case *zip.ReadCloser:
		s.FS = c.zip(&on.Reader, s)
	default:
		s.FS = virtual.FromFS(on, c.volumeOf(on))
	}
}

// zip indexes an archive that the caller has opened.
func (c *compiled) zip(reader *zip.Reader, s *source.Source) fsys.Filesystem {
	options := archive.Options{Label: fmt.Sprintf("From[%d]", s.Index), Terms: c.job.Terms, Duplicates: s.Duplicates}
	entries, err := archive.FromZip(reader, c.volumeOf(reader), options)
	if err != nil {
		c.fail(err)
		return archive.Empty()
	}
	return entries
}

// cleanListed normalises a path that must stay inside a tree. A leading slash is dropped.
func cleanListed(given string) (clean string, isInside bool) {
	clean = path.Clean(strings.TrimLeft(filepath.ToSlash(given), "/"))
	leadsOut := filepath.VolumeName(given) != "" || slices.Contains(pathtree.Split(clean), "..")
	return clean, !leadsOut && given != ""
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
