package source

import (
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
)

// This file says why an entry is left out, for an explanation.

// Omission is an entry of a source that does not reach the destination.
type Omission struct {
	// Target is where it would have landed, and Label where it is.
	Target, Label string
	Reason        string
}

// because is a reason for an omission that needs no working out.
type because string

func (b because) String() string { return string(b) }

const notIncluded = because("the include patterns, none of which matches it")

// omit tells Inputs.OnOmit of an entry.
func (r *Root) omit(dir *fsys.DirRef, name string, isDir bool, reason fmt.Stringer) {
	if r.tree.OnOmit == nil {
		return
	}
	if target, lands := r.Target(dir.PathOf(name), isDir); lands {
		r.tree.OnOmit(Omission{Target: target, Label: dir.Label(name), Reason: reason.String()})
		return
	}
	if !isDir || dir.Depth >= fsys.MaxDepth {
		return
	}
	// A directory that is stripped or flattened lands nowhere, but what is in it would.
	var cursor fsys.Cursor
	below := dir.Child(name)
	entries, _ := cursor.List(below) // It is left out in any case.
	cursor.Close()
	for _, entry := range entries {
		r.omit(below, entry.Name, entry.Type == fsys.Directory, reason)
	}
}
