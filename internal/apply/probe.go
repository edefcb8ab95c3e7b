package apply

import (
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/identity"
)

// Probe is an identity.Probe. It is the one write that may precede a plan's check.
func Probe(writeIn, lookIn *identity.Dir) identity.Verdict {
	var writing, looking fsys.Cursor
	defer writing.Close()
	defer looking.Close()
	handle, err := writing.Enter(writeIn.Ref)
	if err != nil {
		return identity.Unknown
	}
	dir, isWritable := handle.(fsys.WriteDir)
	name := tempName(writeIn.Ref)
	if !isWritable || dir.Mkdir(name, ownerAll) != nil {
		return identity.Unknown
	}
	_, err = looking.Stat(lookIn.Ref, name)
	_ = dir.RemoveDir(name) // Otherwise the next run sweeps it.
	switch {
	case err == nil:
		return identity.Same
	case fsys.Absent(err):
		return identity.Different
	}
	return identity.Unknown
}
