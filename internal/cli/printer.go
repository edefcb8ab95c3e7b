package cli

import (
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/pkg/treesync"
)

// printer writes the results of one task to standard output.
type printer interface {
	change(treesync.Change)
	summary(treesync.Result)
	explanation(treesync.Explanation)
	list([]treesync.Task)
}

func sourcePaths(task treesync.Task) []string {
	paths := []string{}
	for _, from := range task.Spec.From {
		paths = append(paths, from.Path)
	}
	return paths
}

func octal(mode fs.FileMode) string { return fmt.Sprintf("%03o", uint32(mode.Perm())) }
