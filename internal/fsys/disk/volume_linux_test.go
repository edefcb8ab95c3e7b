package disk

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/treesync/treesync/internal/fsys"
)

func TestAVolumeWithNoDeviceIsWhatTheMountTableSays(t *testing.T) {
	table := parseMountTable(`21 1 0:30 / /home rw shared:1 - btrfs /dev/sda2 rw
22 1 0:31 / /mnt/my\040share rw - 9p share rw,trans=virtio
23 1 0:32 / /mnt/far rw - fuse.sshfs host:/ rw
24 1 0:33 / /mnt/host rw - virtiofs host rw
25 1 0:34 / /run rw - tmpfs  rw
`)
	require.Equal(t, "/mnt/my share", table[1].point)
	view := fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeKept}
	viewOfMemory := fsys.VolumeCaps{ChangeTime: fsys.ChangeTimeKept, Maps: fsys.MapsHidden}
	for name, c := range map[string]struct {
		reported string
		minor    uint32
		table    mountTable
		want     fsys.VolumeCaps
	}{
		"btrfs":                {"btrfs", 30, table, mainstream},
		"a subvolume":          {"btrfs", 99, table, mainstream},
		"btrfs without /proc":  {"btrfs", 30, nil, view},
		"tmpfs":                {"tmpfs", 34, table, volumeTypes["tmpfs"]},
		"tmpfs without /proc":  {"tmpfs", 34, nil, viewOfMemory},
		"9p of ext4":           {"ext4", 31, table, view},
		"9p without /proc":     {"ext4", 31, nil, view},
		"9p of btrfs":          {"btrfs", 31, table, view},
		"9p of an overlay":     {"overlay", 31, table, view},
		"9p of tmpfs":          {"tmpfs", 31, table, viewOfMemory},
		"9p that names itself": {"", 31, table, fsys.VolumeCaps{}},
		"sshfs":                {"fuse", 32, table, fsys.VolumeCaps{}},
		"virtiofs":             {"fuse", 33, table, view},
		"FUSE without /proc":   {"fuse", 33, nil, fsys.VolumeCaps{}},
	} {
		facts := volumeFacts{reported: c.reported, device: unix.Mkdev(0, c.minor)}
		assert.Equal(t, c.want, facts.capsByMountTable(c.table), name)
	}
}

func TestEveryMagicNumberHasARow(t *testing.T) {
	for _, name := range typesByMagic {
		if name != "fuse" {
			assert.Contains(t, volumeTypes, name)
		}
	}
}

func TestUdevsLinksGiveAnIdentity(t *testing.T) {
	links := t.TempDir()
	require.NoError(t, os.Symlink("/dev/null", filepath.Join(links, "1234-ABCD")))
	require.NoError(t, os.Symlink("/dev/zero", filepath.Join(links, "5678-ABCD")))
	null, zero := identityByUdev(links, unix.Mkdev(1, 3)), identityByUdev(links, unix.Mkdev(1, 5))
	assert.NotZero(t, null)
	assert.NotZero(t, zero)
	assert.NotEqual(t, null, zero)
	assert.Zero(t, identityByUdev(links, unix.Mkdev(8, 1)))
}
