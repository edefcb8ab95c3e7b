package plan

import (
	"errors"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// This file gathers the facts about a file or link and its copy. finding.go judges them.

var errPostponed = errors.New("left to a later plan")

// comparison is what came of comparing an entry with its copy.
type comparison struct {
	finding finding
	// size is that of the file to write, or zero if it has not been measured.
	size int64
	// detail is set if only metadata differs.
	detail *Detail
}

// wantedFile plans a file or link. It returns the zero Node if that cannot be done now.
func (p *planner) wantedFile(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) Node {
	found, err := p.compare(w, v, want, have)
	op := found.finding.op()
	if err == nil && op&(Create|Update) != 0 && want.Type == fsys.File {
		found.size, err = p.measure(w, want.File, found.size)
	}
	if err != nil || op&(Create|Update) == 0 {
		want.File.Forget() // What a transformation made of it will not be needed.
	}
	if errors.Is(err, errPostponed) {
		p.postponed.Add(1)
		return Node{}
	}
	if err != nil {
		if w.Err() == nil {
			want.File.Fail(err)
		}
		return Node{}
	}
	node := Node{
		Name: want.Name, Type: want.Type, Op: op, TimeOnly: found.finding == timeDiffers,
		Size: found.size, from: want.File.Origin(want.Name), Detail: found.detail,
	}
	if want.Type == fsys.Symlink && p.OnLink != nil {
		p.OnLink(v.Ref, want.Name, want.File)
	}
	if v.isTraced(want.Name) {
		p.Trace.record(v, node, want.File.Label(), found.finding.String())
	}
	return node
}

// compare returns only the source's errors: a copy that cannot be read is one to replace.
func (p *planner) compare(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) (comparison, error) {
	switch {
	case have.Type == fsys.Missing:
		return comparison{finding: isAbsent}, nil
	case have.Type != want.Type:
		return comparison{finding: typeDiffers}, nil
	case have.Name != want.Name:
		return comparison{finding: nameDiffers}, nil
	case want.Type == fsys.Symlink:
		return p.compareLinks(w, v.Dir, want)
	}
	return p.compareFiles(w, v.Dir, want)
}

// measure returns the size of a copy, if that is needed. A transformation, and an entry
// of an archive, is tried now, while its errors can still refuse the run.
func (p *planner) measure(w *work.Worker, file source.File, known int64) (size int64, err error) {
	size = known
	needsSize := p.Measure || p.Limits.MaxFileSize > 0
	switch {
	case p.TryReading || file.Transformed() || file.Checksummed():
		size, err = file.Try(w)
	case needsSize && size == 0:
		var info fsys.Info
		info, err = file.Stat(w)
		size = info.Size
	}
	if err != nil {
		return 0, err
	}
	return size, p.Limits.admit(size)
}

func (l Limits) admit(size int64) error {
	if l.MaxFileSize > 0 && size > l.MaxFileSize {
		return errPostponed
	}
	return nil
}

func (p *planner) compareLinks(w *work.Worker, dir *Dir, want *source.Entry) (comparison, error) {
	target, err := want.File.ReadLink(w)
	if err != nil {
		return comparison{}, err
	}
	found, err := w.Dest.ReadLink(dir.Ref, want.Name)
	if err != nil || found != target {
		return comparison{finding: linkDiffers}, nil
	}
	copied := dir.Link(want.Name, found)
	p.Record.Adopt(copied, record.Content{}, nil)
	wanted := WantedMeta{Owner: p.Attributes.Owner}
	if wanted.Owner == (fsys.Owner{}) {
		return comparison{finding: isRight}, nil
	}
	link, err := w.Dest.Stat(dir.Ref, want.Name)
	if err != nil {
		return comparison{finding: linkDiffers}, nil
	}
	if p.diffFrom(wanted, &link, dir, copied.Path).Any() {
		return comparison{finding: ownerDiffers, detail: &Detail{Dest: link, Wanted: wanted}}, nil
	}
	return comparison{finding: isRight}, nil
}

func (p *planner) compareFiles(w *work.Worker, dir *Dir, want *source.Entry) (comparison, error) {
	files := filePair{file: want.File, dir: dir, name: want.Name}
	defer files.close()
	if err := files.describe(w, p.willRead(want.File)); err != nil {
		return comparison{}, err
	}
	found, err := p.compareContent(w, &files)
	switch {
	case err != nil:
		return comparison{}, err
	case found == sizeDiffers:
		return comparison{finding: found, size: files.source.Size}, nil
	case found.op() != 0:
		return comparison{finding: found}, nil
	}
	return p.compareMetadata(w, &files, found), nil
}

// willRead guesses whether the bytes will be read.
func (p *planner) willRead(file source.File) bool {
	nothingIsKnown := p.Compare != option.CompareQuick && p.Record.IsEmpty()
	return (p.Compare == option.CompareContent || nothingIsKnown) && !file.Transformed()
}

// compareContent reads the files only if nothing else tells whether their bytes are equal.
func (p *planner) compareContent(w *work.Worker, files *filePair) (finding, error) {
	facts := fileFacts{
		source: &files.source, copy: &files.copy, volume: &files.dir.Volume,
		compare: p.Compare, isTransformed: files.file.Transformed(),
	}
	if files.copy.Type == fsys.File && !p.Record.IsEmpty() {
		facts.isRecorded = files.isRecorded(w, p.Record)
	}
	if found := facts.judge(); found != mustRead {
		return found, nil
	}
	if err := p.Limits.admit(files.copy.Size); err != nil {
		return mustRead, err
	}
	// A lease serves only to record the pair.
	mayLease := !p.sources.NoLeases && !facts.isRecorded
	isEqual, err := files.haveSameBytes(w, mayLease, func(bytes int64) error {
		p.Progress.Bytes.Add(bytes)
		return w.Err()
	})
	if !isEqual {
		return bytesDiffer, err
	}
	return sameBytes, nil
}

// compareMetadata is for files whose bytes are equal, as the finding says. It tells the record of them.
func (p *planner) compareMetadata(w *work.Worker, files *filePair, found finding) comparison {
	original, copied := &files.source, &files.copy
	isAssumed := found == sameStamps
	// An ACL that is set changes the ctime, so a quick comparison need not ask each file.
	// Equal ctimes do not tell which came first.
	mayBeNewer := !original.Changed.IsZero() && !original.Changed.Before(copied.Changed)
	if isAssumed && (original.Perm != copied.Perm || mayBeNewer) {
		original.Perm = files.file.Narrow(w, original.Perm)
	}
	wanted := p.Attributes.Wanted(original, copied)
	if found == sameBytes && p.Attributes.BarsACL(wanted.Perm) {
		copied.ACL = fsys.ReadACL(files.copyReader, ".", copied.Perm)
	}
	recorded := files.dir.Copy(files.name, copied)
	diff := p.diffFrom(wanted, copied, files.dir, recorded.Path)
	switch {
	case isAssumed:
		p.Record.Renew(recorded)
	case found == sameAsRecorded:
	case diff.Any(): // The pair is recorded once its metadata is right.
		p.Record.Adopt(recorded, record.Content{}, files.dir.Checksum(w, files.name))
	default:
		p.Record.Adopt(recorded, ContentOf(w, p.Record, files.file, original, copied.Size), files.dir.Checksum(w, files.name))
	}
	result := comparison{finding: found.withMetadata(diff)}
	if diff.Any() {
		result.detail = &Detail{Source: *original, Dest: *copied, Assumed: isAssumed, Wanted: wanted}
	}
	return result
}

// recipeOf returns what the record must know of how a copy of some size is made from a
// version of a file. It returns false if the record may not hold such a pair.
func recipeOf(file source.File, version *fsys.Info, copySize int64) (_ record.Hash, isRecordable bool) {
	digest, isRecordable := file.Digest()
	// The bytes of a file that misreports its size change without its times.
	hasTrueSize := version.Size == copySize || file.Transformed()
	return digest.Number(uint64(version.Perm)), isRecordable && hasTrueSize
}

// ContentOf describes to the record a version of a file, which has been copied or compared.
func ContentOf(w *work.Worker, known *record.Session, file source.File, version *fsys.Info, copySize int64) record.Content {
	recipe, isRecordable := recipeOf(file, version, copySize)
	if !isRecordable || known.Forgets {
		return record.Content{}
	}
	return known.ContentOf(version, recipe, file.Volume(w, *version))
}

// filePair is a file of a source, and the entry of the destination that may be its copy.
type filePair struct {
	file source.File
	dir  *Dir
	name string
	// source and copy describe the two. A copy that cannot be described has the type Other.
	source, copy fsys.Info
	// Each of these is set once that file is open.
	content    source.Content
	copyReader fsys.Reader
}

// describe looks at both files. If they are going to be read, it opens them and
// asks the handles, which spares each a second lookup of its name. The error is
// the source's.
func (f *filePair) describe(w *work.Worker, willRead bool) (err error) {
	if willRead && f.open(w) == nil && f.copyReader != nil {
		f.source = f.content.Source
		f.setCopy(f.copyReader.Info())
		return nil
	}
	f.source, err = f.file.Stat(w)
	if err == nil {
		f.setCopy(w.Dest.Stat(f.dir.Ref, f.name))
	}
	return err
}

func (f *filePair) setCopy(info fsys.Info, err error) {
	switch {
	case err == nil:
		f.copy = info
	case !errors.Is(err, fs.ErrNotExist):
		f.copy.Type = fsys.Other
	}
}

// isRecorded reports whether the record has the pair. The record holds the source's
// permissions less what its ACL denies, so trying each subset of them tells
// those too, without a call. They are put in f.source.
func (f *filePair) isRecorded(w *work.Worker, known *record.Session) bool {
	copied := f.dir.Copy(f.name, &f.copy)
	volume := func() fsys.VolumeCaps { return f.file.Volume(w, f.source) }
	perm := f.source.Perm
	for denied := fs.FileMode(0); denied <= 0o077; denied++ {
		if denied&^perm != 0 {
			continue
		}
		f.source.Perm = perm &^ denied
		recipe, isRecordable := recipeOf(f.file, &f.source, f.copy.Size)
		if isRecordable && known.Holds(copied, known.VersionOf(&f.source, recipe, volume)) {
			return true
		}
	}
	f.source.Perm = perm
	return false
}

// open opens what is not open yet. A copy that cannot be opened is no error.
func (f *filePair) open(w *work.Worker) (err error) {
	if f.content.Reader == nil {
		f.content, err = f.file.Open(w)
		if err != nil {
			return err
		}
	}
	if f.copyReader == nil {
		if reader, err := w.Open(&w.Dest.Cursor, f.dir.Ref, f.name); err == nil {
			f.copyReader = reader
		}
	}
	return nil
}

// openToCompare opens both files, and adds to their descriptions what only that tells.
// It reports whether they can be equal.
func (f *filePair) openToCompare(w *work.Worker, mayLease bool) (bool, error) {
	if err := f.open(w); err != nil || f.copyReader == nil {
		return false, err
	}
	f.source.Perm, f.source.MayBeMapped = f.content.Source.Perm, f.content.Source.MayBeMapped
	if f.content.Info.Size != f.copy.Size && !f.content.Info.SizeInDoubt() {
		return false, nil
	}
	f.copy.MayBeMapped = fsys.MayBeMapped(f.copyReader, &f.copy, &f.dir.Volume, mayLease)
	return true, nil
}

// haveSameBytes reads both files. The error is the source's.
func (f *filePair) haveSameBytes(w *work.Worker, mayLease bool, meter fsys.Meter) (bool, error) {
	if mayBeEqual, err := f.openToCompare(w, mayLease); !mayBeEqual {
		return false, err
	}
	if f.isWorthSplitting() {
		return f.haveSameParts(w, meter), nil
	}
	return w.Copier.Equal(f.content.Reader, f.copyReader, meter), nil
}

func (f *filePair) close() {
	if f.content.Reader != nil {
		f.content.Close()
	}
	if f.copyReader != nil {
		fsys.CloseQuietly(f.copyReader)
	}
}
