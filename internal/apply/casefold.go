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

// confirm checks that a name which exists is spelt just so, and is not another
// node's, or returns errFolds.
func (t *target) confirm(dir fsys.Dir, name string) error {
	// A volume that decomposes accents may list one node's entry under the other's name.
	for i := range t.Nodes {
		if other := t.Nodes[i].Name; other != name && plan.SameButForAccents(other, name) {
			return errFolds
		}
	}
	return t.names.confirm(dir, name)
}

func (s *listedNames) confirm(dir fsys.Dir, name string) error {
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
		func(dir fsys.WriteDir, node *plan.Node) error { return dir.Replace(node.Old.Name, node.Name) },
		func(dir fsys.WriteDir, node *plan.Node) error {
			// Some volumes ignore a rename of a name to itself.
			if err := t.names.confirm(dir, node.Name); !errors.Is(err, errFolds) {
				return err
			}
			return renameByDetour(dir, node.Old.Name, node.Name)
		},
	}
	for _, step := range steps {
		for i := range t.Nodes {
			node := &t.Nodes[i]
			if node.Old == nil || node.Old.Name == "" {
				continue
			}
			dir, err := a.open(w, t.Dir)
			if err == nil {
				err = step(dir, node)
			}
			if err != nil && !errors.Is(err, fs.ErrExist) {
				a.fail(w, "rename", t.Dir, node.Old.Name, err)
				return false
			}
		}
	}
	return true
}

// renameByDetour avoids a temporary name, under which the user's data would be
// swept if the process died halfway.
func renameByDetour(dir fsys.WriteDir, from, to string) error {
	detour := "renaming" + fsys.TempName(0)
	if err := dir.Rename(from, detour); err != nil {
		return err
	}
	err := dir.Rename(detour, to)
	if err != nil {
		_ = dir.Rename(detour, from)
	}
	return err
}
