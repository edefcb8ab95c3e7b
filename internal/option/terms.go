package option

import (
	"runtime"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Terms says how messages spell an option. The zero Terms spells fields of a Spec.
type Terms string

const (
	TermsFields Terms = "fields"
	TermsFlags  Terms = "flags"
	TermsKeys   Terms = "keys"
)

func (Terms) Values() []Terms { return []Terms{TermsFields, TermsFlags, TermsKeys} }

// Name identifies an option, so that a message can name it in the reader's terms.
type Name uint8

const (
	AllowEmpty Name = iota
	AllowRoot
	BackupDir
	Chmod
	Chown
	CompareBy
	DefaultExcludeList
	DeleteFirst
	DirMode
	DuplicateRule
	Exclude
	Exec
	Expand
	FileMode
	Files
	Force
	From
	Fsync
	Git
	Gitignore
	IgnoreCase
	IgnoreFile
	Include
	KeepExcluded
	Matching
	MatchingExclude
	MatchingInclude
	MaxDelete
	NoDelete
	NoEmptyDirs
	NoPerms
	NoTimes
	NoTrash
	Optional
	Preserve
	PreserveExclude
	Restart
	SourceName
	Strict
	Strip
	SymlinkRule
	Tokens
	Unpack
	Unzip
	Wait
)

// spelling is an option as a flag, a key of a task file and a field. A key that
// ends in a colon takes a value. Where a form is missing, another stands in.
type spelling struct{ flag, key, field string }

var spellings = [...]spelling{
	AllowEmpty:         {"--allow-empty", "allowEmpty: true", "Spec.AllowEmpty"},
	AllowRoot:          {"", "", "Spec.AllowRoot"},
	BackupDir:          {"--backup-dir", "backupDir:", "Spec.BackupDir"},
	Chmod:              {"--chmod", "chmod:", "Spec.Chmod"},
	Chown:              {"--chown", "chown:", "Spec.Chown"},
	CompareBy:          {"--compare", "compare:", "Spec.Compare"},
	DefaultExcludeList: {"--default-excludes", "defaultExcludes:", "Spec.DefaultExcludes"},
	DeleteFirst:        {"--delete-first", "deleteFirst: true", "Spec.DeleteFirst"},
	DirMode:            {"--dir-mode", "dirPermissions:", "Spec.DirMode"},
	DuplicateRule:      {"--duplicates", "duplicates:", "Spec.Duplicates"},
	Exclude:            {"--exclude", "exclude", "Spec.Exclude"},
	Exec:               {"--exec", "exec:", "Spec.Exec"},
	Expand:             {"", "expand", "Spec.Expand"},
	FileMode:           {"--file-mode", "filePermissions:", "Spec.FileMode"},
	Files:              {"--files-from", "files", "Source.Files"},
	Force:              {"--force", "force: true", "Spec.Force"},
	From:               {"--from", "from", "Spec.From"},
	Fsync:              {"--fsync", "fsync: true", "Spec.Fsync"},
	Git:                {"--git", "git: true", "Spec.Git"},
	Gitignore:          {"--gitignore", "gitignore: true", "Spec.Gitignore"},
	IgnoreCase:         {"--ignore-case", "caseSensitive: false", "Spec.IgnoreCase"},
	IgnoreFile:         {"--ignore-file", "ignoreFile:", "Spec.IgnoreFiles"},
	Include:            {"--include", "include", "Spec.Include"},
	KeepExcluded:       {"--keep-excluded", "keepExcluded: true", "Spec.KeepExcluded"},
	Matching:           {"", "matching", "Spec.Matching"},
	MatchingExclude:    {"", "matching: {exclude: [...]}", "Matching.Exclude"},
	MatchingInclude:    {"", "matching: {include: [...]}", "Matching.Include"},
	MaxDelete:          {"--max-delete", "maxDelete:", "Spec.MaxDelete"},
	NoDelete:           {"--no-delete", "delete: false", "Spec.NoDelete"},
	NoEmptyDirs:        {"--no-empty-dirs", "includeEmptyDirs: false", "Spec.NoEmptyDirs"},
	NoPerms:            {"--no-perms", "perms: false", "Spec.NoPerms"},
	NoTimes:            {"--no-times", "times: false", "Spec.NoTimes"},
	NoTrash:            {"--no-trash", "trash: false", "Spec.NoTrash"},
	Optional:           {"", "optional: true", "Source.Optional"},
	Preserve:           {"--preserve", "preserve", "Spec.Preserve"},
	PreserveExclude:    {"--preserve-exclude", "preserve: {exclude: [...]}", "Spec.Preserve.Exclude"},
	Restart:            {"--restart", "restart: true", "Spec.Restart"},
	SourceName:         {"", "name:", "Source.Name"},
	Strict:             {"--strict", "", "Spec.Strict"},
	Strip:              {"--strip", "strip:", "Source.Strip"},
	SymlinkRule:        {"--symlinks", "symlinks:", "Spec.Symlinks"},
	Tokens:             {"", "tokens", "Spec.Tokens"},
	Unpack:             {"--unpack", "unpack: true", "Source.Unpack"},
	Unzip:              {"", "unzip: true", "Source.Unzip"},
	Wait:               {"--wait", "", "WatchOptions.Wait"},
}

// Spell returns the option as the reader would write it.
func (t Terms) Spell(name Name) string { return strings.TrimSuffix(t.form(name), ":") }

// Set returns the option with a value, such as "--max-delete 3".
func (t Terms) Set(name Name, value string) string {
	form := t.form(name)
	if form == spellings[name].field {
		return form + " = " + value
	}
	return form + " " + value
}

// Add returns the option with a text among its values, such as "--exclude '*.log'".
func (t Terms) Add(name Name, text string) string {
	form := t.form(name)
	switch {
	case strings.HasPrefix(form, "--"), strings.HasSuffix(form, ":"):
		return form + " " + t.Literal(text)
	case strings.Contains(form, "..."):
		return strings.Replace(form, "...", t.Literal(text), 1)
	}
	return t.Literal(text) + " in " + form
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

func (t Terms) form(name Name) string {
	s := spellings[name]
	var preferred []string
	switch t {
	case TermsFlags:
		preferred = []string{s.flag, s.key}
	case TermsKeys:
		preferred = []string{s.key, s.flag}
	}
	for _, form := range preferred {
		if form != "" {
			return form
		}
	}
	return s.field
}

// KeyOf returns how a task file says what a flag does, or "" if it cannot.
func KeyOf(flag string) string {
	for _, s := range spellings {
		if s.flag == flag {
			return s.key
		}
	}
	return ""
}
