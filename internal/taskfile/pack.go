package taskfile

import (
	"slices"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/pkg/treesync"
)

// readPack takes a format, or true for the one that the destination's name tells.
func readPack(v value) treesync.Pack {
	text := readString(v)
	switch {
	case slices.Contains(trueWords, strings.ToLower(text)):
		return treesync.PackAuto
	case slices.Contains(falseWords, strings.ToLower(text)):
		return ""
	case option.PackAs.Check(text) != nil:
		v.failf("is %.80q; give true, or one of zip, tar, tar.gz and tar.zst", text)
	}
	return treesync.Pack(text)
}

func readModTime(v value) (date time.Time, isSource bool) {
	date, isSource, err := option.ParseModTime(readString(v))
	v.check(err)
	return date, isSource
}
