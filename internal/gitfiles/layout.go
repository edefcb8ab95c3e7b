package gitfiles

import (
	"os"
	"path/filepath"
	"strings"
)

// This file finds the parts of a repository without running Git.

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

// gitDirOf returns the directory that holds a working tree's index.
func gitDirOf(top string) string {
	// In a linked worktree or a submodule, .git is a file that names it.
	return pathIn(filepath.Join(top, ".git"), "gitdir:", filepath.Join(top, ".git"))
}

// ExcludeFile returns the path of a repository's own ignore file, which its worktrees share.
func ExcludeFile(top string) string {
	gitDir := gitDirOf(top)
	shared := pathIn(filepath.Join(gitDir, "commondir"), "", gitDir)
	return filepath.Join(shared, "info", "exclude")
}

// pathIn reads a file that holds one path after a prefix.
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
	top := Top(dir)
	if top == "" {
		return nil
	}
	inputs := []string{filepath.Join(gitDirOf(top), "index"), ExcludeFile(top)}
	for dir != top {
		dir = filepath.Dir(dir)
		inputs = append(inputs, filepath.Join(dir, ".gitignore"))
	}
	return inputs
}
