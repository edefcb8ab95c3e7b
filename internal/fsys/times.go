package fsys

import "time"

// This file has the rule for when a file's times can stand for its bytes.

// WritebackTime is the age by which a system has written changed data to its device.
// Linux takes about 35 seconds, and up to ten minutes while it saves power.
const WritebackTime = 11 * time.Minute

// IsYoung reports whether a file may have data that has not been written back yet.
func (i *Info) IsYoung() bool { return time.Since(i.Changed) < WritebackTime }

// ShowsNextWrite reports whether the next write to a file will move its modification
// time. It holds for sources and copies alike. The clock is a reading of FileClock
// from before the file's bytes were read.
func (v *VolumeCaps) ShowsNextWrite(file *Info, clock time.Time) bool {
	return v.Maps != MapsHidden && !file.MayBeMapped && v.isPast(file.Modified, file, clock)
}

// ShowsNextChange is ShowsNextWrite, even if the writer then sets the old time again,
// as builds and archives do. Only a change time shows that.
func (v *VolumeCaps) ShowsNextChange(file *Info, clock time.Time) bool {
	return v.ShowsNextWrite(file, clock) && v.HasChangeTime(file) && v.isPast(file.Changed, file, clock)
}

// ShowsWrites reports whether ShowsNextChange will hold once a file has been left alone for a while.
func (v *VolumeCaps) ShowsWrites(file *Info) bool {
	return v.HasChangeTime(file) && v.Maps != MapsHidden
}

// HasChangeTime reports whether a file's change time is one of its own. On a volume of
// unknown type, a file whose two times differ shows that both are kept.
func (v *VolumeCaps) HasChangeTime(file *Info) bool {
	if v.ChangeTime == ChangeTimeUnsure {
		return !file.Changed.IsZero() && !file.Changed.Equal(file.Modified)
	}
	return v.ChangeTime == ChangeTimeKept
}

// isPast reports whether a write at the clock's time would get a later stamp than one
// of a file's. Its change time shows how finely the volume stamps, since no one chooses it.
func (v *VolumeCaps) isPast(stamp time.Time, file *Info, clock time.Time) bool {
	return clock.Sub(stamp) >= max(v.TimeStep, StepOf(file.Changed))
}

// MayBeMapped reports whether an open file, which info describes, may be written through
// a map without its times moving. That takes a page which is already dirty, so the file
// is a young one. Only a lease can rule it out; without mayLease, none is asked for.
//
// Call it before reading the file. Off Linux it says no, since nothing would tell.
func MayBeMapped(file Reader, info *Info, volume *VolumeCaps, mayLease bool) bool {
	if !hasLeases || volume.Maps == MapsNone || !info.IsYoung() {
		return false
	}
	switch {
	case mayLease && volume.Maps == MapsLeased:
		return askForLease(file) != leaseGranted
	case mayLease && volume.Maps == MapsLeasedBehind:
		return askBehind(file) != leaseGranted
	}
	return true
}

// View is a Reader that may only show a file of another volume.
type View interface {
	// OpenBehind opens that file, or fails if it is not known.
	OpenBehind() (Reader, error)
}

func askBehind(file Reader) leaseAnswer {
	view, ok := file.(View)
	if !ok {
		return leaseUnavailable
	}
	behind, err := view.OpenBehind()
	if err != nil {
		return leaseUnavailable
	}
	defer CloseQuietly(behind)
	return askForLease(behind)
}

// IsOpenForWriting reports whether someone is known to have a file open or mapped for
// writing. Only Linux tells, and only the file's owner or root. It asks for a lease.
func IsOpenForWriting(file Reader) bool { return askForLease(file) == leaseRefused }

// leaseAnswer is what came of asking for a lease.
type leaseAnswer uint8

const (
	leaseUnavailable leaseAnswer = iota
	leaseGranted
	// leaseRefused means that the file has a writer.
	leaseRefused
)

// StepOf returns the coarsest precision in use that a time could have been stored with.
func StepOf(t time.Time) time.Duration {
	fraction := time.Duration(t.Nanosecond())
	for _, step := range [...]time.Duration{time.Second, 10 * time.Millisecond, time.Millisecond, time.Microsecond, 100} {
		if fraction%step == 0 {
			return step
		}
	}
	return time.Nanosecond
}

// AwaitClock returns once FileClock is past a stamp. It does not wait for one that
// lies in the future, as a server's clock may give.
func AwaitClock(stamp time.Time) {
	for time.Until(stamp) <= 0 && !FileClock().After(stamp) {
		time.Sleep(time.Millisecond)
	}
}
