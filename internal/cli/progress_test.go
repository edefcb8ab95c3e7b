package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/pkg/treesync"
)

var halfway = treesync.Progress{Files: 1500, TotalFiles: 3000, Bytes: 2e9, TotalBytes: 4e9}

func TestProgressDropsDetailToFit(t *testing.T) {
	for width, want := range map[int]string{
		159: "[####################--------------------]  50%  1,500/3,000 files  2.0 GB/4.0 GB  500 MB/s  4s left",
		79:  "[#####------]  50%  1,500/3,000 files  2.0 GB/4.0 GB  500 MB/s  4s left",
		59:  " 50%  1,500/3,000 files  2.0 GB/4.0 GB  500 MB/s  4s left",
		49:  " 50%  1,500/3,000 files  2.0 GB/4.0 GB  4s left",
		39:  " 50%  1,500/3,000 files  4s left",
		19:  " 50%  4s left",
		4:   " 50%",
	} {
		assert.Equal(t, want, renderProgress(halfway, 4*time.Second, width), "width %d", width)
	}
}

func TestProgressBeforeThereIsARate(t *testing.T) {
	assert.Equal(t, "planning: 12,345 entries", renderProgress(treesync.Progress{Planning: true, Files: 12345}, time.Second, 79))
	comparing := treesync.Progress{Planning: true, Files: 3, Bytes: 3e9, Elapsed: 2 * time.Second}
	assert.Equal(t, "planning: 3 entries, 3.0 GB compared, 1.5 GB/s", renderProgress(comparing, 0, 79))
	assert.Equal(t, "  0%  0/2 files  0 B/9 B  0 B/s  -- left", renderProgress(treesync.Progress{TotalFiles: 2, TotalBytes: 9}, 0, 59))
}

// A bar that wrapped could not be drawn over.
func TestProgressNeverWraps(t *testing.T) {
	for _, p := range []treesync.Progress{
		{}, halfway, {Planning: true, Files: 1e9},
		{Files: 1, TotalFiles: 1e9, Bytes: 1, TotalBytes: 1e15},
		{Files: 9, TotalFiles: 2, Bytes: 1e6, TotalBytes: 1e6},
	} {
		for width := range 200 {
			assert.LessOrEqual(t, len(renderProgress(p, time.Hour, width)), width, "%+v", p)
		}
	}
}
