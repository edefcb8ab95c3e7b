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
	"github.com/treesync/treesync/internal/source"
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
	d.noteError(err)
	return d
}

// noteError puts the reason why there is no diff, if any, in its place.
func (d *difference) noteError(err error) {
	if err != nil {
		d.text = fmt.Sprintf("no diff: %v\n", report.Cause(err))
	}
}

func (d *difference) setModes(was, will fs.FileMode) {
	if was != will {
		d.oldMode, d.newMode = was, will
	}
}

func diffOf(w *work.Worker, dir *plan.Dir, node *plan.Node) (string, error) {
	path := dir.Ref.PathOf(node.Name)
	if node.Type == fsys.Symlink {
		target, err := w.Dest.ReadLink(dir.Ref, node.Name)
		if err != nil {
			return "", err
		}
		return diffFrom(w, path, strings.NewReader(target), node.Type, node.File())
	}
	copied, err := w.Open(&w.Dest, dir.Ref, node.Name)
	if err != nil {
		return "", err
	}
	defer fsys.CloseQuietly(copied)
	return diffFrom(w, path, copied, node.Type, node.File())
}

// diffFrom returns the diff from an entry's old content, or its old link text, to that of a source's file or link.
func diffFrom(w *work.Worker, path string, old io.Reader, entryType fsys.Type, file source.File) (string, error) {
	was, err := readText(old)
	if err != nil {
		return "", err
	}
	will, err := readWanted(w, entryType, file)
	if err != nil {
		return "", err
	}
	if entryType == fsys.Symlink {
		was, will = append(was, '\n'), append(will, '\n')
	}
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

func readWanted(w *work.Worker, entryType fsys.Type, file source.File) ([]byte, error) {
	if entryType == fsys.Symlink {
		target, err := file.ReadLink(w)
		return []byte(target), err
	}
	content, err := file.Open(w)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return readText(content.Reader)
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
