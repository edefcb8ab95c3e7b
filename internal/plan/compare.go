package plan

import (
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// This file says what the metadata of two files of one size proves about their bytes.

// earliestRealTime separates real times from the fixed ones of npm and Nix,
// which stay the same when the bytes change.
var earliestRealTime = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// recently is how long after an edit a volume with coarse times and no ctime is
// not trusted to tell it from the edit before.
const recently = time.Minute

// stamps is what the times of a file and its copy say.
type stamps struct {
	// sameTime: the modification times agree, as far as the destination stores them.
	sameTime bool
	// proven: the bytes are taken to be equal.
	proven bool
	// refreshable: a newer ctime on the copy is all that the proof lacks.
	refreshable bool
}

func readStamps(src, dst fsys.Info, volume fsys.VolumeCaps, now func() time.Time) stamps {
	if volume.TimeStep > 0 && dst.Changed.Equal(dst.Modified) {
		dst.Changed = time.Time{} // It is only the other time again.
	}
	step := precision(dst, volume)
	s := stamps{sameTime: src.Modified.IsZero() || src.Modified.Sub(dst.Modified).Abs() < step}
	switch {
	case !s.sameTime || src.Modified.Before(earliestRealTime):
	case dst.Changed.IsZero():
		s.proven = step < 10*time.Millisecond || now().Sub(src.Modified).Abs() > recently
	case src.Changed.Before(dst.Changed):
		s.proven = true
	default:
		// A tie is left alone, so that a second run writes nothing.
		s.refreshable = src.Changed.Sub(dst.Changed) >= step
	}
	return s
}

// precision infers how finely a volume stores times from the zeros that both of
// a file's times end in. The ctime is the witness, since no one can choose it.
func precision(dst fsys.Info, volume fsys.VolumeCaps) time.Duration {
	if volume.TimeStep > 0 && isMultiple(dst.Modified, volume.TimeStep) {
		return volume.TimeStep
	}
	if !dst.Changed.IsZero() {
		for _, step := range [...]time.Duration{time.Second, 10 * time.Millisecond, time.Millisecond, time.Microsecond, 100} {
			if isMultiple(dst.Changed, step) && isMultiple(dst.Modified, step) {
				return step
			}
		}
	}
	return time.Nanosecond
}

func isMultiple(t time.Time, step time.Duration) bool {
	return (time.Duration(t.Unix()%2)*time.Second+time.Duration(t.Nanosecond()))%step == 0
}
