package plan

import (
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// filePair is a source file and its copy, while they are compared.
type filePair struct {
	src, dst fsys.Info
	// dstErr is why the copy could not be described.
	dstErr error
	// Each of these is set once that file is open.
	content source.Content
	copied  fsys.Reader
}

// describe looks at both files. If they are going to be read, it opens them and
// asks the handles, which spares each a second lookup of its name. The error is
// the source's.
func (f *filePair) describe(w *work.Worker, v *visit, node *Node, willRead bool) (err error) {
	if willRead {
		err = f.open(w, v, node)
		if err == nil && f.copied != nil {
			f.src = f.content.Source
			f.dst, f.dstErr = f.copied.Info()
			return nil
		}
	}
	f.src, err = node.File.Stat(w)
	if err == nil {
		f.dst, f.dstErr = w.Dest.Stat(v.Ref, node.Name)
	}
	return err
}

// open opens what is not open yet. A copy that cannot be opened is no error.
func (f *filePair) open(w *work.Worker, v *visit, node *Node) (err error) {
	if f.content.Reader == nil {
		f.content, err = node.File.Open(w)
		if err != nil {
			return err
		}
	}
	if f.copied == nil {
		if copied, err := w.Open(&w.Dest, v.Ref, node.Name); err == nil {
			f.copied = copied
		}
	}
	return nil
}

func (f *filePair) sameBytes(w *work.Worker, v *visit, node *Node, meter fsys.Meter) (bool, error) {
	if err := f.open(w, v, node); err != nil || f.copied == nil {
		return false, err
	}
	f.src.Perm, f.src.HasWriters = f.content.Source.Perm, f.content.Source.HasWriters
	if f.content.Info.Size != f.dst.Size && !f.content.Info.SizeInDoubt() {
		return false, nil
	}
	return w.Copier.Equal(f.content.Reader, f.copied, meter), nil
}

func (f *filePair) close() {
	if f.content.Reader != nil {
		f.content.Close()
	}
	if f.copied != nil {
		fsys.CloseQuietly(f.copied)
	}
}
