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
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/textfile"
	"github.com/treesync/treesync/pkg/treesync"
)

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

func unknownTask(name string, known []string) error {
	if near := Closest(name, known); near != "" {
		return fmt.Errorf("no task is named %q; did you mean %q? The tasks are: %s", name, near, strings.Join(known, ", "))
	}
	return fmt.Errorf("no task is named %q; the tasks are: %s", name, strings.Join(known, ", "))
}

// lineError is a mistake at a line of the file. Load adds the file's name.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", `\n`)}
}

// synonyms lists, for a key, the words of Gradle and of other tools for it, folded.
// The first that is valid in the place is offered.
var synonyms = []struct{ key, words string }{
	{"into", "to dest destination target"},
	{"from", "src source sources"},
	{"path", "src source from"},
	{"match", "from pattern"},
	{"to", "with"},
	{"include", "pattern"},
	{"exclude", "ignore"},
	{"preserve", "keep protect"},
	{"filePermissions", "mode permissions"},
	{"chown", "owner"},
	{"matching", "filesmatching"},
	{"duplicates", "duplicatesstrategy"},
	{"unpack", "untar tartree ziptree extract"},
	{"strip", "stripcomponents"},
	{"eol", "lineendings"},
	{"dependsOn", "depends deps needs"},
	{"exec", "command run dolast"},
	{"vars", "variables env"},
	{"default", "value"},
}

// missingFeatures says what to do about the words, folded, for which there is no one key.
var missingFeatures = map[string]string{
	"filter":      `to choose files, use "include" and "exclude"; to change their text, "tokens", "expand", "replace" or "eol"`,
	"eachfile":    `use "matching", "rename" or "flatten"`,
	"description": "write it as a comment, after a #",
	"comment":     "write it as a comment, after a #",
	"watch":       "use the flag --watch",
	"dryrun":      "use the flag --dry-run",
	"strict":      "use the flag --strict",
}

func adviseOnKey(unknown entry, valid []string) string {
	key := unknown.key.Value
	synonym := synonymAmong(key, valid)
	sourceKeys := sourceObject(new(treesync.Source)).keys()
	sourceSynonym := synonymAmong(key, sourceKeys)
	near := Closest(key, valid)
	switch {
	case synonym != "":
		return fmt.Sprintf("did you mean %q?", synonym)
	case isTaskKey(key):
		return "it is a key of a task, so check its indentation"
	case slices.Contains(sourceKeys, key):
		return `it is a key of a source, so put it beside a "path" under "from"`
	case key == "vars":
		return `it belongs at the top level, beside "tasks"`
	case missingFeatures[option.Fold(key)] != "":
		return missingFeatures[option.Fold(key)]
	case sourceSynonym != "" && slices.Contains(valid, "from"):
		return fmt.Sprintf(`a source takes %q, beside its "path" under "from"`, sourceSynonym)
	case strings.Contains(key, ":"):
		return "put a space after the colon"
	case unknown.inBraces && isAbsent(unknown.node):
		return "YAML reads { } as a map and splits it at commas, so " + adviceQuote
	case near != "":
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "the keys there are: " + strings.Join(slices.Sorted(slices.Values(valid)), ", ")
}

// synonymAmong also knows the flags. By spelling alone, "no-delete" would lead to its opposite.
func synonymAmong(word string, valid []string) string {
	forFlag := option.KeyFor(word)
	if key, _, _ := strings.Cut(forFlag, ":"); slices.Contains(valid, key) {
		return forFlag
	}
	for _, synonym := range synonyms {
		if slices.Contains(valid, synonym.key) && slices.Contains(strings.Fields(synonym.words), option.Fold(word)) {
			return synonym.key
		}
	}
	return ""
}

func isTaskKey(key string) bool {
	return slices.Contains(taskObject(new(treesync.Task), new(treesync.Source)).keys(), key)
}

// Closest returns the spelling that a word is most likely a typing mistake for, or "".
// Case, '-' and '_' do not count, and the first wins a tie.
func Closest(word string, among []string) string {
	sortedLetters := func(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }
	typed, closest, least := option.Fold(word), "", math.MaxInt
	for _, candidate := range among {
		meant := option.Fold(candidate)
		distance := levenshtein.ComputeDistance(typed, meant)
		// Two swapped letters are two edits, which in a short word could also make another word.
		isSwap := distance == 2 && sortedLetters(typed) == sortedLetters(meant)
		isTypo := distance <= max(1, len(meant)/4) || isSwap
		if isTypo && distance < least {
			closest, least = candidate, distance
		}
	}
	return closest
}
