// Package taskfile reads treesync.yaml into specs.
//
// A pattern that is misread can cost someone their files, and YAML reads many
// slips as something valid. So the package walks the YAML tree itself, keeps
// each value's text as it was written, and refuses whatever has two readings.
package taskfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/internal/textfile"
	"github.com/treesync/treesync/pkg/treesync"
)

// DefaultName is the task file that is read when none is named.
const DefaultName = "treesync.yaml"

// Find returns the file that was named, or else the one in the current directory, which
// may also end in .yml.
func Find(named string) (string, error) {
	const other = "treesync.yml"
	if _, err := os.Lstat(other); err != nil || named != "" {
		return cmp.Or(named, DefaultName), nil //nolint:nilerr // Reading it says what is wrong.
	}
	if _, err := os.Lstat(DefaultName); err == nil {
		return "", fmt.Errorf("there are both %s and %s; remove one, or choose with -f", DefaultName, other)
	}
	return other, nil
}

// Load reads and validates a whole task file, and returns its tasks in order.
// Paths stay as written: each spec's Dir says where they start. The values in
// set outrank those that the file gives its variables.
//
// An error is one line, "FILE:LINE: cause; way out". For a missing file it
// matches [fs.ErrNotExist].
func Load(path string, set map[string]string) ([]treesync.Task, error) {
	var tasks []treesync.Task
	root, err := parseFile(path)
	if err == nil {
		tasks, err = readTopLevel(root, set)
	}
	if at, ok := errors.AsType[*lineError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", path, at.line, err)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot read the task file: %w", pathErr.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i := range tasks {
		tasks[i].Spec.Dir = filepath.Dir(path)
		tasks[i].Spec.Protect = []string{filepath.Base(path)}
	}
	return tasks, nil
}

// Names lists the tasks of a file that may not be valid, as far as that can be done.
func Names(path string) []string {
	root, err := parseFile(path)
	if err != nil {
		return nil
	}
	var names []string
	for key, tasks := range pairs(root) {
		if key.Value != "tasks" {
			continue
		}
		for name := range pairs(tasks) {
			names = append(names, name.Value)
		}
	}
	return names
}

// parseFile returns the YAML tree of a file.
func parseFile(path string) (*yaml.Node, error) {
	// Look before opening, since opening a FIFO waits for a writer.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("is a directory; name the task file itself, such as %s", filepath.Join(path, DefaultName))
	case !info.Mode().IsRegular():
		return nil, errors.New("is a pipe, socket or device; save the tasks in a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := textfile.Read(file)
	switch {
	case errors.Is(err, textfile.ErrTooLarge):
		return nil, fmt.Errorf("%w; check that this is the task file, or split it", err)
	case errors.Is(err, textfile.ErrNotText):
		return nil, fmt.Errorf("%w; save it as UTF-8", err)
	case err != nil:
		return nil, err
	}
	return parse(strings.ReplaceAll(string(text), "\r", "\n")) // To YAML, a lone CR is a line break too.
}

// CheckNames fails for the first name that no task has, and suggests one that is close.
func CheckNames(tasks []treesync.Task, names []string) error {
	known := make([]string, len(tasks))
	for i, task := range tasks {
		known[i] = task.Name
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return unknownTask(name, known)
		}
	}
	return nil
}

// lineError is a mistake at a line of the file. Load adds the file's name.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

// errorAt returns a *lineError whose message is one line.
func errorAt(line int, format string, args ...any) error {
	return &lineError{line, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", `\n`)}
}
