// Package gitfiles asks Git which files of a directory it tracks or would add.
package gitfiles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Listing is what Git says of a directory. Its paths are slash-separated and relative to that.
type Listing struct {
	// Files are the files and links that Git tracks or would add. A tracked one may be missing.
	Files []string
	// Repositories are the submodules and nested repositories, whose files are in Files too.
	Repositories []string
	// IgnoresCase says that a tracked file may be spelt in another case on the disk.
	IgnoresCase bool
	// UserIgnoreFile is the path of the user's own ignore rules, which need not exist.
	UserIgnoreFile string
}

// List asks Git about a directory.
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

// add lists one repository's part of a directory, under a prefix.
func (l *Listing) add(ctx context.Context, dir, prefix string) error {
	// With --stage, a tracked entry comes with its mode, which tells a submodule.
	lines, err := git(ctx, dir, "ls-files", "-z", "-t", "--stage", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	for _, line := range lines {
		name, isRepository := parseEntry(line)
		switch {
		case name == ".": // The directory is a submodule that is not checked out.
		case isRepository && isCheckedOut(filepath.Join(dir, name)):
			l.Repositories = append(l.Repositories, prefix+name)
			if err := l.add(ctx, filepath.Join(dir, name), prefix+name+"/"); err != nil {
				return err
			}
		default:
			l.Files = append(l.Files, prefix+name)
		}
	}
	return nil
}

// isCheckedOut does not follow a link that has taken a submodule's place.
func isCheckedOut(submodule string) bool {
	info, err := os.Lstat(submodule)
	return err == nil && info.IsDir() && isTop(submodule)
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
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		first, _, _ := bytes.Cut(exit.Stderr, []byte("\n"))
		return nil, fmt.Errorf("git says %q", bytes.TrimSpace(first))
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }), err
}

// namesARepository picks the variables that a Git hook sets for its own repository,
// which need not be the source's.
func namesARepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"}, name)
}
