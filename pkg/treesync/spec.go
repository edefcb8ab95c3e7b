package treesync

import (
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/spec"
)

// Spec describes one sync. Only From and Into are required. Without CacheDir and
// TrashDir, which [UserDirs] gives, nothing is remembered, and nothing is saved
// before it is deleted. [spec.Spec] documents the fields.
//
// The callbacks and hooks are called one at a time, though not always on the
// caller's goroutine. A panic in one stops the sync, which cleans up and then
// panics on the caller's goroutine.
type Spec spec.Spec

// Source is a directory, which gives its contents, or a file, which gives itself.
// See [spec.Source].
type Source = spec.Source

// Filter is a pair of pattern lists, Include and Exclude. See [spec.Filter].
type Filter = spec.Filter

// Rename replaces the first Match in a file's name by To. See [spec.Rename].
type Rename = spec.Rename

// Replace replaces every Match in a text file by To. See [spec.Replace].
type Replace = spec.Replace

// Matching is rules for only some of the files. See [spec.Matching].
type Matching = spec.Matching

// File is what Spec.EachFile sees, and may change, of a file or link. See [spec.File].
type File = spec.File

// Command is a Line for the system's shell, with its Stdout and Stderr. See [spec.Command].
type Command = spec.Command

// Symlinks says what to do with a symbolic link in a source. A link in the
// destination is never followed.
type Symlinks = option.Symlinks

const (
	// SymlinksKeep is the default. It copies the link's text as it is.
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
	// DuplicatesFail is the default. It refuses the sync.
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
	// CompareAuto is the default. It reads the bytes unless the record in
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
	// TermsFields is the default. It names fields: Spec.AllowEmpty.
	TermsFields = option.TermsFields
	// TermsFlags names the command's flags: --allow-empty.
	TermsFlags = option.TermsFlags
	// TermsKeys names a task file's keys: allowEmpty: true.
	TermsKeys = option.TermsKeys
)

// DefaultExcludes chooses the names that are neither copied nor deleted.
type DefaultExcludes = option.DefaultExcludes

const (
	// DefaultExcludesVCS is the default: .git, .hg, .svn and .bzr.
	DefaultExcludesVCS = option.DefaultExcludesVCS
	// DefaultExcludesGradle is Gradle's list, with .gitignore, *~ and more.
	DefaultExcludesGradle = option.DefaultExcludesGradle
	// DefaultExcludesNone treats no name specially.
	DefaultExcludesNone = option.DefaultExcludesNone
)

// Pack is the format of an archive that is a destination. The zero Pack makes it a directory.
type Pack = option.Pack

// The formats. PackAuto goes by the extension of Spec.Into.
const (
	PackAuto   = option.PackAuto
	PackZip    = option.PackZip
	PackTar    = option.PackTar
	PackTarGz  = option.PackTarGz
	PackTarZst = option.PackTarZst
)

// Mistake is the name of a likely mistake, for Spec.Allow.
type Mistake = option.Mistake

const (
	// MistakeMassDelete deletes nearly all files, and brings few like them.
	MistakeMassDelete = option.MassDelete
	// MistakeReverse deletes or overwrites in what has so far been the source.
	MistakeReverse = option.Reverse
	// MistakeUnmounted writes where a volume was mounted, or deletes the copies of one that was.
	MistakeUnmounted = option.Unmounted
	// MistakeSingleFile deletes foreign files, and has one file as its only source.
	MistakeSingleFile = option.SingleFile
	// MistakeEmpty selects no file for a new or empty destination.
	MistakeEmpty = option.Empty
	// MistakeOpensPrivate lets others into what only its owner could open, under Spec.NoDelete.
	MistakeOpensPrivate = option.OpensPrivate
	// MistakeOddName has a destination that looks remote, or like a variable, an archive or a file.
	MistakeOddName = option.OddName
	// MistakeNearMiss has a pattern that matches nothing, but would if it were spelt otherwise.
	MistakeNearMiss = option.NearMiss
	// MistakeIgnoreRules has ignore rules that do not apply as they seem to.
	MistakeIgnoreRules = option.IgnoreRules
	// MistakeGitGap meets files that Git tracks, and has not fetched or checked out.
	MistakeGitGap = option.GitGap
	// MistakePlaceholder has a variable, a glob or a token that would be taken literally.
	MistakePlaceholder = option.Placeholder
	// MistakeTypeChange replaces a file by a directory, or the reverse, under Spec.NoDelete.
	MistakeTypeChange = option.TypeChange
)
