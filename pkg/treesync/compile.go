package treesync

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/review"
	"github.com/treesync/treesync/internal/shell"
)

// compiled is a Spec as the engine takes it.
type compiled struct {
	spec *Spec
	job  *engine.Job
	// gate stands between the engine and the spec's callbacks.
	gate *callback.Gate
}

// compiler makes a compiled. It keeps the first mistake.
type compiler struct {
	*compiled
	parsed *parsedPatterns
	err    error
}

// parsedPatterns is the patterns of all the specs of one call, which share a limit.
// A list that several sources or tasks have is parsed, and counted, once.
type parsedPatterns struct {
	budget glob.Budget
	sets   map[patternList]*glob.Set
}

type patternList struct {
	quoted  string
	dialect glob.Dialect
}

func newParsedPatterns() *parsedPatterns { return &parsedPatterns{sets: map[patternList]*glob.Set{}} }

func compile(spec Spec) (*compiled, error) {
	return compileOn(spec, virtual.FromAfero(spec.Filesystem, 0), &callback.Gate{}, newParsedPatterns())
}

// compileOn lets several specs share a filesystem, a gate and their patterns.
func compileOn(spec Spec, on fsys.Writable, gate *callback.Gate, parsed *parsedPatterns) (*compiled, error) {
	c := &compiler{compiled: &compiled{spec: &spec, gate: gate}, parsed: parsed}
	c.checkValues()
	c.checkFilesystems()
	c.job = &engine.Job{
		FS:          on,
		Dir:         spec.Dir,
		Into:        spec.Into,
		BackupDir:   spec.BackupDir,
		TrashDir:    spec.TrashDir,
		NoTrash:     spec.NoTrash,
		Protect:     spec.Protect,
		AllowRoot:   spec.AllowRoot,
		Guards:      review.Guards{AllowEmpty: spec.AllowEmpty, MaxDelete: spec.MaxDelete},
		Strict:      spec.Strict,
		Force:       spec.Force,
		Compare:     spec.Compare,
		Attributes:  c.attributes(),
		CacheDir:    spec.CacheDir,
		DeleteFirst: spec.DeleteFirst,
		Fsync:       spec.Fsync,
		DryRun:      spec.DryRun || spec.Diff,
		Diff:        spec.Diff,
		Jobs:        spec.Jobs,
		Terms:       spec.Terms,
		Chown:       spec.Chown,
		Command:     shell.Job{Line: spec.Exec.Line, Dir: spec.Dir, Env: spec.ExecEnv, Stdout: spec.Exec.Stdout, Stderr: spec.Exec.Stderr},
		Restart:     spec.Restart,
		OnChange:    callback.Through(gate, spec.OnChange, exportedChange),
		OnWarning:   callback.Through(gate, spec.OnWarning, exportedWarning),
		OnProgress:  callback.Through(gate, spec.OnProgress, func(p engine.Progress) Progress { return Progress(p) }),
	}
	c.job.Sources = c.sources()
	c.job.Keep = c.keepRules()
	c.job.Sources.Budget = parsed.budget
	return c.compiled, c.err
}

func (c *compiler) checkValues() {
	spec := c.spec
	c.require(len(spec.From) > 0, "there is no source", "name at least one")
	c.require(!blank(spec.Into), "the destination is blank", "name a directory")
	c.require(spec.BackupDir == "" || !blank(spec.BackupDir), "the backup directory is blank", "name a directory")
	c.require(spec.Jobs >= 0, "the number of jobs is negative", "give 1 or more, or 0 to suit the machine")
	c.require(spec.MaxDelete == nil || *spec.MaxDelete >= 0, "the limit of deletions is negative", "give 0 or more")
	checkChoice(c, "default excludes", spec.DefaultExcludes)
	checkChoice(c, "compare", spec.Compare)
	checkChoice(c, "terms", spec.Terms)
}

func (c *compiler) attributes() plan.Attributes {
	spec := c.spec
	chmod, err := option.ParseModeChanges(spec.Chmod)
	if err != nil {
		c.refuse(fmt.Sprintf("bad %s: %v", spec.Terms.Spell(option.Chmod), err),
			"for a number, use "+spec.Terms.Spell(option.FileMode)+" and "+spec.Terms.Spell(option.DirMode))
	}
	c.require(chmod.Apply(0o755, true)&0o500 == 0o500,
		fmt.Sprintf("the mode %q would lock the owner out of directories", spec.Chmod), "let the owner read and search them, as in u=rwX")
	return plan.Attributes{NoTimes: spec.NoTimes, NoPerms: spec.NoPerms, Chmod: chmod, DirPerm: spec.DirMode.Perm()}
}

func (c *compiler) keepRules() plan.KeepRules {
	spec := c.spec
	rules := plan.KeepRules{
		Preserve:        c.patterns("preserve", spec.Preserve.Include, glob.Dialect{Reach: glob.Contents, IgnoreCase: spec.IgnoreCase}),
		PreserveExclude: c.patterns("preserve exclude", spec.Preserve.Exclude, glob.Dialect{IgnoreCase: spec.IgnoreCase}),
		DefaultExcludes: spec.DefaultExcludes,
		NoDelete:        spec.NoDelete,
		Excluded:        spec.KeepExcluded,
	}
	if spec.Keep != nil {
		rules.Hook = func(path string, entryType fsys.Type) bool {
			keep := true
			c.gate.Call(func() { keep = spec.Keep(path, EntryType(entryType.String())) })
			return keep
		}
	}
	return rules
}

func (c *compiler) patterns(role string, texts []string, dialect glob.Dialect) *glob.Set {
	key := patternList{fmt.Sprintf("%q", texts), dialect}
	if set := c.parsed.sets[key]; set != nil {
		return set
	}
	var patterns []*glob.Pattern
	for _, text := range texts {
		if c.err != nil {
			break
		}
		pattern, err := c.parsed.budget.Parse(text, dialect)
		switch {
		case errors.Is(err, glob.ErrTooMany):
			c.err = report.Refuse(report.ErrLimit, "", err.Error(), "use fewer, or wildcards in place of braces")
		case err != nil:
			c.refuse(fmt.Sprintf("bad %s pattern %.80q: %v", role, text, err), "correct or remove it")
		}
		patterns = append(patterns, pattern)
	}
	if c.err != nil {
		return glob.NewSet(nil)
	}
	c.parsed.sets[key] = glob.NewSet(patterns)
	return c.parsed.sets[key]
}

func (c *compiler) mode(mode fs.FileMode) fs.FileMode {
	c.require(mode == mode.Perm(), fmt.Sprintf("the mode %#o has more than permission bits", uint32(mode)), "give at most 0o777")
	return mode
}

func checkChoice[T option.Choice[T]](c *compiler, name string, value T) {
	if value == "" {
		return
	}
	if _, err := option.Parse[T](string(value)); err != nil {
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
