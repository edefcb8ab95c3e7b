package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/gitfiles"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// Git's list says what is selected. Its rules say why something is not, and cover
// what the list cannot: files that are yet to come, and those of the destination.

// gitView is what Git makes of one directory. The zero gitView excludes nothing.
type gitView struct {
	// listed has the names that Git lists here, as keys. It is nil behind a followed link.
	listed    pathtree.Tree
	foldsCase bool
	rules     glob.Ignores
	// inherited, unless nil, ignores the directory, which is entered only for what is tracked in it.
	inherited *glob.IgnoreRule
}

// No entry has these names, so in gitView.listed they can mark the one above them.
const (
	markFile       = "."
	markRepository = ".."
)

// askGit limits a source that is a directory to what Git lists.
//
// Accepted race: a file that is created after Git has answered is left to the next run.
func (r *Root) askGit(ctx context.Context) error {
	if r.At.Info.Type != fsys.Directory {
		return nil
	}
	terms := r.tree.Log.Terms
	needsRepository := fmt.Sprintf("use %s only inside a repository; %s needs none", terms.Spell(option.Git), terms.Spell(option.Gitignore))
	refuse := func(cause, advice string) error {
		return report.Refuse(report.ErrBadSource, r.Label, fmt.Sprintf("cannot ask Git about the source %s: %s", report.Quote(r.Label), cause), advice)
	}
	if !r.FS.Caps().Disk {
		return refuse("it is not on a disk", needsRepository)
	}
	listing, err := r.listByGit(ctx)
	top := gitfiles.Find(r.At.Path).Top
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return refuse("git is not installed", "install it, or use "+terms.Spell(option.Gitignore))
	case err != nil && top == "":
		return refuse(err.Error(), needsRepository)
	case err != nil:
		return refuse(err.Error(), "")
	}
	view := r.gitAbove(listing.UserIgnoreFile, listing.IgnoresCase, &r.Filters.budget)
	isEmpty := len(listing.Files)+len(listing.Repositories)+len(listing.Unfetched) == 0
	if isEmpty && top != r.At.Path && r.gitIgnoresAll(view) {
		return nil // It was named outright, so it is read in full.
	}
	view.listed = listing.names
	r.usesGit, r.Filters.git = true, view
	r.Unfetched, r.Sparse = listing.Unfetched, listing.Sparse
	return nil
}

// gitIgnoresAll reports whether Git would ignore a file of any name at the top of the
// source: by a rule such as "dist" or "dist/*", or by "*" in the source's own .gitignore.
func (r *Root) gitIgnoresAll(view gitView) bool {
	const matchedOnlyByAStar = "\x00\x00\x00\x00\x00"
	r.addGitRules(&view, filepath.Join(r.At.Path, GitignoreName), new(r.Filters.budget))
	return view.ruleFor(matchedOnlyByAStar, false) != nil
}

// IsLFSPointer reports whether a file that Git lists only stands for one in Git LFS.
func (f File) IsLFSPointer(w *work.Worker) bool {
	const signature = "version https://git-lfs.github.com/spec/"
	const shortest, longest = 120, 1024
	if !f.root.usesGit {
		return false
	}
	info, err := f.Stat(w)
	if err != nil || info.Size < shortest || info.Size > longest {
		return false
	}
	content, err := f.openPlain(w)
	if err != nil {
		return false // The copy will report it.
	}
	defer content.Close()
	head := make([]byte, len(signature))
	_, err = io.ReadFull(content.Reader, head)
	return err == nil && string(head) == signature && gitfiles.UsesLFS(w.Context(), f.DiskPath())
}

// list fills in listed.
func (g *gitView) list(listing *gitfiles.Listing) {
	g.listed = pathtree.Tree{}
	for _, path := range listing.Files {
		g.listed.Add(g.key(path))
	}
	// A file that has taken the place of a tracked directory is listed along with what was in that.
	for _, path := range listing.Files {
		if below := g.listed.Below(g.key(path)); len(below) > 0 {
			below[markFile] = pathtree.Tree{}
		}
	}
	for _, path := range listing.Repositories {
		g.listed.Add(g.key(path) + "/" + markRepository)
	}
}

// key gives one spelling to the names that Git takes for one.
func (g *gitView) key(name string) string {
	if runtime.GOOS == "darwin" { // Only there does Git list names composed.
		name = glob.Compose(name)
	}
	return g.fold(name)
}

// fold is for names and for the text of rules, which then match as core.ignoreCase says.
func (g *gitView) fold(text string) string {
	if g.foldsCase {
		return glob.FoldCase(text)
	}
	return text
}

// addRules takes an ignore file that lies in the directory.
func (g *gitView) addRules(label string, text []byte, budget *glob.Budget) error {
	rules, err := glob.ParseIgnore(label, []byte(g.fold(string(text))), budget)
	if err != nil {
		return badRules(label, err)
	}
	g.rules = g.rules.With(rules)
	return nil
}

// addGitRules passes over a file that cannot be read, as Git does.
func (r *Root) addGitRules(g *gitView, path string, budget *glob.Budget) {
	text, _ := readTextAt(r.FS, path, path)
	_ = g.addRules(path, text, budget)
}

// gitAbove walks from the top of the repository down to the source.
func (r *Root) gitAbove(userIgnoreFile string, foldsCase bool, budget *glob.Budget) gitView {
	g := gitView{foldsCase: foldsCase}
	repository := gitfiles.Find(r.At.Path)
	top := repository.Top
	below, err := filepath.Rel(top, r.At.Path)
	if top == "" || err != nil {
		return g
	}
	if userIgnoreFile != "" {
		r.addGitRules(&g, fsys.Join(top, userIgnoreFile), budget)
	}
	r.addGitRules(&g, repository.ExcludeFile(), budget)
	dir := top
	for _, name := range pathtree.Split(filepath.ToSlash(below)) {
		r.addGitRules(&g, filepath.Join(dir, GitignoreName), budget)
		g = g.enter(name)
		dir = filepath.Join(dir, name)
	}
	return g
}

// enter returns the view of a subdirectory, whose .gitignore is still to be added.
func (g *gitView) enter(name string) gitView {
	below := gitView{foldsCase: g.foldsCase, rules: g.rules.Enter(g.fold(name)), inherited: g.ruleFor(name, true)}
	if g.listed == nil {
		return below
	}
	below.listed = g.listed[g.key(name)]
	if below.listed == nil {
		below.listed = pathtree.Tree{}
	}
	if below.listed[markRepository] != nil {
		below.rules, below.inherited = nil, nil // A repository has only its own rules.
	}
	return below
}

// DropIgnoreRules is for the top of an inner repository, where the outer one's rules end.
func (f *Filters) DropIgnoreRules() { f.git.rules, f.git.inherited = nil, nil }

// followLink is for a directory that a link leads to: Git lists the link, and nothing behind it.
func (g *gitView) followLink() { g.listed, g.inherited = nil, nil }

// ruleFor returns the rule that covers an entry, tracked or not, or nil.
func (g *gitView) ruleFor(name string, isDir bool) *glob.IgnoreRule {
	if g.inherited != nil {
		return g.inherited
	}
	return g.rules.Match(g.fold(name), isDir)
}

// ignores returns the rule by which Git ignores an entry that it does not list, or nil.
func (g *gitView) ignores(name string, isDir bool) *glob.IgnoreRule {
	rule := g.ruleFor(name, isDir)
	if rule == nil || g.listed[g.key(name)] != nil {
		return nil
	}
	return rule
}

// omits reports whether Git leaves out a file or link. A directory that it neither
// lists nor ignores is still read, since Git passes over one that cannot be.
func (g *gitView) omits(name string) bool {
	if g.listed == nil {
		return false
	}
	key := g.key(name)
	return !g.listed.Ends(key) && g.listed[key][markFile] == nil
}
