package treesync

import (
	"context"

	"github.com/treesync/treesync/internal/engine"
)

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
