// Package selection shows the wanted tree of a job as an [fs.FS].
package selection

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/review"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// FS holds the entries of a wanted tree, and reads their bytes from the sources. It is
// safe for concurrent use.
type FS struct {
	root  *entry
	chmod option.ModeChanges
	// stopReading ends the context that the sources were opened with.
	stopReading context.CancelFunc

	// mu is held while a source is read: see withSources.
	mu sync.RWMutex
	// sources is nil once the FS is closed.
	sources      *source.Tree
	isConcurrent bool
}

// Read walks a job's sources. The FS outlasts ctx, and must be closed.
func Read(ctx context.Context, job *engine.Job) (*FS, error) {
	inputs, err := job.SourceInputs()
	if err != nil {
		return nil, err
	}
	inputs.Scope = job.Scope
	reading, stopReading := context.WithCancel(context.WithoutCancel(ctx))
	f := &FS{chmod: job.Attributes.Chmod, stopReading: stopReading, isConcurrent: job.Sources.Concurrent()}
	isRead := false
	defer func() { // Deferred, since the caller's own filesystem may panic.
		if !isRead {
			f.Close()
		}
	}()
	defer context.AfterFunc(ctx, stopReading)()

	f.sources, err = job.Open(reading, &job.Sources, inputs)
	if err == nil {
		err = f.readEntries(ctx, job.Jobs)
	}
	if err == nil {
		err = f.check(ctx, job)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	isRead = true
	return f, nil
}

// check refuses the likely mistakes that a sync would, and passes the warnings on.
func (f *FS) check(ctx context.Context, job *engine.Job) error {
	files := func(yield func(source.File) bool) { f.root.yieldFiles(yield) }
	work.Run(ctx, 1, func(w *work.Worker) { review.Selection(w, &job.Spec, f.sources, files) })
	log := f.sources.Log
	if mistake := log.LikelyMistake(); mistake != nil {
		return mistake
	}
	warnings := log.TakeWarnings()
	if job.Strict && len(warnings) > 0 {
		return report.Refuse(report.ErrStrict, warnings[0].Path, warnings[0].Message, "it is refused because of "+job.Terms.Spell(option.Strict))
	}
	for _, warning := range warnings {
		job.Warn(warning)
	}
	return nil
}

func (f *FS) readEntries(ctx context.Context, jobs int) error {
	var own, chosen fs.FileMode
	work.Run(ctx, 1, func(w *work.Worker) { own, chosen = f.sources.TopPerm(w) })
	f.root = f.newEntry(".", &fsys.Info{Type: fsys.Directory, Perm: cmp.Or(chosen, own, 0o755)})

	// above holds the directories that lead to the item, from the root down.
	above := []*entry{f.root}
	options := source.WalkOptions{Jobs: jobs, Stat: true, Inspect: describeCopy}
	return f.sources.Walk(ctx, options, func(item *source.Item) error {
		name := item.Path[strings.LastIndexByte(item.Path, '/')+1:]
		e := f.newEntry(strings.Clone(name), &item.Info)
		e.file, e.link = item.File, item.Link

		depth := strings.Count(item.Path, "/")
		parent := above[depth]
		parent.children = append(parent.children, e)
		above = append(above[:depth+1], e)
		return nil
	})
}

// describeCopy gives a file's item the size and the permissions that its copy would have.
func describeCopy(w *work.Worker, item *source.Item) (err error) {
	if item.Type != fsys.File {
		return nil
	}
	item.Info.Perm = item.File.Narrow(w, item.Info.Perm)
	if item.File.Transformed() {
		item.Info.Size, err = item.File.Try(w)
	}
	return err
}

func (f *FS) newEntry(name string, info *fsys.Info) *entry {
	e := &entry{name: name, size: info.Size, modified: info.Modified}
	switch info.Type {
	case fsys.Directory:
		e.mode = fs.ModeDir | f.chmod.Apply(info.Perm, true)
	case fsys.Symlink:
		e.mode = fs.ModeSymlink | fs.ModePerm
	default:
		e.mode = f.chmod.Apply(info.Perm, false)
	}
	return e
}

// Close waits for the reads in progress. It may be called more than once.
func (f *FS) Close() {
	f.stopReading()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sources != nil {
		f.sources.Close()
		f.sources = nil
	}
}

// withSources runs a step that uses the sources, or returns fs.ErrClosed. Steps take
// turns if the filesystem of a source needs that.
func (f *FS) withSources(step func() error) error {
	lock := sync.Locker(&f.mu)
	if f.isConcurrent {
		lock = f.mu.RLocker()
	}
	lock.Lock()
	defer lock.Unlock()
	if f.sources == nil {
		return fs.ErrClosed
	}
	return step()
}

// Open implements [fs.FS].
func (f *FS) Open(name string) (fs.File, error) {
	e, err := f.find("open", name, followLast)
	if err != nil {
		return nil, err
	}
	var opened fs.File
	err = f.withSources(func() (err error) {
		if e.IsDir() {
			opened = &openDir{path: name, info: e.named(name), unread: e.children}
			return nil
		}
		opened, err = f.openFile(name, e)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: report.Cause(err)}
	}
	return opened, nil
}

// ReadDir implements [fs.ReadDirFS].
func (f *FS) ReadDir(name string) ([]fs.DirEntry, error) {
	e, err := f.find("readdir", name, followLast)
	if err != nil {
		return nil, err
	}
	if !e.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: syscall.ENOTDIR}
	}
	return dirEntries(e.children), nil
}

// Stat implements [fs.StatFS].
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	e, err := f.find("stat", name, followLast)
	if err != nil {
		return nil, err
	}
	return e.named(name), nil
}

// Lstat implements [fs.ReadLinkFS].
func (f *FS) Lstat(name string) (fs.FileInfo, error) {
	e, err := f.find("lstat", name, keepLast)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// ReadLink implements [fs.ReadLinkFS].
func (f *FS) ReadLink(name string) (string, error) {
	e, err := f.find("readlink", name, keepLast)
	if err != nil {
		return "", err
	}
	if !e.isLink() {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return e.link, nil
}

// lastLink says what to do if the last name of a path is a link.
type lastLink bool

const (
	followLast lastLink = true
	keepLast   lastLink = false
)

// find returns the entry at a path, or an *fs.PathError for op.
func (f *FS) find(op, name string, last lastLink) (*entry, error) {
	// A name on disk need not be UTF-8, and all that is listed can be opened.
	if !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
		return nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	e, err := f.resolve(pathtree.Split(name), last)
	if err != nil {
		return nil, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return e, nil
}

// resolve follows names from the root as a system would, but never leaves the tree.
func (f *FS) resolve(names []string, last lastLink) (*entry, error) {
	way := []*entry{f.root}
	followed := 0
	for len(names) > 0 {
		dir, name := way[len(way)-1], names[0]
		names = names[1:]
		if name == ".." && dir.IsDir() && dir != f.root {
			way = way[:len(way)-1]
			continue
		}
		next := dir.child(name)
		if next == nil {
			return nil, fs.ErrNotExist
		}
		if !next.isLink() || (len(names) == 0 && last == keepLast) {
			way = append(way, next)
			continue
		}
		followed++
		if followed > fsys.MaxLinks {
			return nil, syscall.ELOOP
		}
		target := filepath.ToSlash(next.link)
		if strings.HasPrefix(target, "/") || filepath.VolumeName(target) != "" {
			return nil, fs.ErrNotExist
		}
		names = append(pathtree.Split(target), names...)
	}
	return way[len(way)-1], nil
}

// entry is a file, link or directory. It is an [fs.FileInfo], and never changes once the walk has ended.
type entry struct {
	name     string
	mode     fs.FileMode
	size     int64
	modified time.Time

	file source.File
	link string
	// children are sorted by name.
	children []*entry
}

func (e *entry) Name() string       { return e.name }
func (e *entry) Size() int64        { return e.size }
func (e *entry) Mode() fs.FileMode  { return e.mode }
func (e *entry) ModTime() time.Time { return e.modified }
func (e *entry) IsDir() bool        { return e.mode.IsDir() }
func (e *entry) Sys() any           { return nil }
func (e *entry) String() string     { return fs.FormatFileInfo(e) }

func (e *entry) isLink() bool { return e.mode&fs.ModeSymlink != 0 }

// yieldFiles yields the files and links at and below e, and reports whether to go on.
func (e *entry) yieldFiles(yield func(source.File) bool) bool {
	if !e.IsDir() {
		return yield(e.file)
	}
	for _, child := range e.children {
		if !child.yieldFiles(yield) {
			return false
		}
	}
	return true
}

// child returns nil if there is no such entry.
func (e *entry) child(name string) *entry {
	i, found := slices.BinarySearchFunc(e.children, name, func(child *entry, name string) int { return strings.Compare(child.name, name) })
	if !found {
		return nil
	}
	return e.children[i]
}

// named returns a copy with the last name of the path by which it was reached, which may be a link's.
func (e entry) named(path string) *entry {
	e.name = path[strings.LastIndexByte(path, '/')+1:]
	return &e
}
