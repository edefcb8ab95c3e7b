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
func (t *filePair) describe(w *work.Worker, v *visit, node *Node, willRead bool) (err error) {
	if willRead && t.open(w, v, node) == nil && t.copied != nil {
		t.src = t.content.Info
		t.dst, t.dstErr = t.copied.Info()
		return nil
	}
	if t.src, err = node.File.Stat(w); err == nil {
		t.dst, t.dstErr = w.Dest.Stat(v.Ref, node.Name)
	}
	return err
}

// open opens what is not open yet. A copy that cannot be opened is no error.
func (t *filePair) open(w *work.Worker, v *visit, node *Node) (err error) {
	if t.content.Reader == nil {
		if t.content, err = node.File.Open(w); err != nil {
			return err
		}
	}
	if t.copied == nil {
		if copied, err := w.Dest.Open(v.Ref, node.Name); err == nil {
			t.copied = copied
		}
	}
	return nil
}

func (t *filePair) sameBytes(w *work.Worker, v *visit, node *Node, limits Limits) (bool, error) {
	if err := limits.admit(t.dst.Size); err != nil {
		return false, err
	}
	if err := t.open(w, v, node); err != nil || t.copied == nil || t.content.Info.Size != t.dst.Size {
		return false, err
	}
	return w.Copier.Equal(t.content.Reader, t.copied, w.Meter), nil
}

func (t *filePair) close() {
	if t.content.Reader != nil {
		t.content.Close()
	}
	if t.copied != nil {
		_ = t.copied.Close() // It was only read.
	}
}
