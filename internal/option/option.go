// Package option holds the options that flags, task files and the library share: their
// spellings, and the values that they take. The empty string always means "not set".
package option

// Symlinks says what to do with a symbolic link in a source.
type Symlinks string

const (
	SymlinksKeep   Symlinks = "keep"
	SymlinksFollow Symlinks = "follow"
	SymlinksSkip   Symlinks = "skip"
)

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

// EOL is the line ending to give text files.
type EOL string

const (
	EOLLF   EOL = "lf"
	EOLCRLF EOL = "crlf"
)

// DefaultExcludes chooses the names that are neither copied nor deleted.
type DefaultExcludes string

const (
	DefaultExcludesVCS    DefaultExcludes = "vcs"
	DefaultExcludesGradle DefaultExcludes = "gradle"
	DefaultExcludesNone   DefaultExcludes = "none"
)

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
