package option

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Pack is the format of an archive that is a destination. The zero Pack makes it a directory.
type Pack string

// The formats. PackAuto goes by the extension of the archive's name.
const (
	PackAuto   Pack = "auto"
	PackZip    Pack = "zip"
	PackTar    Pack = "tar"
	PackTarGz  Pack = "tar.gz"
	PackTarZst Pack = "tar.zst"
)

// ParseModTime reads the date of an archive's entries: a day in UTC, an RFC 3339 time or
// @SECONDS. For "source", which gives each file its own, it returns only isSource.
func ParseModTime(text string) (date time.Time, isSource bool, err error) {
	if text == "source" {
		return time.Time{}, true, nil
	}
	if seconds, hasAt := strings.CutPrefix(text, "@"); hasAt {
		date, err = ParseEpoch(seconds)
		return date, false, err
	}
	// RFC 3339 allows a space for the T, as date(1) writes it.
	stamp := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range [...]string{time.DateOnly, time.RFC3339} {
		if date, err := time.Parse(layout, stamp); err == nil && !date.IsZero() {
			return date.UTC(), false, nil
		}
	}
	return time.Time{}, false, fmt.Errorf("%q is no time: give one such as 2030-01-31, 2030-01-31T12:00:00Z or @1700000000, or source", text)
}

// ParseEpoch reads a number of seconds since 1970, up to the year 9999.
func ParseEpoch(text string) (time.Time, error) {
	const last = 253402300799
	seconds, err := strconv.ParseUint(text, 10, 64)
	if err != nil || seconds > last {
		return time.Time{}, fmt.Errorf("%q is not a whole number of seconds since 1970", text)
	}
	return time.Unix(int64(seconds), 0).UTC(), nil
}
