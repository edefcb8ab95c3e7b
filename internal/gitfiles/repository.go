package gitfiles

import (
	"os"
	"path/filepath"
	"strings"
)

// This file finds the parts of a repository without running Git.

// Repository is a working tree. The zero Repository is none.
type Repository struct {
	// Top is the real path of the working tree.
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

// isNamedWorkTree reports whether GIT_WORK_TREE names the directory, and GIT_DIR is set.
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

// pathIn reads a file that holds one path after a prefix. It returns fallback if there is no such file.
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
