package treesync

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pack"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/shell"
	"github.com/treesync/treesync/internal/source"
	specs "github.com/treesync/treesync/internal/spec"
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

// withCompiled compiles one spec, and passes it on within its gate.
func withCompiled(ctx context.Context, spec Spec, do func(context.Context, *compiled) error) error {
	shared := newCompiler(&callback.Gate{})
	c, err := shared.compile(spec, shared.adapt(spec.Filesystem))
	if err != nil {
		return err
	}
	ctx, leave := c.gate.Enter(ctx)
	defer leave()
	return do(ctx, c)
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
