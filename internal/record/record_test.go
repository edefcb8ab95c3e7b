package record

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
)

// Pair is a source and its copy.
type Pair struct {
	Source *fsys.Info
	Copy
	Recipe Hash
}

func (s *Session) Learn(p Pair, volume func() fsys.VolumeCaps) {
	s.Claim(p.Copy, s.ContentOf(p.Source, p.Recipe, volume()), func(int64) (uint32, error) { return 0, nil })
}

func (s *Session) Knows(p Pair, volume func() fsys.VolumeCaps) bool {
	return s.Holds(p.Copy, s.VersionOf(p.Source, p.Recipe, volume))
}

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
	r := new(Record)
	session := r.Begin(ordinary(), Most)
	session.Learn(told, ordinary)
	session.Commit(SawAll)
	return r.Begin(ordinary(), Most).Knows(asked, ordinary)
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

// link returns an own copy in one of several directories.
func link(dir, n int) Copy {
	dirKey := Hash(0).Number(uint64(dir))
	return Copy{Dir: dirKey, Path: dirKey.Number(uint64(n)), Target: "target"}
}

func onDisk(t *testing.T) *Record {
	return &Record{File: &File{FS: disk.New(), Dir: t.TempDir(), Key: 7}}
}

// run claims some copies, and nothing else.
func run(r *Record, extent Extent, coverage Coverage, copies ...Copy) {
	session := r.Begin(ordinary(), extent)
	for _, c := range copies {
		session.Claim(c, Content{}, nil)
	}
	session.Commit(coverage)
}

func owns(r *Record, extent Extent, c Copy) bool {
	session := r.Begin(ordinary(), extent)
	defer session.Close()
	return session.Owns(c, nil)
}

func TestARunDropsOnlyWhatItWouldHaveMet(t *testing.T) {
	for coverage, want := range map[Coverage][2]bool{SawSome: {true, true}, SawDirs: {false, true}, SawAll: {false, false}} {
		r := onDisk(t)
		session := r.Begin(ordinary(), Most)
		session.Keep(9)
		session.Commit(SawAll)
		run(r, Most, SawAll, link(1, 1), link(1, 2), link(2, 1))

		session = r.Begin(ordinary(), Most)
		session.Claim(link(1, 1), Content{}, nil)
		session.SawAllIn(link(1, 1).Dir)
		session.Commit(coverage)
		require.True(t, owns(r, Most, link(1, 1)))
		require.Equal(t, want, [2]bool{owns(r, Most, link(1, 2)), owns(r, Most, link(2, 1))}, "in a seen directory, and in another")
		session = r.Begin(ordinary(), Few)
		require.True(t, session.Has(9), "a fact outlasts runs that do not ask")
		session.Close()
	}
}

func TestEveryWayOfReadingFindsJustWhatWasClaimed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r, claimed := onDisk(t), map[Copy]bool{}
	for round := range 40 {
		var copies []Copy
		for range random.IntN([]int{5, 300, 3000}[round%3]) {
			copies = append(copies, link(random.IntN(4), random.IntN(5000)))
		}
		extent, coverage := Extent(random.IntN(2)), SawSome
		if extent == Most && round%4 == 0 {
			coverage = SawAll
			clear(claimed)
		}
		run(r, extent, coverage, copies...)
		for _, c := range copies {
			claimed[c] = true
		}
		for _, extent := range []Extent{Most, Few} {
			session := r.Begin(ordinary(), extent)
			for range 500 {
				c := link(random.IntN(5), random.IntN(5000))
				require.Equal(t, claimed[c], session.Owns(c, nil), "round %d", round)
			}
			session.Close()
		}
	}
}

func TestASmallChangeIsAppendedAndNoChangeIsNotWritten(t *testing.T) {
	r := onDisk(t)
	var copies []Copy
	for n := range 5000 {
		copies = append(copies, link(n%7, n))
	}
	stat := func() os.FileInfo {
		info, err := os.Stat(r.File.path())
		require.NoError(t, err)
		return info
	}
	run(r, Most, SawAll, copies...)
	first := stat()
	run(r, Most, SawAll, copies...)
	require.Equal(t, first.ModTime(), stat().ModTime())
	run(r, Few, SawSome, link(8, 1))
	require.True(t, os.SameFile(first, stat()))
	require.Equal(t, first.Size()+entrySize, stat().Size())
}

func TestADamagedFileIsAnEmptyRecord(t *testing.T) {
	r := onDisk(t)
	run(r, Most, SawAll, link(1, 1), link(2, 2))
	require.True(t, owns(r, Most, link(2, 2)))

	path := r.File.path()
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	for at := range sound {
		flipped := append([]byte(nil), sound...)
		flipped[at] ^= 1
		for _, damaged := range [][]byte{flipped, sound[:at]} {
			require.NoError(t, os.WriteFile(path, damaged, 0o600))
			session := r.Begin(ordinary(), Most)
			require.True(t, session.IsEmpty(), "damage at byte %d", at)
			session.Close()
		}
	}
	run(r, Few, SawSome, link(3, 3))
	require.True(t, owns(r, Most, link(3, 3)), "the next run mends it")
}

func TestARecordThatCannotBeWrittenLivesOnInMemory(t *testing.T) {
	r := onDisk(t)
	r.File.Dir = filepath.Join(r.File.Dir, "file")
	require.NoError(t, os.WriteFile(r.File.Dir, nil, 0o600))
	run(r, Most, SawAll, link(1, 1))
	require.True(t, owns(r, Few, link(1, 1)))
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
		r := new(Record)
		session := r.Begin(ordinary(), Most)
		session.Learn(pair, volume)
		session.Commit(SawAll)
		assert.Equal(t, c.isKnown, r.Begin(ordinary(), Most).Knows(pair, volume), name)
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
	r := new(Record)
	session := r.Begin(ordinary(), Most)
	session.Learn(pair, ordinary)
	session.Commit(SawAll)
	require.True(t, r.Begin(ordinary(), Most).Knows(pair, ordinary))
	require.False(t, r.Begin(ordinary(), Most).Knows(pair, func() fsys.VolumeCaps { return fsys.VolumeCaps{Mount: 2} }))
}

func TestAYoungCopyIsVouchedForUntilTheNextMountOrBoot(t *testing.T) {
	reboot := func(s *Session, _ Pair) { s.boot = func() Hash { return 1 } }
	for name, c := range map[string]struct {
		restart         func(*Session, Pair)
		flushed, ripens bool
	}{
		"another mount":            {restart: func(_ *Session, p Pair) { p.Volume.Mount++ }},
		"another boot":             {restart: reboot},
		"flushed":                  {restart: reboot, flushed: true},
		"found old by a later run": {restart: reboot, ripens: true},
	} {
		pair := oldPair()
		pair.Info.Changed, pair.Flushed = time.Now(), c.flushed
		r := new(Record)
		session := r.Begin(ordinary(), Most)
		session.Learn(pair, ordinary)
		session.Commit(SawAll)

		session = r.Begin(ordinary(), Most)
		if c.ripens {
			session.writtenBack = time.Now().Add(time.Second)
		}
		assert.True(t, session.Knows(pair, ordinary), name)
		session.Commit(SawAll)

		session = r.Begin(ordinary(), Most)
		c.restart(session, pair)
		session.writtenBack = time.Now().Add(time.Second)
		assert.Equal(t, c.flushed || c.ripens, session.Knows(pair, ordinary), name)
	}
}

func TestACopyOnAStickIsComparedOnceAfterItIsPluggedInAgain(t *testing.T) {
	pair, r := oldPair(), new(Record)
	pair.Volume = new(fsys.FATCaps(time.Second))
	var known []bool
	for _, mount := range []uint64{1, 1, 2, 3} {
		pair.Volume.Mount = mount
		session := r.Begin(*pair.Volume, Most)
		isKnown := session.Knows(pair, ordinary)
		if !isKnown {
			session.Learn(pair, ordinary)
		}
		session.NoteMount(*pair.Volume)
		session.Commit(SawAll)
		known = append(known, isKnown)
	}
	require.Equal(t, []bool{false, true, false, true}, known)
}
