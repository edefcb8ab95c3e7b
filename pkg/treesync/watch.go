package treesync

import (
	"time"

	"github.com/treesync/treesync/internal/apply"
)

// watchHooks is how Watch takes part in a pass.
type watchHooks struct {
	apply.Watch
	// checked is called once the plan has passed, before the first write.
	checked func()
	// settle is how long to wait before deleting, in case a source is being removed.
	settle time.Duration
}
