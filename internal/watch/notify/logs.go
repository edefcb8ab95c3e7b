package notify

import (
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
)

// Logs is the regular files that this process's output, or the command's, goes to.
// Writing to them counts as no change.
type Logs []fs.FileInfo

// FindLogs returns those of the outputs that are regular files.
func FindLogs(outputs ...io.Writer) (logs Logs) {
	for _, output := range outputs {
		file, isFile := output.(*os.File)
		if !isFile {
			continue
		}
		info, err := file.Stat()
		if err == nil && info.Mode().IsRegular() {
			logs = append(logs, info)
		}
	}
	return logs
}

// Has reports whether a path on the disk is one of the files.
func (logs Logs) Has(path string) bool {
	if len(logs) == 0 || path == "" {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && slices.ContainsFunc(logs, func(log fs.FileInfo) bool { return os.SameFile(log, info) })
}

// mayHave rules out, without a system call, a file that is older than all of them.
func (logs Logs) mayHave(file fsys.Info) bool {
	return slices.ContainsFunc(logs, func(log fs.FileInfo) bool { return !file.Modified.Before(log.ModTime()) })
}
