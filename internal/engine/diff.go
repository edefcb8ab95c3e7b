package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

const maxDiffSize = 4 << 20

var (
	errBinary      = errors.New("it is binary")
	errTooLarge    = fmt.Errorf("it is larger than the limit of %d MiB", maxDiffSize>>20)
	errChangesType = errors.New("the destination has another type of entry there")
)

type difference struct {
	text             string
	oldMode, newMode fs.FileMode
}

func (r *Run) findDifferences(w *work.Worker) {
	r.differences = map[*plan.Node]difference{}
	for dir, node := range r.plan.All() {
		if node.Op&(plan.Update|plan.Metadata) != 0 && !node.TimeOnly && w.Err() == nil {
			r.differences[node] = r.differenceOf(w, dir, node)
		}
	}
}

func (r *Run) differenceOf(w *work.Worker, dir *plan.Dir, node *plan.Node) (d difference) {
	if node.Dir != nil {
		d.setModes(node.Dir.OldPerm, node.Dir.Perm)
		return d
	}
	old, err := w.Dest.Stat(dir.Ref, node.Name)
	if err == nil && old.Type != node.Type {
		err = errChangesType
	}
	if err == nil && node.Type == fsys.File && !dir.Volume.FixedModes {
		var source fsys.Info
		source, err = node.File().Stat(w)
		d.setModes(old.Perm, r.job.Attributes.Wanted(&source, &old).Perm)
	}
	if err == nil && node.Op == plan.Update {
		d.text, err = diffOf(w, dir, node)
	}
	if err != nil {
		d.text = fmt.Sprintf("no diff: %v\n", report.Cause(err))
	}
	return d
}

func (d *difference) setModes(was, will fs.FileMode) {
	if was != will {
		d.oldMode, d.newMode = was, will
	}
}

func diffOf(w *work.Worker, dir *plan.Dir, node *plan.Node) (string, error) {
	read := readFiles
	if node.Type == fsys.Symlink {
		read = readLinks
	}
	was, will, err := read(w, dir.Ref, node)
	if err != nil {
		return "", err
	}
	path := dir.Ref.PathOf(node.Name)
	oldName, newName := headerName("a/"+path), headerName("b/"+path)
	text := string(diff.Diff(oldName, was, newName, will))
	return strings.TrimPrefix(text, "diff "+oldName+" "+newName+"\n"), nil
}

// headerName quotes a name that would break its line, as Git does.
func headerName(name string) string {
	if strings.ContainsAny(name, "\t\n\r\x1b\"\\") {
		return fmt.Sprintf("%q", name)
	}
	return name
}

func readLinks(w *work.Worker, dir *fsys.DirRef, node *plan.Node) (was, will []byte, err error) {
	oldTarget, err := w.Dest.ReadLink(dir, node.Name)
	if err != nil {
		return nil, nil, err
	}
	newTarget, err := node.File().ReadLink(w)
	return []byte(oldTarget + "\n"), []byte(newTarget + "\n"), err
}

func readFiles(w *work.Worker, dir *fsys.DirRef, node *plan.Node) (was, will []byte, err error) {
	copied, err := w.Open(&w.Dest, dir, node.Name)
	if err != nil {
		return nil, nil, err
	}
	defer fsys.CloseQuietly(copied)
	was, err = readText(copied)
	if err != nil {
		return nil, nil, err
	}
	content, err := node.File().Open(w)
	if err != nil {
		return nil, nil, err
	}
	defer content.Close()
	will, err = readText(content.Reader)
	return was, will, err
}

func readText(file io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(file, maxDiffSize+1))
	switch {
	case err != nil:
		return nil, err
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errBinary
	case len(text) > maxDiffSize:
		return nil, errTooLarge
	}
	return text, nil
}
