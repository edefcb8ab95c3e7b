package notify

import (
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/gitfiles"
	"github.com/treesync/treesync/internal/record"
)

// This file makes the fingerprints by which a change is found that sent no event.

const (
	// maxChecksumSize is the largest file that a sweep reads. A larger one that is open
	// for writing counts as changed once in each largeFileInterval.
	maxChecksumSize   = 4 << 20
	largeFileInterval = time.Minute
	// bytesPerEntry is how much can be read in the time that a look at an entry takes.
	bytesPerEntry = 32 << 10
)

// scanReason says why a directory is read.
type scanReason uint8

const (
	// afterChange: it is new or has changed, and a pass is to follow.
	afterChange scanReason = iota
	// whileIdle: nothing is known to have changed. No lease is asked for then, since one
	// can make another program's open fail.
	whileIdle
)

// addEntry adds an entry of a directory to a fingerprint. A subdirectory's times change with
// excluded entries too, so they do not count, and neither does the growth of our own log.
func (t *Tracker) addEntry(h record.Hash, d *dir, in *fsys.DirRef, name string, info fsys.Info, reason scanReason) record.Hash {
	t.entriesRead++
	h = h.Text(name).Number(uint64(info.Perm))
	if info.Type == fsys.Directory || (t.logs.mayHave(info) && t.logs.Has(in.RealPath(name))) {
		return h
	}
	h = h.Version(&info)
	if info.Type != fsys.File || !t.system.TellsOfWriters || !info.IsYoung() {
		return h
	}
	if reason == afterChange && t.isOpenForWriting(in, name) {
		t.openForWriting[d] = append(t.openForWriting[d], name)
	}
	if slices.Contains(t.openForWriting[d], name) {
		h = h.Number(t.checksum(in, name, info)) // Not every write through a map moves the times.
	}
	return h
}

func (t *Tracker) isOpenForWriting(in *fsys.DirRef, name string) bool {
	file, err := t.cursor.Open(in, name)
	if err != nil {
		return false
	}
	defer fsys.CloseQuietly(file)
	return fsys.IsOpenForWriting(file)
}

// checksum returns a number that changes with a file's bytes, or zero if it cannot be read.
func (t *Tracker) checksum(in *fsys.DirRef, name string, info fsys.Info) uint64 {
	if info.Size > maxChecksumSize {
		return uint64(time.Since(info.Changed) / largeFileInterval)
	}
	file, err := t.cursor.Open(in, name)
	if err != nil {
		return 0
	}
	defer fsys.CloseQuietly(file)
	t.entriesRead += int(info.Size / bytesPerEntry)
	sum := crc32.NewIEEE()
	_, _ = io.CopyN(sum, file, info.Size) // The pass will report what cannot be read.
	return uint64(sum.Sum32())
}

// Fingerprint changes with where a path on the disk leads and, if asked, with the
// version of a file there. It is zero for a path that leads nowhere.
func Fingerprint(on fsys.Filesystem, path string, ofVersion bool) record.Hash {
	if !on.Caps().Disk {
		return 0
	}
	resolved, err := on.RealPath(path)
	if err != nil {
		return 0
	}
	info, _ := on.Stat(resolved) // What has just gone is described by zeros.
	h := record.Hash(info.Type).Text(resolved)
	if info.Type == fsys.File && ofVersion {
		h = h.ID(info.ID).Version(&info)
	}
	if info.Type == fsys.File { // It is watched through its directory.
		info, _ = on.Stat(filepath.Dir(resolved))
	}
	return h.ID(info.ID)
}

// RepositoryFingerprint changes with the files outside a directory that decide what Git lists in it.
func RepositoryFingerprint(on fsys.Filesystem, dir string) (h record.Hash) {
	dir, err := on.RealPath(dir)
	if err != nil {
		return 0
	}
	for _, path := range gitfiles.Inputs(dir) {
		h = h.Number(uint64(Fingerprint(on, path, true)))
	}
	return h
}
