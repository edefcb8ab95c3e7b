package pack

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
)

// entry is a file, link or directory that the archive is to hold. A run keeps
// one for each, so the fields are small, and ordered to leave no gaps.
type entry struct {
	// name is the path as the archive stores it: with the prefix, and a directory's with a final slash.
	name string
	// link is the text of a link.
	link string
	// from finds a file or link in its source.
	from source.Origin
	// size is that of a file's content, after any transformation.
	size int64
	// modified is the date that is stored, in seconds since 1970.
	modified int64
	// version stands for the source that a file's content is made from. It is zero if nothing does.
	version record.Hash
	// data describes a zip entry's content: as the old archive has it if isCarried,
	// and else once it has been compressed.
	data zipData

	perm fs.FileMode
	kind fsys.Type
	// change is how the entry differs from the old archive's.
	change change
	// isCarried says that the old zip holds the content just as it would be compressed now.
	isCarried bool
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

// path returns the name without a directory's final slash.
func (e *entry) path() string { return strings.TrimSuffix(e.name, "/") }

func (e *entry) file() source.File {
	return e.from.File(e.name[strings.LastIndexByte(e.name, '/')+1:])
}

// needsReading reports whether writing the entry takes reading a file of a source.
func (e *entry) needsReading() bool { return e.kind == fsys.File && !e.isCarried }

// unixSticky is the one special bit of a mode that is stored.
const unixSticky = 0o1000

// unixPerm returns the permissions and the sticky bit, as chmod(2) takes them.
func (e *entry) unixPerm() uint32 {
	perm := uint32(e.perm.Perm())
	if e.perm&fs.ModeSticky != 0 {
		perm |= unixSticky
	}
	return perm
}

// comparePaths orders paths as a walk meets them: name by name, so "a/b" comes before "a.txt".
func comparePaths(a, b string) int {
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
	slices.SortFunc(sorted, func(a, b *entry) int { return strings.Compare(a.name, b.name) })
	if !isJar {
		return sorted
	}
	front := 0
	for _, name := range jarStart {
		at := slices.IndexFunc(sorted, func(e *entry) bool { return strings.EqualFold(e.name, name) })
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
