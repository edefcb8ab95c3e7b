package tasks

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
)

// anchored returns the file with paths that lead where they did when it was loaded.
// While the current directory is the same they stay relative, as messages show them.
func (f *File) anchored() *File {
	workDir, _ := os.Getwd()
	if workDir == f.workDir {
		return f
	}
	moved := *f
	moved.path = fsys.Join(f.workDir, f.path)
	moved.tasks = slices.Clone(f.tasks)
	for i := range moved.tasks {
		moved.tasks[i].Spec.Dir = filepath.Dir(moved.path)
	}
	return &moved
}
