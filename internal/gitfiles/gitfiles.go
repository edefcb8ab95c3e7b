// Package gitfiles asks Git which files of a directory it tracks or would add.
package gitfiles

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// Listing is what Git says of a directory. Its paths are slash-separated and relative to that.
type Listing struct {
	// Files are the files and links that Git tracks or would add. A tracked one may be missing.
	Files []string
	// Repositories are the submodules and nested repositories, whose files are in Files too.
	Repositories []string
	// Unfetched are the submodules that are not checked out. The directory itself is ".".
	Unfetched []string
	// Sparse are the Files that a sparse checkout leaves out.
	Sparse         []string
	IgnoresCase    bool
	UserIgnoreFile string
}

func List(ctx context.Context, dir string) (*Listing, error) {
	listing := &Listing{}
	if err := listing.add(ctx, dir, ""); err != nil {
		return nil, err
	}
	ignoresCase, err := setting(ctx, dir, "bool", "core.ignoreCase", "false")
	if err != nil {
		return nil, err
	}
	listing.IgnoresCase = ignoresCase == "true"
	listing.UserIgnoreFile, err = setting(ctx, dir, "path", "core.excludesFile", defaultIgnoreFile())
	return listing, err
}

func (l *Listing) add(ctx context.Context, dir, prefix string) error {
	// With --stage, a tracked entry comes with its mode, which tells a submodule.
	lines, err := git(ctx, dir, "ls-files", "-z", "-t", "--stage", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	for _, line := range lines {
		name, isRepository := parseEntry(line)
		if strings.HasPrefix(line, "S ") {
			l.Sparse = append(l.Sparse, prefix+name)
		}
		// A file or a link may have taken a submodule's place.
		inner := filepath.Join(dir, name)
		switch {
		case !isRepository || !isDir(inner):
			l.Files = append(l.Files, prefix+name)
		case name == "." || !exists(filepath.Join(inner, ".git")):
			l.Unfetched = append(l.Unfetched, prefix+name)
		default:
			l.Repositories = append(l.Repositories, prefix+name)
			if err := l.add(ctx, inner, prefix+name+"/"); err != nil {
				return err
			}
		}
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// UsesLFS reports whether Git's attributes put the file at a real path in Git LFS.
func UsesLFS(ctx context.Context, file string) bool {
	fields, _ := git(ctx, filepath.Dir(file), "check-attr", "-z", "filter", "--", "./"+filepath.Base(file))
	return len(fields) == 3 && fields[2] == "lfs" // The path, the attribute and its value.
}

func setting(ctx context.Context, dir, kind, name, fallback string) (string, error) {
	values, err := git(ctx, dir, "config", "-z", "--type="+kind, "--default="+fallback, "--get", name)
	return strings.Join(values, ""), err
}

func defaultIgnoreFile() string {
	if config := os.Getenv("XDG_CONFIG_HOME"); config != "" {
		return filepath.Join(config, "git", "ignore")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".config", "git", "ignore")
}

// parseEntry reads "? name", or "H mode object stage\tname".
func parseEntry(line string) (name string, isRepository bool) {
	if untracked, ok := strings.CutPrefix(line, "? "); ok {
		return path.Clean(untracked), strings.HasSuffix(untracked, "/")
	}
	facts, name, _ := strings.Cut(line, "\t")
	return path.Clean(name), strings.Contains(facts, " 160000 ")
}

func git(ctx context.Context, dir string, args ...string) (lines []string, err error) {
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir = dir
	command.Env = slices.DeleteFunc(command.Environ(), namesARepository)
	if repository := Find(dir); repository.isNamed {
		command.Env = append(command.Env, "GIT_DIR="+repository.gitDir, "GIT_WORK_TREE="+repository.Top)
	}
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		// Later lines hold Git's remedy, if it has one.
		message := strings.FieldsFunc(string(exit.Stderr), unicode.IsControl)
		return nil, fmt.Errorf("git says: %s", strings.Join(message, " "))
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }), err
}

// namesARepository picks the variables that would lead Git past what Find says.
func namesARepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"}, name)
}

// What follows finds the parts of a repository without running Git.

// Repository is a working tree. The zero Repository is none.
type Repository struct {
	Top    string
	gitDir string
	// isNamed says that the environment names the repository, so Git cannot find it by itself.
	isNamed bool
}

// Find returns the innermost working tree that holds a real path. GIT_DIR counts
// only with GIT_WORK_TREE, and only inside that: a Git hook sets it for its own
// repository, which need not be the source's.
func Find(dir string) Repository {
	for {
		dotGit := filepath.Join(dir, ".git")
		switch {
		case isNamedWorkTree(dir):
			gitDir, _ := filepath.Abs(os.Getenv("GIT_DIR")) // Git reports a bad one.
			return Repository{Top: dir, gitDir: pathIn(gitDir, "gitdir:", gitDir), isNamed: true}
		case exists(dotGit):
			// In a linked worktree or a submodule, .git is a file that names the directory.
			return Repository{Top: dir, gitDir: pathIn(dotGit, "gitdir:", dotGit)}
		case filepath.Dir(dir) == dir:
			return Repository{}
		}
		dir = filepath.Dir(dir)
	}
}

func isNamedWorkTree(dir string) bool {
	named, err := os.Stat(os.Getenv("GIT_WORK_TREE"))
	if err != nil || os.Getenv("GIT_DIR") == "" {
		return false
	}
	info, err := os.Stat(dir)
	return err == nil && os.SameFile(named, info)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ExcludeFile returns the path of the repository's own ignore file, which its worktrees share.
func (r Repository) ExcludeFile() string {
	shared := pathIn(filepath.Join(r.gitDir, "commondir"), "", r.gitDir)
	return filepath.Join(shared, "info", "exclude")
}

func pathIn(file, prefix, fallback string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return fallback
	}
	path := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// Inputs returns the repository's files outside a directory that bear on what List says of it.
func Inputs(dir string) []string {
	repository := Find(dir)
	if repository.Top == "" {
		return nil
	}
	inputs := []string{filepath.Join(repository.gitDir, "index"), repository.ExcludeFile()}
	for dir != repository.Top {
		dir = filepath.Dir(dir)
		inputs = append(inputs, filepath.Join(dir, ".gitignore"))
	}
	return inputs
}
