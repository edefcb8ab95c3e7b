package apply

import (
	"errors"
	"io/fs"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// This file deals with volumes that take "a" and "A" for one name.

var errFolds = errors.New("this volume takes it for another name, which differs only in case or form; rename or exclude one of them")

// listedNames knows how a directory spells its entries. It lists only when it must.
type listedNames struct {
	mu     sync.Mutex
	listed map[string]bool
}

// checkSpelling checks that a name which exists is spelt just so, and is not another
// node's, or returns errFolds.
func (t *target) checkSpelling(dir fsys.Dir, name string) error {
	// A volume that decomposes accents may list one node's entry under the other's name.
	for i := range t.dir.Nodes {
		if other := t.dir.Nodes[i].Name; other != name && plan.SameButForAccents(other, name) {
			return errFolds
		}
	}
	return t.names.checkSpelling(dir, name)
}

func (s *listedNames) checkSpelling(dir fsys.Dir, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listed[name] {
		return nil
	}
	entries, err := dir.List()
	if err != nil {
		return err
	}
	s.listed = make(map[string]bool, len(entries))
	for _, entry := range entries {
		s.listed[entry.Name] = true
	}
	if !s.listed[name] {
		return errFolds
	}
	return nil
}

// respell renames the entries of a directory that are wanted under another
// spelling, and reports whether it could.
func (a *applier) respell(w *work.Worker, t *target) bool {
	steps := [...]func(fsys.WriteDir, *plan.Node) error{
		func(dir fsys.WriteDir, node *plan.Node) error { return dir.Replace(node.Detail.OldName, node.Name) },
		func(dir fsys.WriteDir, node *plan.Node) error {
			// Some volumes ignore a rename of a name to itself.
			if err := t.names.checkSpelling(dir, node.Name); !errors.Is(err, errFolds) {
				return err
			}
			return renameInTwoSteps(dir, node.Detail.OldName, node.Name)
		},
	}
	a.burst.onFailure(func(w *work.Worker) error { return a.spellAsBefore(w, t) })
	for _, step := range steps {
		for i := range t.dir.Nodes {
			node := &t.dir.Nodes[i]
			if node.Detail == nil || node.Detail.OldName == "" {
				continue
			}
			dir, err := a.openToChange(w, t)
			if err == nil {
				err = step(dir, node)
			}
			if err != nil && !errors.Is(err, fs.ErrExist) {
				a.fail(w, "rename", t.dir, node.Detail.OldName, err)
				return false
			}
		}
	}
	return true
}

// spellAsBefore takes respell back.
func (a *applier) spellAsBefore(w *work.Worker, t *target) error {
	for i := range t.dir.Nodes {
		node := &t.dir.Nodes[i]
		if node.Detail == nil || node.Detail.OldName == "" {
			continue
		}
		dir, err := a.openToChange(w, t)
		if err != nil {
			return err
		}
		if err := renameInTwoSteps(dir, node.Name, node.Detail.OldName); err != nil {
			return err
		}
	}
	return nil
}

// renameInTwoSteps avoids a temporary name, under which the user's data would be
// swept if the process died halfway.
func renameInTwoSteps(dir fsys.WriteDir, from, to string) error {
	between := "renaming" + fsys.TempName(0)
	if err := dir.Rename(from, between); err != nil {
		return err
	}
	err := dir.Rename(between, to)
	if err != nil {
		_ = dir.Rename(between, from)
	}
	return err
}
