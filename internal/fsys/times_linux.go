package fsys

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// FileClock reads the clock that stamps files, which lags behind the true time. No
// write from now on gets an earlier stamp.
func FileClock() time.Time {
	var now unix.Timespec
	if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil {
		return time.Now().Add(-20 * time.Millisecond) // Two ticks of the slowest timer.
	}
	return time.Unix(now.Unix())
}

const hasLeases = true

// askForLease takes a read lease on a file, and lets go of it at once.
//
// Accepted race: a program that opens the file for writing in those microseconds waits
// for them to pass or, if it opens without blocking, gets EAGAIN.
func askForLease(file Reader) leaseAnswer {
	holder, ok := file.(Descriptor)
	if !ok {
		return leaseUnavailable
	}
	fd, release := holder.Borrow()
	defer release()
	// Such an open would send us SIGIO, which kills a host that has no handler for
	// it. SIGURG is ignored by default, and Go's runtime sends it all the time.
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(unix.SIGURG)); err != nil {
		return leaseUnavailable
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // Closing ends it too.
		return leaseGranted
	}
	if errors.Is(err, unix.EAGAIN) && !isRemote(fd) {
		return leaseRefused
	}
	return leaseUnavailable
}

// isRemote reports whether a file is on NFS or SMB, which also refuse a lease
// whenever the server has not handed the file over to this machine.
func isRemote(fd int) bool {
	var volume unix.Statfs_t
	remoteTypes := []uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}
	return unix.Fstatfs(fd, &volume) == nil && slices.Contains(remoteTypes, uint32(volume.Type))
}
