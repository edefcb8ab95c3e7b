package treesync

import (
	"context"

	"github.com/treesync/treesync/internal/bridge"
	"github.com/treesync/treesync/internal/callback"
	"github.com/treesync/treesync/internal/engine"
)

func init() {
	bridge.Join = func(group *engine.Group, name string, spec any) (*engine.Member, error) {
		return spec.(*Spec).join(group, name)
	}
}

func (s *Spec) join(group *engine.Group, name string) (*engine.Member, error) {
	c, err := compileOn(*s, group.FS, &callback.Gate{})
	if err != nil {
		return nil, exported(err)
	}
	s.member = group.Add(name, c.job)
	return s.member, nil
}

func checkOverlap(ctx context.Context, spec, other Spec) error {
	other.Filesystem = spec.Filesystem
	ours, err := compile(spec)
	if err != nil {
		return err
	}
	theirs, err := compileOn(other, ours.job.FS, ours.gate)
	if err != nil {
		return err
	}
	ctx, leave := ours.gate.Enter(ctx)
	defer leave()
	return engine.CheckOverlap(ctx, ours.job, theirs.job)
}
