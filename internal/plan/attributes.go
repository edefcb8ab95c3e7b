package plan

import (
	"io/fs"
	"time"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/record"
)

// Attributes is what a spec says of modes, times and owners.
type Attributes struct {
	NoTimes, NoPerms bool
	Chmod            option.ModeChanges
	// DirPerm, unless zero, is chosen for the whole sync, and so for the destination's root.
	DirPerm fs.FileMode
	// Owner is zero if owners are left alone.
	Owner fsys.Owner
}

// WantedMeta is the metadata that one entry should have.
type WantedMeta struct {
	Perm fs.FileMode
	// ACL is empty, unless the entry keeps the permissions that it has.
	ACL fsys.ACL
	// Modified is zero if any time will do.
	Modified time.Time
	Owner    fsys.Owner
}

// Wanted returns the metadata for the copy of a source's entry, given what is
// there now. For a new entry under NoPerms, the umask and Chmod are still to come.
func (a *Attributes) Wanted(source, existing *fsys.Info) WantedMeta {
	wanted := WantedMeta{Perm: source.Perm, Owner: a.Owner}
	switch {
	case !a.NoPerms:
		wanted.Perm = a.Chmod.Apply(source.Perm, source.Type == fsys.Directory)
	case existing.Type == source.Type:
		wanted.Perm, wanted.ACL = existing.Perm, existing.ACL
	}
	wanted.Perm |= existing.Perm & fs.ModeSticky // It is never taken from a directory.
	if !a.NoTimes && source.Type == fsys.File {
		wanted.Modified = source.Modified
	}
	return wanted
}

// Withheld returns the permissions that an entry must be created without. Until
// its own are set, it has our group, and any ACL that its directory passes on.
func (a *Attributes) Withheld(wanted WantedMeta, entryType fsys.Type, obeysUmask bool) fs.FileMode {
	switch {
	case obeysUmask:
		return 0o077 &^ a.Chmod.Apply(wanted.Perm, entryType == fsys.Directory)
	case wanted.ACL != "":
		return 0o077
	}
	return fsys.GroupOnly(wanted.Perm)
}

// StartPerm returns the permissions to make a directory with. Its owner can fill it, and
// others can see no more of it than they will.
func (a *Attributes) StartPerm(dir *Dir) fs.FileMode {
	return dir.Perm&^a.Withheld(WantedMeta{Perm: dir.Perm}, fsys.Directory, dir.ObeysUmask) | 0o700
}

// BarsACL reports whether an ACL on the copy could give someone more than its mode does.
func (a *Attributes) BarsACL(perm fs.FileMode) bool { return !a.NoPerms && fsys.GroupOnly(perm) != 0 }

// MetaDiff says in what an entry differs from its WantedMeta.
type MetaDiff struct{ Mode, Time, Owner bool }

// Any reports whether it differs at all.
func (d MetaDiff) Any() bool { return d != MetaDiff{} }

// DiffFrom compares an entry with what is wanted, as far as its volume stores that.
func (w WantedMeta) DiffFrom(entry *fsys.Info, volume fsys.VolumeCaps) MetaDiff {
	hasMode := entry.Type != fsys.Symlink && !volume.FixedModes
	hasFlag := entry.Type == fsys.File && volume.ReadOnlyFlag
	flagDiffers := hasFlag && (entry.Perm^w.Perm)&0o200 != 0
	hasStrayACL := entry.ACL != "" && entry.ACL != w.ACL
	// Where owners cannot be seen, they are only set on what is written anyway.
	hasOwner := entry.Owner != fsys.Owner{}
	return MetaDiff{
		Mode:  (hasMode && entry.Perm != w.Perm) || flagDiffers || hasStrayACL,
		Time:  !w.Modified.IsZero() && !isStoredAs(w.Modified, entry, volume),
		Owner: hasOwner && !entry.Owner.Satisfies(w.Owner),
	}
}

// isStoredAs reports whether a file's time is what its volume would make of a wanted one.
func isStoredAs(wanted time.Time, file *fsys.Info, volume fsys.VolumeCaps) bool {
	if wanted.Equal(file.Modified) {
		return true
	}
	// The zeros that a time ends in show how finely the volume stores it, unless
	// someone chose it. No one chooses a change time, so that is the witness.
	step := fsys.StepOf(file.Modified)
	if !file.Changed.IsZero() {
		step = min(step, fsys.StepOf(file.Changed))
	} else if volume.IDs == fsys.IDsStable {
		return false // It is in memory, where times are exact.
	}
	if step >= min(volume.TimeStep, time.Second) {
		step = max(step, volume.TimeStep)
	}
	return wanted.Sub(file.Modified).Abs() < step
}

// StoredAs returns the fact, for the record, that a volume stored another mode, owner or
// time than these. The path is the entry's, as Dir.Key gives it.
func (w WantedMeta) StoredAs(path record.Hash, got *fsys.Info, volume fsys.VolumeCaps) record.Hash {
	h := path.Text("outcome").Number(uint64(w.Perm)).Number(uint64(got.Perm))
	for _, owner := range [...]fsys.Owner{w.Owner, got.Owner} {
		user, group := owner.Numbers()
		h = h.Number(uint64(user)).Number(uint64(group))
	}
	if got.Type == fsys.Directory {
		// Its times change with its entries, and its ID may change with each mount.
		return h.Number(uint64(volume.IDs))
	}
	return h.Time(w.Modified).Time(got.Modified).Time(got.Changed)
}

// RememberStored records the mode, owner and time that the volume stored for an entry, if
// they differ from those asked for, so that the next run does not ask again. The entry has
// the path, and lies in the directory or is it. The difference is returned.
func (d *Dir) RememberStored(known *record.Session, path record.Hash, wanted WantedMeta, got *fsys.Info) MetaDiff {
	diff := wanted.DiffFrom(got, d.Volume)
	if diff.Any() {
		known.KeepIn(d.Key, wanted.StoredAs(path, got, d.Volume))
	}
	return diff
}

// diffFrom is DiffFrom, less what the record says that the volume will not store anyway.
// The entry has the path, and lies in the directory or is it.
func (p *planner) diffFrom(wanted WantedMeta, entry *fsys.Info, dir *Dir, path record.Hash) MetaDiff {
	diff := wanted.DiffFrom(entry, dir.Volume)
	if diff.Any() && p.Record.HasIn(dir.Key, wanted.StoredAs(path, entry, dir.Volume)) {
		return MetaDiff{}
	}
	return diff
}
