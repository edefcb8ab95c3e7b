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

// List returns the slash-separated paths below a directory that Git tracks or
// would add, those in submodules too. A tracked file may be missing from the disk.
func List(ctx context.Context, dir string) ([]string, error) {
	// With --stage, a tracked entry comes with its mode, which tells a submodule.
	lines, err := git(ctx, dir, "ls-files", "-z", "-t", "--stage", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, line := range lines {
		name, isRepository := parseEntry(line)
		if !isRepository {
			paths = append(paths, name)
			continue
		}
		nested := filepath.Join(dir, name)
		if name == "." || !isTop(nested) {
			continue // It is a submodule that is not checked out.
		}
		inner, err := List(ctx, nested)
		if err != nil {
			return nil, err
		}
		for _, below := range inner {
			paths = append(paths, name+"/"+below)
		}
	}
	return paths, nil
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

func isTop(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// Top returns the top of the working tree that holds a real path, or "".
func Top(dir string) string {
	for !isTop(dir) {
		if filepath.Dir(dir) == dir {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Inputs returns the files outside a directory that bear on what List says of it.
func Inputs(dir string) []string {
	top := Top(dir)
	if top == "" {
		return nil
	}
	gitDir := filepath.Join(top, ".git")
	// In a linked worktree or a submodule, that is a file which names the directory.
	if text, err := os.ReadFile(gitDir); err == nil {
		gitDir = strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
		if !filepath.IsAbs(gitDir) {
			gitDir = filepath.Join(top, gitDir)
		}
	}
	inputs := []string{filepath.Join(gitDir, "index"), filepath.Join(gitDir, "info", "exclude")}
	for dir != top {
		dir = filepath.Dir(dir)
		inputs = append(inputs, filepath.Join(dir, ".gitignore"))
	}
	return inputs
}
