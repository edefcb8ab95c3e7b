// Package bridge lets pkg/tasks reach the one thing that it needs of pkg/treesync
// and that other programs have no use for.
package bridge

import "github.com/treesync/treesync/internal/engine"

// Join makes a spec a member of a group, so that every run of it spares the other
// members. The spec is a *treesync.Spec, which cannot be named here without an
// import cycle. Package treesync sets Join when it is initialised.
var Join func(group *engine.Group, name string, spec any) (*engine.Member, error)
