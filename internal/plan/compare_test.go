package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
)

func TestWhatTimesProve(t *testing.T) {
	at := func(seconds, nanoseconds int64) time.Time { return time.Unix(1_700_000_000+seconds, nanoseconds) }
	file := func(modified, changed time.Time) fsys.Info { return fsys.Info{Modified: modified, Changed: changed} }
	var none time.Time
	var unix fsys.VolumeCaps
	fat := fsys.VolumeCaps{TimeStep: 2 * time.Second}
	proven, doubted, otherTime := stamps{sameTime: true, proven: true}, stamps{sameTime: true}, stamps{}

	for name, c := range map[string]struct {
		src, dst fsys.Info
		volume   fsys.VolumeCaps
		want     stamps
	}{
		"copied after the last change":       {file(at(0, 7), at(1, 1)), file(at(0, 7), at(2, 1)), unix, proven},
		"changed after the copy":             {file(at(0, 7), at(3, 1)), file(at(0, 7), at(2, 1)), unix, stamps{sameTime: true, refreshable: true}},
		"changed in the tick of the copy":    {file(at(0, 7), at(2, 1)), file(at(0, 7), at(2, 1)), unix, doubted},
		"a nanosecond apart":                 {file(at(0, 7), at(1, 1)), file(at(0, 8), at(2, 1)), unix, otherTime},
		"a fixed date":                       {file(time.Unix(1, 0), at(1, 1)), file(time.Unix(1, 0), at(2, 1)), unix, doubted},
		"no time at all":                     {file(none, none), file(at(0, 7), at(2, 1)), unix, doubted},
		"whole seconds":                      {file(at(0, 7), at(1, 1)), file(at(0, 0), at(2, 0)), unix, proven},
		"whole seconds, in the same second":  {file(at(0, 7), at(2, 1)), file(at(0, 0), at(2, 0)), unix, doubted},
		"a round time on a precise volume":   {file(at(0, 7), at(1, 1)), file(at(0, 0), at(2, 1)), unix, otherTime},
		"no ctime":                           {file(at(0, 7), none), file(at(0, 7), none), unix, proven},
		"no ctime, and only the same second": {file(at(0, 7), none), file(at(0, 0), none), unix, otherTime},
		"FAT":                                {file(at(1, 7), at(9, 1)), file(at(0, 0), at(0, 0)), fat, proven},
		"FAT, just edited":                   {file(at(999, 7), at(999, 7)), file(at(998, 0), at(998, 0)), fat, doubted},
		"FAT, a step apart":                  {file(at(2, 7), at(9, 1)), file(at(0, 0), at(0, 0)), fat, otherTime},
	} {
		require.Equal(t, c.want, readStamps(c.src, c.dst, c.volume, func() time.Time { return at(1000, 0) }), name)
	}
}
