// Package option holds the options that flags, task files and the library share: their
// spellings, and the values that they take. The empty string always means "not set".
package option

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Terms says how messages spell an option. The zero Terms spells fields of a Spec.
type Terms string

// The three ways to spell an option.
const (
	TermsFields Terms = "fields"
	TermsFlags  Terms = "flags"
	TermsKeys   Terms = "keys"
)

// Name identifies an option, so that a message can name it in the reader's terms.
type Name int

// Each option as a flag, as a key of a task file and as a field, and then its choices,
// the default first. A key that ends in a colon takes a value.
var (
	AllOrNothing       = define("--all-or-nothing", "allOrNothing: true", "Spec.AllOrNothing")
	Allow              = define("--allow", "allow:", "Spec.Allow", "mass-delete", "reverse", "unmounted", "single-file", "empty", "opens-private", "odd-name", "near-miss", "ignore-rules", "git-gap", "placeholder", "type-change")
	AllowEmpty         = define("--allow-empty", "allowEmpty: true", "Spec.AllowEmpty")
	AllowRoot          = define("", "", "Spec.AllowRoot")
	BackupDir          = define("--backup-dir", "backupDir:", "Spec.BackupDir")
	Chmod              = define("--chmod", "chmod:", "Spec.Chmod")
	Chown              = define("--chown", "chown:", "Spec.Chown")
	CompareBy          = define("--compare", "compare:", "Spec.Compare", "auto", "content", "quick")
	DefaultExcludeList = define("--default-excludes", "defaultExcludes:", "Spec.DefaultExcludes", "vcs", "gradle", "none")
	DeleteFirst        = define("--delete-first", "deleteFirst: true", "Spec.DeleteFirst")
	DirMode            = define("--dir-mode", "dirPermissions:", "Spec.DirMode")
	DuplicateRule      = define("--duplicates", "duplicates:", "Spec.Duplicates", "fail", "first", "last", "warn", "exclude", "include")
	Exclude            = define("--exclude", "exclude", "Spec.Exclude")
	Exec               = define("--exec", "exec:", "Spec.Exec")
	Expand             = define("", "expand", "Spec.Expand")
	FileMode           = define("--file-mode", "filePermissions:", "Spec.FileMode")
	Files              = define("--files-from", "files", "Source.Files")
	Force              = define("--force", "force: true", "Spec.Force")
	From               = define("--from", "from", "Spec.From")
	Fsync              = define("--fsync", "fsync: true", "Spec.Fsync")
	Git                = define("--git", "git: true", "Spec.Git")
	Gitignore          = define("--gitignore", "gitignore: true", "Spec.Gitignore")
	Ignore             = define("--ignore", "ignore:", "Spec.Ignore")
	IgnoreCase         = define("--ignore-case", "caseSensitive: false", "Spec.IgnoreCase")
	IgnoreFile         = define("--ignore-file", "ignoreFile:", "Spec.IgnoreFiles")
	Include            = define("--include", "include", "Spec.Include")
	KeepExcluded       = define("--keep-excluded", "keepExcluded: true", "Spec.KeepExcluded")
	LineEnding         = define("", "eol:", "Spec.EOL", "lf", "crlf")
	Matching           = define("", "matching", "Spec.Matching")
	MatchingExclude    = define("", "matching: {exclude: [...]}", "Matching.Exclude")
	MatchingInclude    = define("", "matching: {include: [...]}", "Matching.Include")
	MaxDelete          = define("--max-delete", "maxDelete:", "Spec.MaxDelete")
	ModTime            = define("--mtime", "mtime:", "Spec.ModTime")
	NoDelete           = define("--no-delete", "delete: false", "Spec.NoDelete")
	NoEmptyDirs        = define("--no-empty-dirs", "includeEmptyDirs: false", "Spec.NoEmptyDirs")
	NoPerms            = define("--no-perms", "perms: false", "Spec.NoPerms")
	NoTimes            = define("--no-times", "times: false", "Spec.NoTimes")
	NoTrash            = define("--no-trash", "trash: false", "Spec.NoTrash")
	Optional           = define("", "optional: true", "Source.Optional")
	PackAs             = define("--pack", "pack:", "Spec.Pack", "auto", "zip", "tar", "tar.gz", "tar.zst")
	Prefix             = define("--prefix", "prefix:", "Spec.Prefix")
	Preserve           = define("--preserve", "preserve", "Spec.Preserve")
	PreserveExclude    = define("--preserve-exclude", "preserve: {exclude: [...]}", "Spec.Preserve.Exclude")
	Restart            = define("--restart", "restart: true", "Spec.Restart")
	SourceInclude      = define("--include", "include", "Source.Include")
	RunID              = define("--run", "", "the ID of UndoRun")
	SourceName         = define("", "name:", "Source.Name")
	SourceModTimes     = define("--mtime source", "mtime: source", "Spec.SourceModTimes")
	StopSignal         = define("--stop-signal", "stopSignal:", "Spec.StopSignal")
	Strict             = define("--strict", "", "Spec.Strict")
	Strip              = define("--strip", "strip:", "Source.Strip")
	SymlinkRule        = define("--symlinks", "symlinks:", "Spec.Symlinks", "keep", "follow", "skip")
	TermsUsed          = define("", "", "Spec.Terms", "fields", "flags", "keys")
	Tokens             = define("", "tokens", "Spec.Tokens")
	Unpack             = define("--unpack", "unpack: true", "Source.Unpack")
	Wait               = define("--wait", "", "WatchOptions.Wait")
)

// row is the spellings of one option. A flag or a key is empty if there is none.
type row struct {
	flag, key, field string
	choices          []string
}

// table is indexed by Name.
var table []row

func define(flag, key, field string, choices ...string) Name {
	table = append(table, row{flag, key, field, choices})
	return Name(len(table) - 1)
}

// Choices lists the values that the option takes, if they are fixed.
func (n Name) Choices() []string { return table[n].choices }

// Check refuses a text that is not one of the choices.
func (n Name) Check(text string) error {
	if slices.Contains(n.Choices(), text) {
		return nil
	}
	return fmt.Errorf("%q is not one of %s", text, strings.Join(n.Choices(), ", "))
}

// KeyFor returns how a task file says what a flag does, or "" if it cannot.
func KeyFor(flag string) string {
	for _, r := range table {
		if r.flag != "" && Fold(r.flag) == Fold(flag) {
			return strings.TrimSuffix(strings.TrimSuffix(r.key, ": true"), ":")
		}
	}
	return ""
}

var dropSeparators = strings.NewReplacer("-", "", "_", "")

// Fold makes one word of allowEmpty, --allow-empty and ALLOW_EMPTY.
func Fold(word string) string { return strings.ToLower(dropSeparators.Replace(word)) }

// Spell returns the option as the reader would write it, without a value.
func (t Terms) Spell(name Name) string { return strings.TrimSuffix(t.form(name), ":") }

// Set returns the option with a value, such as "--max-delete 3".
func (t Terms) Set(name Name, value string) string {
	form := t.form(name)
	if form == table[name].field {
		return form + " = " + value
	}
	return form + " " + value
}

// Add returns the option with one or more texts among its values, such as "--exclude '*.log'".
func (t Terms) Add(name Name, texts ...string) string {
	form := t.form(name)
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = t.Literal(text)
	}
	list := strings.Join(literals, ", ")
	switch {
	case strings.HasPrefix(form, "--"):
		return form + " " + strings.Join(literals, " "+form+" ")
	case strings.HasSuffix(form, ":") && len(texts) > 1:
		return form + " [" + list + "]"
	case strings.HasSuffix(form, ":"):
		return form + " " + list
	case strings.Contains(form, "..."):
		return strings.Replace(form, "...", list, 1)
	}
	return list + " in " + form
}

// Literal quotes a text so that it can be pasted into a shell, a task file or a Go program.
func (t Terms) Literal(text string) string {
	isPrintable := utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
	switch {
	case t == TermsFlags && runtime.GOOS == "windows" && isPrintable:
		return `"` + text + `"`
	case t == TermsFlags && isPrintable:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	case t == TermsFlags && runtime.GOOS != "windows":
		quoted := strconv.Quote(text) // In double quotes, a shell would expand a $ and read no escape.
		return "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
	case t == TermsKeys && isPrintable:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(text)
}

// form returns the option's entry in the table. It falls back on another spelling where the reader's is missing.
func (t Terms) form(name Name) string {
	r := table[name]
	switch t {
	case TermsFlags:
		return cmp.Or(r.flag, r.key, r.field)
	case TermsKeys:
		return cmp.Or(r.key, r.flag, r.field)
	}
	return r.field
}

// Symlinks says what to do with a symbolic link in a source.
type Symlinks string

// The choices for Symlinks.
const (
	SymlinksKeep   Symlinks = "keep"
	SymlinksFollow Symlinks = "follow"
	SymlinksSkip   Symlinks = "skip"
)

// Duplicates says which file wins a path that several give.
type Duplicates string

// The choices for Duplicates. With DuplicatesWarn the last wins.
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

// The choices for Compare.
const (
	CompareAuto    Compare = "auto"
	CompareContent Compare = "content"
	CompareQuick   Compare = "quick"
)

// EOL is the line ending to give text files.
type EOL string

// The choices for EOL.
const (
	EOLLF   EOL = "lf"
	EOLCRLF EOL = "crlf"
)

// DefaultExcludes chooses the names that are neither copied nor deleted.
type DefaultExcludes string

// The choices for DefaultExcludes.
const (
	DefaultExcludesVCS    DefaultExcludes = "vcs"
	DefaultExcludesGradle DefaultExcludes = "gradle"
	DefaultExcludesNone   DefaultExcludes = "none"
)

// Match returns the entry of the list that covers a name, or "". The name is not empty.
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
