// Package spec describes one sync. Flags, task files and programs all fill in a
// [Spec], and the engine reads it as it is. Package treesync exports these types.
package spec

import (
	"io"
	"io/fs"
	"time"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
)

// Spec describes one sync. Only From and Into are required. Without TrashDir,
// nothing is saved before it is deleted.
//
// The callbacks and hooks are called one at a time, though not always on the
// caller's goroutine. A panic in one stops the sync, which cleans up and then
// panics on the caller's goroutine.
type Spec struct {
	// From lists the sources, in the order that Duplicates goes by.
	From []Source
	// Into is the destination directory. It is created if need be.
	Into string
	// Dir is where the spec's relative paths start and where Exec runs. Empty
	// means the current directory.
	Dir string
	// Filesystem is what the spec's paths live on. Nil is the disk.
	Filesystem afero.Fs
	// AllowRoot lets Into be the root of Filesystem, such as that of a
	// BasePathFs. The real root and the home directory are still refused.
	AllowRoot bool
	// Pack, unless empty, makes Into an archive file that holds what a sync would put
	// in an empty directory. Equal input gives equal bytes.
	Pack option.Pack
	// Prefix is the directory of the archive in which the entries lie.
	Prefix string
	// ModTime is the date of every entry of the archive. Zero means 1980-02-01 UTC.
	ModTime time.Time
	// SourceModTimes gives each file of the archive its own date instead.
	SourceModTimes bool
	// Only, unless nil, limits the sync to these slash-separated paths of the
	// destination, and what is below them, at a cost that follows the list. One that
	// no source gives is stale, so the paths of a watcher's events can be passed as they are.
	Only []string
	// CacheDir is a directory on disk that holds the record: which files are known
	// to equal their copies. Without it, each sync reads the bytes of both.
	CacheDir string

	// Include and Exclude choose what is copied, by patterns relative to each
	// source. No includes means everything, and an exclude beats an include.
	// An excluded file in the destination is deleted, unless KeepExcluded is set.
	Include, Exclude []string
	// DefaultExcludes chooses the names that are neither copied nor deleted.
	DefaultExcludes option.DefaultExcludes
	// Gitignore excludes what the .gitignore files in the sources ignore.
	Gitignore bool
	// Git selects what Git tracks or would add. It runs git, and is refused
	// outside a repository.
	Git bool
	// Ignore holds rules in .gitignore syntax, so "*.log" matches at any depth. They
	// outrank the ignore files.
	Ignore []string
	// IgnoreFiles names files in .gitignore syntax (Docker's, if the name ends in
	// .dockerignore), whose rules apply from the root of each source. A relative
	// path is looked for in Dir, then in the root of each source.
	IgnoreFiles []string
	// SkipDir is asked about each directory of a source before it is read, by the
	// source's index in From and its slash-separated path there. True excludes it.
	// Under KeepExcluded it is also asked about the destination's directories.
	SkipDir func(source int, path string) bool
	// IgnoreCase makes Include, Exclude, Ignore, Matching and Preserve match letters
	// of either case.
	IgnoreCase bool
	// NoEmptyDirs leaves out the directories in which no file lands.
	NoEmptyDirs bool
	// Symlinks says what to do with a symbolic link in a source.
	Symlinks option.Symlinks
	// Duplicates says which file wins a path that several sources give.
	Duplicates option.Duplicates

	// Rename changes the names of files, rule by rule.
	Rename []Rename
	// Expand replaces ${name} and $name in text files. Unless it is nil, a name
	// that it lacks is refused.
	Expand map[string]string
	// Tokens replaces @NAME@ in text files, after Expand, and leaves unknown names.
	Tokens map[string]string
	// Replace rewrites text files, rule by rule, after Tokens.
	Replace []Replace
	// EOL sets the line endings of text files, last of all.
	EOL option.EOL
	// Matching adds replacements, modes and renames for some of the files.
	Matching []Matching
	// FileMode and DirMode replace the sources' permission bits, unless zero.
	FileMode, DirMode fs.FileMode
	// Chmod holds symbolic modes as chmod(1) takes them, such as "u=rwX,go=rX".
	// They apply after any other mode.
	Chmod string
	// NoPerms leaves the modes of existing entries alone. A new one gets the
	// source's, less the umask.
	NoPerms bool
	// Chown is "USER", "USER:GROUP" or ":GROUP", by name or number: the owner of
	// all that the sources give.
	Chown string
	// EachFile is called for each selected file and link, after the rules above,
	// and may move, skip or transform it. An error refuses the sync.
	EachFile func(*File) error

	// Preserve chooses the stale entries that are not deleted, by patterns
	// relative to the destination. It never stops an overwrite.
	Preserve Filter
	// KeepExcluded preserves whatever an exclude, an ignore file or SkipDir matches
	// in the destination, as rsync does.
	KeepExcluded bool
	// Keep is asked about each stale entry that would be deleted, by its path
	// in the destination. Keeping a directory keeps all that is in it.
	Keep func(path string, entryType report.EntryType) bool
	// Protect lists paths, spelt like Into, that are not deleted if they turn
	// out to lie in the destination: the caller's own configuration, say.
	Protect []string
	// NoDelete only creates and updates.
	NoDelete bool
	// DeleteFirst deletes before it copies, to make room on a full disk.
	DeleteFirst bool
	// AllOrNothing builds every copy first, and then makes all the changes in one burst
	// of renames. After a failure the destination is as it was.
	AllOrNothing bool
	// AllowEmpty permits deletions although the sources select no file.
	AllowEmpty bool
	// MaxDelete, unless nil, refuses a sync that would delete more entries.
	MaxDelete *int
	// Strict refuses the sync for any hint or warning that is known before the
	// first write, except those about waiting and polling.
	Strict bool
	// Allow lets these likely mistakes through (see ErrLikelyMistake).
	Allow []option.Mistake
	// Force allows them all.
	Force bool
	// BackupDir receives, in a new dated folder, all that is deleted or overwritten.
	BackupDir string
	// TrashDir is a directory on disk in which each run saves what it deletes or
	// overwrites, so that Undo can take it back. There is no trash without it, or
	// with a BackupDir.
	TrashDir string
	// NoTrash turns the trash off, whatever TrashDir says.
	NoTrash bool

	// Compare says how a file is found to be unchanged.
	Compare option.Compare
	// NoTimes copies no times, and leaves an equal file untouched.
	NoTimes bool
	// Fsync flushes each change to the device, so that it survives a power cut.
	Fsync bool
	// DryRun plans, checks and reports, but changes nothing.
	DryRun bool
	// Diff is DryRun, and also fills in Change.Diff, OldMode and NewMode.
	Diff bool
	// Jobs bounds the parallel work. Zero suits the machine.
	Jobs int
	// Exec runs after a sync that succeeded, unless the record in CacheDir knows that it
	// has succeeded since the destination last changed in more than times. The variables
	// TREESYNC_CHANGED and TREESYNC_DELETED name files that list, ended by NULs, the paths
	// written and deleted since. Where that is not known, the sources are read once
	// more, and the first lists all that they give.
	Exec Command
	// ExecEnv holds "NAME=value" entries that are added to Exec's environment.
	ExecEnv []string
	// Restart makes Exec a server under Watch: it starts after the first pass,
	// and is stopped and started again when the sources have changed. A single sync
	// leaves a server out, with a WarnNote.
	Restart bool
	// StopSignal names the signal that stops the server, such as "HUP". Empty means SIGTERM.
	StopSignal string

	// Terms says how errors and warnings spell the options that they name.
	Terms option.Terms

	// OnChange is called for each change that was made (in a dry run: planned),
	// in path order, when the work has ended.
	OnChange func(report.Change)
	// OnWarning is called for each warning and hint.
	OnWarning func(report.Warning)
	// OnProgress is called about ten times a second, and when the work has ended.
	OnProgress func(report.Progress)
}

// Source is a directory, which gives its contents, or a file, which gives
// itself. Its lists and maps are added to those of the [Spec], and its single
// values, where set, replace the spec's.
//
// The steps run in the order: filter, Strip, Flatten, Rename, Into.
type Source struct {
	// Path is on Spec.Filesystem, unless FS or Filesystem is set. There, empty means ".".
	Path string
	// FS, unless nil, is what Path is read from: an embed.FS, say.
	FS fs.FS
	// Filesystem, unless nil, is what Path is read from, links and times included.
	// Spec.Dir does not apply to it.
	Filesystem afero.Fs
	// Files, unless nil, selects only these literal paths below Path, at a cost
	// that follows the list. A leading slash is dropped, and a missing path is refused.
	Files []string
	// Into is the subdirectory of the destination that the source lands in.
	Into string
	// Name, unless empty, is the literal name under which a Path that is one file
	// lands, whatever Rename says.
	Name string
	// Optional lets Path be missing.
	Optional bool
	// Unpack reads Path as an archive, which gives its entries: a zip, or a tar
	// that is plain or compressed by gzip, bzip2, xz or zstd.
	Unpack bool
	// Strip removes so many leading directories, and drops files above them.
	Strip int
	// Flatten puts every file directly in Into.
	Flatten bool

	Include, Exclude  []string
	IgnoreCase        *bool
	NoEmptyDirs       *bool
	Symlinks          option.Symlinks
	Duplicates        option.Duplicates
	Rename            []Rename
	Expand, Tokens    map[string]string
	Replace           []Replace
	EOL               option.EOL
	Matching          []Matching
	FileMode, DirMode fs.FileMode
}

// Filter is a pair of pattern lists. With no pattern it covers nothing; with
// only excludes, everything else.
type Filter struct {
	Include, Exclude []string
}

// Rename replaces the first match of a regular expression in a file's name.
// In To, $1 and ${name} are groups, \$ is a dollar, and / makes a subdirectory.
type Rename struct {
	Match, To string
}

// Replace replaces every match of a regular expression in a text file. In Match,
// ^ and $ match at each line. In To, $1 and ${name} are groups, and \$ is a dollar.
type Replace struct {
	Match, To string
}

// Matching applies to the files whose path in the source, before any renaming,
// matches its patterns. It matches files only: "d" does not cover "d/x", "d/" does.
type Matching struct {
	Include, Exclude []string
	Expand, Tokens   map[string]string
	Replace          []Replace
	EOL              option.EOL
	Rename           []Rename
	FileMode         fs.FileMode
}

// File is what Spec.EachFile sees, and may change, of a file or link.
type File struct {
	// Source is the index in Spec.From of the source that gives the file.
	Source int
	// SourcePath is the file's slash-separated path in that source.
	SourcePath string
	// Type is TypeFile or TypeSymlink. Size and SourceMode are the size and the
	// permission bits in the source. Changing them has no effect.
	Type       report.EntryType
	Size       int64
	SourceMode fs.FileMode
	// Path is where the file lands, relative to the destination. Set it to move
	// the file.
	Path string
	// Skip leaves the file out, as an exclude does.
	Skip bool
	// Mode replaces the file's permission bits, unless zero.
	Mode fs.FileMode
	// Transform, unless nil, rewrites the file's bytes, after Expand and Tokens.
	// It is called once, unless the file changes during the run, or the run's results
	// pass 64 MiB in all. So it must give the same answer for the same bytes.
	Transform func(content []byte) ([]byte, error)
}

// Command is a line for the system's shell. The zero Command runs nothing.
type Command struct {
	Line string
	// Stdout and Stderr receive the command's output. Nil discards it.
	Stdout, Stderr io.Writer
}
