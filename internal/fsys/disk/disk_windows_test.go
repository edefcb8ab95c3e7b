package disk

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
)

// Wine has no reparse points, FAT or servers, so these tests make up Windows's answers.

const (
	plainFile   = windows.FILE_ATTRIBUTE_ARCHIVE
	plainDir    = windows.FILE_ATTRIBUTE_DIRECTORY
	reparseFile = plainFile | windows.FILE_ATTRIBUTE_REPARSE_POINT
	reparseDir  = plainDir | windows.FILE_ATTRIBUTE_REPARSE_POINT
)

func TestReparsePointsAreToldApart(t *testing.T) {
	kinds := []struct {
		name            string
		attributes, tag uint32
		want            fsys.Type
	}{
		{"junction", reparseDir, windows.IO_REPARSE_TAG_MOUNT_POINT, fsys.Symlink},
		{"link to a directory", reparseDir, windows.IO_REPARSE_TAG_SYMLINK, fsys.Symlink},
		{"link to a file", reparseFile, windows.IO_REPARSE_TAG_SYMLINK, fsys.Symlink},
		{"link of WSL", reparseFile, 0xA000001D, fsys.Symlink},
		{"no tag", reparseDir, 0, fsys.Symlink},
		{"OneDrive file", reparseFile | windows.FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS, 0x9000601A, fsys.File},
		{"OneDrive folder", reparseDir, 0x9000701A, fsys.Directory},
		{"deduplicated", reparseFile, 0x80000013, fsys.File},
		{"socket", reparseFile, tagSocket, fsys.Other},
		{"extended attributes in the tag's place", plainFile, tagIsLink, fsys.File},
		{"directory 📁", plainDir, 0, fsys.Directory},
	}
	const recordSize = 256
	records := make([]byte, recordSize*len(kinds))
	var want []fsys.Entry
	for i, kind := range kinds {
		facts := fileFacts{tag: kind.tag}
		facts.attributes = kind.attributes
		require.Equal(t, kind.want, facts.info().Type, kind.name)
		require.Equal(t, kind.want == fsys.Symlink && kind.attributes == reparseDir, facts.info().LinksToDir, kind.name)

		record := records[i*recordSize:]
		nameSize, err := binary.Encode(record[nameAt:], binary.LittleEndian, utf16.Encode([]rune(kind.name)))
		require.NoError(t, err)
		binary.LittleEndian.PutUint32(record[nameSizeAt:], uint32(nameSize))
		binary.LittleEndian.PutUint32(record[attributesAt:], kind.attributes)
		binary.LittleEndian.PutUint32(record[tagAt:], kind.tag)
		if i < len(kinds)-1 {
			binary.LittleEndian.PutUint32(record, recordSize)
		}
		want = append(want, fsys.Entry{Name: kind.name, Type: kind.want})
	}
	require.Equal(t, want, appendRecords(nil, records))
}

func TestWhatGoCallsIrregularIsNotSkipped(t *testing.T) {
	require.Equal(t, fsys.File, fsys.TypeOf(fs.ModeIrregular))
}

func TestOnlyLocalNTFSHasIDsToTrust(t *testing.T) {
	const byID = windows.FILE_SUPPORTS_OPEN_BY_FILE_ID
	for facts, want := range map[volumeFacts]fsys.IDKind{
		{format: "NTFS", flags: byID, hasIDs: true}:                 fsys.IDsStable,
		{format: "NTFS", hasIDs: true}:                              fsys.IDsLayered,
		{format: "NTFS", flags: byID}:                               fsys.IDsUnsure,
		{format: "NTFS", flags: byID, hasIDs: true, isRemote: true}: fsys.IDsUnsure,
		{format: "ReFS", flags: byID, hasIDs: true}:                 fsys.IDsUnsure,
		{format: "exFAT", hasIDs: true}:                             fsys.IDsNone,
		{format: "FAT32", hasIDs: true}:                             fsys.IDsNone,
		{}:                                                          fsys.IDsUnsure,
	} {
		require.Equal(t, want, facts.caps().IDs, "%+v", facts)
		require.Equal(t, want == fsys.IDsNone, facts.caps().TimeStep == 2*time.Second, "%+v", facts)
	}
}

func TestAVolumeWithoutChangeTimesShowsTheModificationTime(t *testing.T) {
	date := time.Unix(1_700_000_000, 120_000_000)
	var facts fileFacts
	facts.modified = toTicks(date)
	require.True(t, date.Equal(facts.info().Changed))
}

func TestAServerThatDoesNotAnswerIsNoMissingPath(t *testing.T) {
	require.False(t, fsys.BadPath(pathError(windows.ERROR_BAD_NETPATH)))
	require.False(t, fsys.BadPath(ntError(windows.STATUS_BAD_NETWORK_PATH)))
	require.False(t, fsys.BadPath(pathError(windows.ERROR_CANT_ACCESS_FILE)), "a reparse point without its driver")
	require.False(t, fsys.Absent(ntError(windows.STATUS_REPARSE_POINT_ENCOUNTERED)))
	require.True(t, fsys.Absent(pathError(windows.ERROR_PATH_NOT_FOUND)))
}

func TestPathsHaveAnExtendedForm(t *testing.T) {
	for path, want := range map[string]string{
		`C:\a.`:            `\\?\C:\a.`,
		`\\server\share\a`: `\\?\UNC\server\share\a`,
		`\\?\Volume{1}\a`:  `\\?\Volume{1}\a`,
	} {
		require.Equal(t, want, extended(path))
		require.Equal(t, path, usual(want))
	}
	require.True(t, isVolumeRoot(`\\?\Volume{1}\`))
	require.False(t, isVolumeRoot(`\\?\Volume{1}\a`))
}

func TestOnlyAHeldFileIsTriedAgain(t *testing.T) {
	for _, c := range []struct {
		err   error
		calls int
	}{
		{windows.ERROR_SHARING_VIOLATION, 3},
		{heldError{windows.ERROR_ACCESS_DENIED}, 3},
		{windows.ERROR_ACCESS_DENIED, 1},
	} {
		calls := 0
		err := new(native).whileHeld(func() error {
			calls++
			if calls == 3 {
				return nil
			}
			return c.err
		})
		require.Equal(t, c.calls, calls)
		require.Equal(t, c.calls == 1, errors.Is(err, c.err))
	}
}

func TestAFileInfoHasTheIdentityOfItsFile(t *testing.T) {
	dir := t.TempDir()
	want, err := New().Stat(dir)
	require.NoError(t, err)
	file, err := os.Stat(dir)
	require.NoError(t, err)
	var got fsys.Info
	require.True(t, AddSystemFacts(&got, file))
	require.Equal(t, want.ID, got.ID)
}
