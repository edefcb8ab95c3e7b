package record

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
)

func oldPair() Pair {
	long := time.Unix(1_700_000_000, 123456789)
	info := func(inode uint64) *fsys.Info {
		return &fsys.Info{Size: 1, ID: fsys.ID{Device: 1, Inode: inode}, Modified: long, Changed: long}
	}
	return Pair{Source: info(1), Copy: Copy{Info: info(2), Volume: new(ordinary())}}
}

func ordinary() fsys.VolumeCaps {
	return fsys.VolumeCaps{IDs: fsys.IDsStable, ChangeTime: fsys.ChangeTimeKept}
}

// remembers reports whether a record that was told of one pair knows another.
func remembers(told, asked Pair) bool {
	r := Load(nil)
	session := r.Begin(ordinary())
	session.Learn(told, ordinary)
	session.Commit(SawAll)
	return r.Begin(ordinary()).Knows(asked, ordinary)
}

func TestAnEntryVouchesForItsOwnVersionsAlone(t *testing.T) {
	require.True(t, remembers(oldPair(), oldPair()))
	for name, change := range map[string]func(*fsys.Info){
		"size":     func(i *fsys.Info) { i.Size++ },
		"inode":    func(i *fsys.Info) { i.ID.Inode += 2 },
		"device":   func(i *fsys.Info) { i.ID.Device++ },
		"modified": func(i *fsys.Info) { i.Modified = i.Modified.Add(1) },
		"changed":  func(i *fsys.Info) { i.Changed = i.Changed.Add(1) },
	} {
		source, copied := oldPair(), oldPair()
		change(source.Source)
		change(copied.Info)
		assert.False(t, remembers(oldPair(), source), "the source's %s", name)
		assert.False(t, remembers(oldPair(), copied), "the copy's %s", name)
	}
	reshaped := oldPair()
	reshaped.Recipe++
	require.False(t, remembers(oldPair(), reshaped))
}

func TestAPairIsRecordedOnlyIfAWriteWouldShow(t *testing.T) {
	soon := time.Now().Add(time.Hour)
	for name, change := range map[string]func(Pair){
		"the source is being changed": func(p Pair) { p.Source.Changed = soon },
		"the source is being written": func(p Pair) { p.Source.Modified = soon },
		"the copy is being written":   func(p Pair) { p.Info.Modified = soon },
		"the source is open to write": func(p Pair) { p.Source.MayBeMapped = true },
		"the copy is open to write":   func(p Pair) { p.Info.MayBeMapped = true },
		"the copy is on tmpfs":        func(p Pair) { p.Volume.Maps = fsys.MapsHidden },
		"there is no change time":     func(p Pair) { p.Info.Changed = time.Time{} },
	} {
		pair := oldPair()
		change(pair)
		assert.False(t, remembers(pair, pair), name)
	}
}

func TestOnlyAWholeRunDropsEntries(t *testing.T) {
	r := Load(nil)
	first := r.Begin(ordinary())
	first.Add(1)
	first.Add(2)
	first.Commit(SawAll)
	for _, coverage := range []Coverage{SawSome, SawSources, SawAll} {
		session := r.Begin(ordinary())
		require.True(t, session.Has(1))
		session.Commit(coverage)
		require.Equal(t, coverage != SawAll, r.Begin(ordinary()).Has(2))
	}
}

func TestADamagedFileIsAnEmptyRecord(t *testing.T) {
	file := &File{FS: disk.New(), Dir: t.TempDir(), Key: 7}
	session := Load(file).Begin(ordinary())
	session.Add(1)
	session.Add(1 << 63)
	session.Commit(SawAll)
	session.Save()
	require.True(t, Load(file).Begin(ordinary()).Has(1<<63))

	path := filepath.Join(file.Dir, file.name())
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	for at := range sound {
		flipped := append([]byte(nil), sound...)
		flipped[at] ^= 1
		for _, damaged := range [][]byte{flipped, sound[:at]} {
			require.NoError(t, os.WriteFile(path, damaged, 0o600))
			r := Load(file)
			require.True(t, r.Exists())
			require.True(t, r.Begin(ordinary()).IsEmpty(), "damage at byte %d", at)
		}
	}
}

func TestASourceIsRecordedOnlyWhereItsVolumeShowsWrites(t *testing.T) {
	for name, c := range map[string]struct {
		volume               fsys.VolumeCaps
		timesDiffer, isKnown bool
	}{
		"an image":                      {fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeNone}, true, false},
		"tmpfs":                         {fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsHidden}, true, false},
		"FUSE that repeats the time":    {fsys.VolumeCaps{}, false, false},
		"FUSE that shows it keeps both": {fsys.VolumeCaps{}, true, true},
	} {
		pair, volume := oldPair(), func() fsys.VolumeCaps { return c.volume }
		if c.timesDiffer {
			pair.Source.Changed = pair.Source.Changed.Add(time.Hour)
		}
		r := Load(nil)
		session := r.Begin(ordinary())
		session.Learn(pair, volume)
		session.Commit(SawAll)
		assert.Equal(t, c.isKnown, r.Begin(ordinary()).Knows(pair, volume), name)
		assert.Equal(t, c.isKnown, session.Unrecordable() == 0, name)
	}
}

func TestACopyWithNoChangeTimeNeedsAnOrdinaryDate(t *testing.T) {
	pair := oldPair()
	pair.Volume = new(fsys.FATCaps(time.Second))
	require.True(t, remembers(pair, pair))
	pair.Source.Modified = pair.Source.Modified.Truncate(time.Second)
	require.False(t, remembers(pair, pair))
}

func TestPinnedChangeTimesCountForOneMount(t *testing.T) {
	pair := oldPair()
	pair.Source.Changed = pair.Source.Changed.Truncate(time.Second)
	r := Load(nil)
	session := r.Begin(ordinary())
	session.Learn(pair, ordinary)
	session.Commit(SawAll)
	require.True(t, r.Begin(ordinary()).Knows(pair, ordinary))
	require.False(t, r.Begin(ordinary()).Knows(pair, func() fsys.VolumeCaps { return fsys.VolumeCaps{Mount: 2} }))
}

func TestAYoungCopyIsVouchedForUntilTheNextMountOrBoot(t *testing.T) {
	for name, c := range map[string]struct {
		restart         func(*Record, Pair)
		flushed, ripens bool
	}{
		"another mount":            {restart: func(_ *Record, p Pair) { p.Volume.Mount++ }},
		"another boot":             {restart: func(r *Record, _ Pair) { r.boot++ }},
		"flushed":                  {restart: func(r *Record, _ Pair) { r.boot++ }, flushed: true},
		"found old by a later run": {restart: func(r *Record, _ Pair) { r.boot++ }, ripens: true},
	} {
		pair := oldPair()
		pair.Info.Changed, pair.Flushed = time.Now(), c.flushed
		r := Load(nil)
		session := r.Begin(ordinary())
		session.Learn(pair, ordinary)
		session.Commit(SawAll)

		session = r.Begin(ordinary())
		if c.ripens {
			session.writtenBack = time.Now().Add(time.Second)
		}
		assert.True(t, session.Knows(pair, ordinary), name)
		session.Commit(SawAll)

		c.restart(r, pair)
		session = r.Begin(ordinary())
		session.writtenBack = time.Now().Add(time.Second)
		assert.Equal(t, c.flushed || c.ripens, session.Knows(pair, ordinary), name)
	}
}

func TestACopyOnAStickIsComparedOnceAfterItIsPluggedInAgain(t *testing.T) {
	pair, r := oldPair(), Load(nil)
	pair.Volume = new(fsys.FATCaps(time.Second))
	var known []bool
	for _, mount := range []uint64{1, 1, 2, 3} {
		pair.Volume.Mount = mount
		session := r.Begin(*pair.Volume)
		isKnown := session.Knows(pair, ordinary)
		if !isKnown {
			session.Learn(pair, ordinary)
		}
		session.Claim(pair.Copy, nil)
		session.Commit(SawAll)
		known = append(known, isKnown)
	}
	require.Equal(t, []bool{false, true, false, true}, known)
}
