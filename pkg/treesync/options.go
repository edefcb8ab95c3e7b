package treesync

import "github.com/treesync/treesync/internal/option"

// Symlinks says what to do with a symbolic link in a source. A link in the
// destination is never followed.
type Symlinks = option.Symlinks

const (
	// SymlinksKeep, the default, copies the link's text as it is.
	SymlinksKeep = option.SymlinksKeep
	// SymlinksFollow copies what the link points to.
	SymlinksFollow = option.SymlinksFollow
	// SymlinksSkip leaves links out.
	SymlinksSkip = option.SymlinksSkip
)

// Duplicates says which file wins a path that several give. Where sources
// differ in this, the later source's choice decides.
type Duplicates = option.Duplicates

const (
	// DuplicatesFail, the default, refuses the sync.
	DuplicatesFail = option.DuplicatesFail
	// DuplicatesFirst takes the file of the source that is listed first.
	DuplicatesFirst = option.DuplicatesFirst
	// DuplicatesLast takes the file of the source that is listed last.
	DuplicatesLast = option.DuplicatesLast
	// DuplicatesWarn takes the last, with a warning.
	DuplicatesWarn = option.DuplicatesWarn
)

// Compare says how a file is found to be unchanged.
type Compare = option.Compare

const (
	// CompareAuto, the default, reads the bytes unless the record in
	// Spec.CacheDir has these very versions of both files.
	CompareAuto = option.CompareAuto
	// CompareContent always reads the bytes.
	CompareContent = option.CompareContent
	// CompareQuick trusts an equal size and time, as rsync does.
	CompareQuick = option.CompareQuick
)

// EOL is the line ending to give text files. The zero EOL leaves each as it is.
type EOL = option.EOL

// The line endings.
const (
	EOLLF   = option.EOLLF
	EOLCRLF = option.EOLCRLF
)

// Terms says how errors and warnings spell the options that they name.
type Terms = option.Terms

const (
	// TermsFields, the default, names fields: Spec.AllowEmpty.
	TermsFields = option.TermsFields
	// TermsFlags names the command's flags: --allow-empty.
	TermsFlags = option.TermsFlags
	// TermsKeys names a task file's keys: allowEmpty: true.
	TermsKeys = option.TermsKeys
)

// DefaultExcludes chooses the names that are neither copied nor deleted.
type DefaultExcludes = option.DefaultExcludes

const (
	// DefaultExcludesVCS, the default, is .git, .hg, .svn and .bzr.
	DefaultExcludesVCS = option.DefaultExcludesVCS
	// DefaultExcludesGradle is Gradle's list, with .gitignore, *~ and more.
	DefaultExcludesGradle = option.DefaultExcludesGradle
	// DefaultExcludesNone treats no name specially.
	DefaultExcludesNone = option.DefaultExcludesNone
)
