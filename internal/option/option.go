// Package option defines the choices that flags, task files and the library
// spell alike. In each, the empty string means "not set".
package option

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// Choice is a type with a fixed list of values, the default first.
type Choice[T any] interface {
	~string
	Values() []T
}

// Names lists the spellings of a choice.
func Names[T Choice[T]]() []string {
	var zero T
	var names []string
	for _, value := range zero.Values() {
		names = append(names, string(value))
	}
	return names
}

// Parse reads one of the spellings of a choice.
func Parse[T Choice[T]](text string) (T, error) {
	if names := Names[T](); !slices.Contains(names, text) {
		return "", fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
	}
	return T(text), nil
}

// Symlinks says what to do with a symbolic link in a source.
type Symlinks string

const (
	SymlinksKeep   Symlinks = "keep"
	SymlinksFollow Symlinks = "follow"
	SymlinksSkip   Symlinks = "skip"
)

func (Symlinks) Values() []Symlinks {
	return []Symlinks{SymlinksKeep, SymlinksFollow, SymlinksSkip}
}

// Duplicates says which file wins a path that several give.
type Duplicates string

const (
	DuplicatesFail  Duplicates = "fail"
	DuplicatesFirst Duplicates = "first"
	DuplicatesLast  Duplicates = "last"
	DuplicatesWarn  Duplicates = "warn"

	// Gradle's words for first and last.
	DuplicatesExclude Duplicates = "exclude"
	DuplicatesInclude Duplicates = "include"
)

func (Duplicates) Values() []Duplicates {
	return []Duplicates{DuplicatesFail, DuplicatesFirst, DuplicatesLast, DuplicatesWarn, DuplicatesExclude, DuplicatesInclude}
}

// FirstWins reports whether the earlier of two files keeps the path.
func (d Duplicates) FirstWins() bool { return d == DuplicatesFirst || d == DuplicatesExclude }

// LastWins reports whether the later of two files takes the path.
func (d Duplicates) LastWins() bool {
	return d == DuplicatesLast || d == DuplicatesInclude || d == DuplicatesWarn
}

// Compare says how a file is found to be unchanged.
type Compare string

const (
	CompareAuto    Compare = "auto"
	CompareContent Compare = "content"
	CompareQuick   Compare = "quick"
)

func (Compare) Values() []Compare { return []Compare{CompareAuto, CompareContent, CompareQuick} }

// EOL is the line ending to give text files.
type EOL string

const (
	EOLLF   EOL = "lf"
	EOLCRLF EOL = "crlf"
)

func (EOL) Values() []EOL { return []EOL{EOLLF, EOLCRLF} }

// ParseMode reads permission bits in octal: 755, 0755 and 0o755 are one mode.
func ParseMode(text string) (fs.FileMode, error) {
	digits := strings.TrimPrefix(strings.ToLower(text), "0o")
	mode, err := strconv.ParseUint(digits, 8, 32)
	if err != nil || len(digits) < 3 || mode == 0 || mode > uint64(fs.ModePerm) {
		return 0, fmt.Errorf("%q is not a mode: give three octal digits from 001 to 777, such as 644", text)
	}
	return fs.FileMode(mode), nil
}

// DefaultExcludes chooses the names that are neither copied nor deleted.
type DefaultExcludes string

const (
	DefaultExcludesVCS    DefaultExcludes = "vcs"
	DefaultExcludesGradle DefaultExcludes = "gradle"
	DefaultExcludesNone   DefaultExcludes = "none"
)

func (DefaultExcludes) Values() []DefaultExcludes {
	return []DefaultExcludes{DefaultExcludesVCS, DefaultExcludesGradle, DefaultExcludesNone}
}

// Match returns the entry of the list that covers a name, or "".
func (d DefaultExcludes) Match(name string) string {
	if d == DefaultExcludesNone {
		return ""
	}
	switch name {
	case ".git", ".hg", ".svn", ".bzr":
		return name
	}
	if d == DefaultExcludesGradle {
		return matchGradleList(name)
	}
	return ""
}

func matchGradleList(name string) string {
	switch name {
	case ".DS_Store", "CVS", ".cvsignore", "SCCS", "vssver.scc", ".gitattributes", ".gitignore",
		".gitmodules", ".hgignore", ".hgsub", ".hgsubstate", ".hgtags", ".bzrignore":
		return name
	}
	first, last := name[0], name[len(name)-1]
	switch {
	case last == '~':
		return "*~"
	case len(name) < 2:
		return ""
	case first == last && (first == '#' || first == '%'):
		return name[:1] + "*" + name[:1]
	case first == '.' && (name[1] == '#' || name[1] == '_'):
		return name[:2] + "*"
	}
	return ""
}
