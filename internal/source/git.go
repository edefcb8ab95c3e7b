package source

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/gitfiles"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

// askGit limits a source that is a directory to what Git lists.
func (r *Root) askGit(ctx context.Context) error {
	if r.At.Info.Type != fsys.Directory {
		return nil
	}
	var paths []string
	err := errors.New("it is not on a disk")
	if r.FS.Caps().Disk {
		paths, err = gitfiles.List(ctx, r.At.Path)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		terms := r.tree.Log.Terms
		return report.Refuse(report.ErrBadSource, r.Label,
			fmt.Sprintf("cannot ask Git about the source %q: %v", r.Label, err),
			fmt.Sprintf("use %s only inside a repository; %s needs none", terms.Spell(option.Git), terms.Spell(option.Gitignore)))
	}
	r.usesGit, r.Scope.inGit = true, pathtree.Tree{}
	for _, path := range paths {
		r.Scope.inGit.Add(glob.Compose(path))
	}
	// The list says what is selected. The rules say why not, and cover files that are yet to come.
	r.Scope.ignores = r.GitRulesAbove()
	return nil
}

// DropIgnoreRules makes the scope select all that the ignore files above it ignore.
func (s *Scope) DropIgnoreRules() { s.ignores = nil }

// GitRulesAbove returns the rules of the source's repository that lie outside the
// source, as they stand at its top.
func (r *Root) GitRulesAbove() (rules glob.Ignores) {
	top := gitfiles.Top(r.At.Path)
	below, err := filepath.Rel(top, r.At.Path)
	if top == "" || err != nil {
		return nil
	}
	add := func(path string) {
		text, _ := readTextAt(r.FS, path) // Git, too, passes over what it cannot read.
		if file, err := glob.ParseIgnore(path, text); err == nil {
			rules = rules.With(file)
		}
	}
	add(filepath.Join(top, ".git", "info", "exclude"))
	dir := top
	for _, name := range pathtree.Split(filepath.ToSlash(below)) {
		add(filepath.Join(dir, GitignoreName))
		rules, dir = rules.Enter(name), filepath.Join(dir, name)
	}
	return rules
}
