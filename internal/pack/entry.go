package pack

import (
	"bytes"
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
)

// directory is where some entries lie. They share it, which saves most of the memory of their names.
type directory struct {
	// path is as the archive stores it, with a final slash. That of the root is empty.
	path string
	// key stands for it in the record.
	key record.Hash
}

func newDirectory(path string) *directory {
	return &directory{path: path, key: record.Hash(0).Text("archive").Text(path)}
}

// entry is a file, link or directory that the archive is to hold. A run keeps one for
// each, so the fields are small, and ordered to leave no gaps: it takes 96 bytes.
type entry struct {
	// The entry's name in the archive is dir's path and then base, which for a directory ends in a slash.
	dir  *directory
	base string
	// link is the text of a link, and otherwise nil.
	link *string
	// from finds a file or link in its source.
	from source.Origin
	// size is that of a file's content, after any transformation.
	size int64
	// modified is the date that is stored, in seconds since 1970.
	modified int64
	// version stands for the source that a file's content is made from. It is zero if nothing does.
	version record.Hash
	// data describes a zip entry's content: as the old archive has it, or else once it has been compressed.
	data zipData

	perm unixPerm
	kind fsys.Type
	// change is how the entry differs from the old archive's.
	change change
	// hasVanished says that the file was gone when it was to be read, and is left out.
	hasVanished bool
	// isKnown says that the old archive holds the file's content: the record says so, or it was compared.
	isKnown bool
	// isSettled says that a further write to the source would change version, so that it may be recorded.
	isSettled bool
	// misreportsSize says that size is what reading the file gave, and not what it reports.
	misreportsSize bool
}

// correctSize notes the true size of a file like those of /proc, whose bytes change without its times.
func (e *entry) correctSize(size int64) {
	e.size, e.misreportsSize, e.isSettled = size, true, false
}

// change is how an entry differs from the one of its name in the old archive.
type change uint8

const (
	created change = iota
	updated
	// retouched is for a mode, a date or an owner.
	retouched
	unchanged
)

func (e *entry) name() string { return e.dir.path + e.base }

func (e *entry) nameLength() int { return len(e.dir.path) + len(e.base) }

func (e *entry) appendName(buffer []byte) []byte {
	return append(append(buffer, e.dir.path...), e.base...)
}

// path returns the name without a directory's final slash.
func (e *entry) path() string { return e.dir.path + strings.TrimSuffix(e.base, "/") }

// usualName is the length up to which a name is compared without an allocation.
const usualName = 256

// comparePath is comparePaths for the entry's path and another.
func (e *entry) comparePath(other string) int {
	name := e.appendName(make([]byte, 0, usualName))
	return comparePaths(bytes.TrimSuffix(name, []byte("/")), other)
}

// compareNames orders two entries by the bytes of their names.
func compareNames(a, b *entry) int {
	if a.dir == b.dir {
		return strings.Compare(a.base, b.base)
	}
	return bytes.Compare(a.appendName(make([]byte, 0, usualName)), b.appendName(make([]byte, 0, usualName)))
}

// linkText is empty for anything but a link.
func (e *entry) linkText() string {
	if e.link == nil {
		return ""
	}
	return *e.link
}

// file is zero for a directory.
func (e *entry) file() source.File { return e.from.File(e.base) }

// needsReading reports whether writing the entry takes reading a file of a source.
func (e *entry) needsReading() bool { return e.kind == fsys.File && !e.data.isCarried }

// unixPerm is the bits of a mode that chmod(2) sets, which is how both formats store them.
type unixPerm uint16

const (
	unixPermMask = 0o7777
	unixSticky   = 0o1000
)

func toUnix(perm fs.FileMode) unixPerm {
	if perm&fs.ModeSticky != 0 {
		return unixPerm(perm.Perm()) | unixSticky
	}
	return unixPerm(perm.Perm())
}

// fileMode leaves out the setuid and setgid bits, which only another program's entry can have.
func (p unixPerm) fileMode() fs.FileMode {
	if p&unixSticky != 0 {
		return fs.FileMode(p).Perm() | fs.ModeSticky
	}
	return fs.FileMode(p).Perm()
}

// comparePaths orders paths as a walk meets them: name by name, so "a/b" comes before "a.txt".
func comparePaths[Text string | []byte](a Text, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// jarStart is what a jar starts with. Java's JarInputStream finds a manifest nowhere else.
var jarStart = []string{"META-INF/", "META-INF/MANIFEST.MF"}

// inStoredOrder returns the entries as an archive holds them: sorted by the bytes of their names.
func inStoredOrder(entries []*entry, isJar bool) []*entry {
	sorted := slices.Clone(entries)
	slices.SortFunc(sorted, compareNames)
	if !isJar {
		return sorted
	}
	front := 0
	for _, name := range jarStart {
		at := slices.IndexFunc(sorted, func(e *entry) bool { return e.nameLength() == len(name) && strings.EqualFold(e.name(), name) })
		if at < 0 {
			break
		}
		first := sorted[at]
		copy(sorted[front+1:], sorted[front:at])
		sorted[front] = first
		front++
	}
	return sorted
}
