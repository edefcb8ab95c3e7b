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
	return Pair{Source: info(1), Copy: info(2)}
}

// remembers reports whether a record that was told of one pair knows another.
func remembers(told, asked Pair) bool {
	r := Load(nil)
	session := r.Begin()
	session.Learn(told, func() fsys.VolumeCaps { return fsys.VolumeCaps{} })
	session.Commit(true)
	return r.Begin().Knows(asked)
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
		change(copied.Copy)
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
		"the copy is being written":   func(p Pair) { p.Copy.Modified = soon },
		"there is no change time":     func(p Pair) { p.Copy.Changed = time.Time{} },
	} {
		pair := oldPair()
		change(pair)
		assert.False(t, remembers(pair, pair), name)
	}
}

func TestOnlyAWholeRunDropsEntries(t *testing.T) {
	r := Load(nil)
	first := r.Begin()
	first.Add(1)
	first.Add(2)
	first.Commit(true)
	for _, sawAll := range []bool{false, true} {
		session := r.Begin()
		require.True(t, session.Has(1))
		session.Commit(sawAll)
		require.Equal(t, !sawAll, r.Begin().Has(2))
	}
}

func TestADamagedFileIsAnEmptyRecord(t *testing.T) {
	file := &File{FS: disk.New(), Dir: t.TempDir(), Key: 7}
	session := Load(file).Begin()
	session.Add(1)
	session.Add(1 << 63)
	session.Commit(true)
	session.Save()
	require.True(t, Load(file).Begin().Has(1<<63))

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
			require.True(t, r.Begin().IsEmpty(), "damage at byte %d", at)
		}
	}
}
