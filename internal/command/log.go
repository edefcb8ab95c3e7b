package command

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
)

// These bound what every run reads and writes for commands that may never run again.
const (
	maxPaths   = 20_000
	maxReaders = 256
)

// position is a point in the history of a destination. The zero position is none.
type position struct {
	// logID is random, so that a success never counts for a log that was started anew.
	logID uint64
	// version rises before and after each run that changes more than times.
	version uint64
}

func (p position) isBefore(other position) bool {
	return p.logID == other.logID && p.version < other.version
}

// success is the state of a destination for which a command has succeeded.
type success struct {
	position
	found Tally
}

// changeLog has the files and links that were written or deleted, for as long as a command needs them.
type changeLog struct {
	position
	// isUnfinished says that a run has begun and not ended: it is under way, or was killed.
	isUnfinished bool
	// completeSince is the version after which paths has every change.
	completeSince uint64
	// readers has, for each command, the version after which it needs the changes.
	readers map[record.Hash]uint64
	paths   map[string]lastChange
}

// lastChange is what happened to a path most recently.
type lastChange struct {
	version   uint64
	isDeleted bool
}

func newLog() *changeLog {
	return &changeLog{
		position: position{logID: rand.Uint64() | 1},
		readers:  map[record.Hash]uint64{},
		paths:    map[string]lastChange{},
	}
}

func (l *changeLog) clone() *changeLog {
	copied := *l
	copied.readers, copied.paths = maps.Clone(l.readers), maps.Clone(l.paths)
	return &copied
}

// add makes a new version of some changes, even if none of them is listed, such as a mode's.
func (l *changeLog) add(changes iter.Seq[report.Change]) {
	l.version++
	for change := range changes {
		if change.Type != report.TypeDir && change.Op != report.OpMetadata {
			l.paths[change.Path] = lastChange{version: l.version, isDeleted: change.Op == report.OpDelete}
		}
	}
}

// noteGap makes a new version of changes that are not known.
func (l *changeLog) noteGap() {
	l.version++
	l.completeSince = l.version
	l.isUnfinished = false
}

// addReader keeps the changes for a command from its last success on or, if it has had none, from now.
func (l *changeLog) addReader(command record.Hash, lastSuccess position) {
	if lastSuccess.logID == l.logID {
		l.readers[command] = lastSuccess.version
	} else if _, isReader := l.readers[command]; !isReader {
		l.readers[command] = l.version
	}
}

// prune drops the paths that no reader needs and, while the log is too large, the
// reader that is furthest behind. It never drops the given one.
func (l *changeLog) prune(kept record.Hash) {
	byNeed := slices.SortedFunc(maps.Keys(l.readers), func(a, b record.Hash) int {
		return cmp.Compare(l.readers[a], l.readers[b])
	})
	for _, reader := range byNeed {
		l.dropUpTo(l.readers[reader])
		isSmall := len(l.paths) <= maxPaths && len(l.readers) <= maxReaders
		if isSmall || reader == kept {
			return
		}
		delete(l.readers, reader)
	}
}

func (l *changeLog) dropUpTo(version uint64) {
	maps.DeleteFunc(l.paths, func(_ string, change lastChange) bool { return change.version <= version })
	l.completeSince = max(l.completeSince, version)
}

// pathsAfter returns, sorted, the paths that were last written, or deleted, after a version.
func (l *changeLog) pathsAfter(version uint64) (written, deleted []string) {
	for path, change := range l.paths {
		switch {
		case change.version <= version:
		case change.isDeleted:
			deleted = append(deleted, path)
		default:
			written = append(written, path)
		}
	}
	slices.Sort(written)
	slices.Sort(deleted)
	return written, deleted
}

// A note is a series of varints, in which a path is its length and then its bytes.
// The first is this number, which changes with the meaning of the rest.
const format = 1

func (p position) encode() []byte { return appendNumbers(nil, format, p.logID, p.version) }

func (s success) encode() []byte {
	return appendNumbers(s.position.encode(), uint64(s.found.Given), uint64(s.found.Preserved))
}

// decodeSuccess returns the zero success for anything that encode did not make.
func decodeSuccess(note []byte) success {
	d := &decoder{rest: note}
	read := success{position: d.position()}
	read.found = Tally{Given: int(d.number()), Preserved: int(d.number())}
	if d.isBad {
		return success{}
	}
	return read
}

func (l *changeLog) encode() []byte {
	note := appendNumbers(l.position.encode(), bit(l.isUnfinished), l.completeSince, uint64(len(l.readers)))
	for command, version := range l.readers {
		note = appendNumbers(note, uint64(command), version)
	}
	for path, change := range l.paths {
		note = appendNumbers(note, change.version, bit(change.isDeleted), uint64(len(path)))
		note = append(note, path...)
	}
	return note
}

// decodeLog returns nil for anything that encode did not make.
func decodeLog(note []byte) *changeLog {
	d := &decoder{rest: note}
	log := newLog()
	log.position = d.position()
	log.isUnfinished = d.number() != 0
	log.completeSince = d.number()
	for left := d.number(); left > 0 && !d.isBad; left-- {
		command := record.Hash(d.number())
		log.readers[command] = d.number()
	}
	for len(d.rest) > 0 && !d.isBad {
		change := lastChange{version: d.number(), isDeleted: d.number() != 0}
		log.paths[d.text()] = change
	}
	if d.isBad {
		return nil
	}
	return log
}

func appendNumbers(note []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		note = binary.AppendUvarint(note, number)
	}
	return note
}

func bit(isSet bool) uint64 {
	if isSet {
		return 1
	}
	return 0
}

// decoder reads a note. What it returns has no meaning once isBad is set.
type decoder struct {
	rest  []byte
	isBad bool
}

func (d *decoder) number() uint64 {
	number, length := binary.Uvarint(d.rest)
	if length <= 0 {
		d.isBad = true
		return 0
	}
	d.rest = d.rest[length:]
	return number
}

func (d *decoder) text() string {
	length := d.number()
	if length > uint64(len(d.rest)) {
		d.isBad = true
		return ""
	}
	text := string(d.rest[:length])
	d.rest = d.rest[length:]
	return text
}

func (d *decoder) position() position {
	hasFormat := d.number() == format
	read := position{logID: d.number(), version: d.number()}
	d.isBad = d.isBad || !hasFormat
	if d.isBad {
		return position{}
	}
	return read
}
