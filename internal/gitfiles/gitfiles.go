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
	Sparse []string
	// IgnoresCase says that a tracked file may be spelt in another case on the disk.
	IgnoresCase bool
	// UserIgnoreFile is the path of the user's own ignore rules, which need not exist.
	UserIgnoreFile string
}

// List runs git for the real path of a directory. An error holds Git's own message.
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

// add lists one repository's part of a directory under a prefix, and then those inside it.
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

// setting returns one value of Git's configuration, in the usual form of its kind.
func setting(ctx context.Context, dir, kind, name, fallback string) (string, error) {
	values, err := git(ctx, dir, "config", "-z", "--type="+kind, "--default="+fallback, "--get", name)
	return strings.Join(values, ""), err
}

// defaultIgnoreFile returns where Git looks for the user's rules if core.excludesFile is not set.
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

// git runs a command whose output is ended by NULs, and returns the pieces.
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
