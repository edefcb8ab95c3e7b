package archive

import (
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
)

func TestAStoredIndexIsReadWholeOrNotAtAll(t *testing.T) {
	root := impliedDir()
	root.setChild("tmp", &entry{kind: fsys.Directory, perm: fs.ModeSticky | 0o777, dots: 5, number: 1})
	root.setChild("\xff", &entry{kind: fsys.Symlink, target: "tmp/old", number: 2, modified: time.Unix(0, 0)})
	root.children["tmp"].setChild("old", &entry{
		kind: fsys.File, isSparse: true, perm: 0o640, number: 3, size: 5 << 30, offset: 1024, modified: time.Unix(-86400, 7),
	})
	note := appendEntry(nil, root)

	whole := &noteReader{rest: note}
	require.Equal(t, root, whole.entry(0))
	require.False(t, whole.isBad)
	require.Empty(t, whole.rest)
	for length := range len(note) {
		cut := &noteReader{rest: note[:length]}
		cut.entry(0)
		require.True(t, cut.isBad, "cut to %d bytes", length)
	}
}
