package watch

import (
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
)

// This file knows the changes that are mirrored, but are no reason to run the command.

// editorFile matches the names of editors' swap, backup and lock files.
var editorFile = regexp.MustCompile(`(?s)^(` + strings.Join([]string{
	`.*~`,                         // backups, of many editors
	`.*\.swp|\..*\.sw([a-p]|p?x)`, // Vim's and nano's swap files
	`4913`,                        // Vim's test of a directory
	`#.*#|\.#.*`,                  // Emacs
	`.*___jb_(tmp|old|bak)___`,    // JetBrains
	`\.goutputstream-.*`,          // GNOME's editors
	`.*\.kate-swp`,                // Kate
	`\.subl.*\.tmp`,               // Sublime Text
	`.*\.crswap`,                  // editors in Chrome
	`\.~lock\..*#|~\$.*`,          // LibreOffice and Microsoft Office
}, "|") + `)$`)

// ownLogs is the regular files that this process's output, or the command's, goes to.
type ownLogs []fs.FileInfo

func findOwnLogs(outputs ...io.Writer) (logs ownLogs) {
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

// has reports whether a path on the disk is one of the files.
func (logs ownLogs) has(path string) bool {
	if len(logs) == 0 || path == "" {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && slices.ContainsFunc(logs, func(log fs.FileInfo) bool { return os.SameFile(log, info) })
}

// changeLog gathers the changes of one pass.
type changeLog struct {
	logs ownLogs
	// list is filled only if keepsList is set.
	list      []engine.Change
	keepsList bool
	// Each of these says that there was such a change. One that counts is a reason to run the command.
	toOwnLog, toEditorFile, toTime, counts bool
}

func (l *changeLog) add(change engine.Change) {
	if l.keepsList {
		l.list = append(l.list, change)
	}
	if l.counts {
		return // No other change could make a difference.
	}
	switch {
	case l.logs.has(change.From.DiskPath()):
		l.toOwnLog = true
	case change.TimeOnly:
		l.toTime = true
	case change.Type != fsys.Directory && editorFile.MatchString(path.Base(change.Path)):
		l.toEditorFile = true
	default:
		l.counts = true
	}
}

func (l *changeLog) onlyNoise() bool { return !l.counts && (l.toOwnLog || l.toEditorFile) }

func (l *changeLog) onlyOwnLogs() bool {
	return l.toOwnLog && !l.counts && !l.toEditorFile && !l.toTime
}
