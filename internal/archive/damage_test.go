package archive_test

import (
	"archive/tar"
	"archive/zip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

const block = 512

func soundTar(t testing.TB) string {
	return tarOf(t, tarFile("a", "text"), tarFile("zeros", strings.Repeat("\x00", 2*block)), tarFile(strings.Repeat("n", 120), "long"), tarFile("empty", ""))
}

// entryEnds has the offsets at which the entries of soundTar end.
var entryEnds = []int{2 * block, 5 * block, 9 * block, 10 * block}

func TestACompressedTarNeedsNoClosingBlocks(t *testing.T) {
	for method := range compressors {
		for i, end := range entryEnds {
			box, spec := holding(t, treetest.Memory, compress(t, method, soundTar(t)[:end]))
			mustSync(t, spec)
			require.Len(t, box.Read("dst"), i+1, method)
		}
	}
}

func TestATarThatIsCutIsRefused(t *testing.T) {
	whole := soundTar(t)
	for length := block / 2; length < len(whole)-block; length += block / 2 {
		mustRefuse(t, whole[:length], treesync.ErrBadSource)
		if !slices.Contains(entryEnds, length) {
			mustRefuse(t, compress(t, "gzip", whole[:length]), treesync.ErrBadSource)
		}
	}
	mustRefuse(t, whole[:2*block], treesync.ErrBadSource, "cut short")

	// Some tools end a tar with one block of zeros, and not two.
	box, spec := holding(t, treetest.Memory, whole[:len(whole)-block])
	mustSync(t, spec)
	require.Len(t, box.Read("dst"), 4)
}

func TestEveryCutOfACompressedArchiveIsRefused(t *testing.T) {
	archives := map[string]string{"zip": zipOf(t, zipFile(onUnix, "inner.jar", zipOf(t, zipFile(onUnix, "inner", "i"))), zipFile(onUnix, "b", "b"))}
	for method := range compressors {
		archives[method] = compress(t, method, soundTar(t))
	}
	for name, whole := range archives {
		for length := range len(whole) {
			box, spec := holding(t, treetest.Memory, whole[:length])
			require.ErrorIs(t, mustChangeNothing(t, box, spec), treesync.ErrBadSource, "%s cut at %d", name, length)
		}
	}
}

func TestAFlippedBitChangesNothingOrIsHarmless(t *testing.T) {
	sound, spec := holding(t, treetest.Memory, soundTar(t))
	mustSync(t, spec)
	for method := range compressors {
		whole := compress(t, method, soundTar(t))
		for at := range len(whole) {
			damaged := []byte(whole)
			damaged[at] ^= 1 << (at % 8)
			box, spec := holding(t, treetest.Memory, string(damaged))
			if _, err := treesync.Sync(t.Context(), spec); err != nil {
				require.Nil(t, box.Read("dst"))
			} else {
				require.Equal(t, describe(sound, "dst"), describe(box, "dst"), "%s, byte %d", method, at)
			}
		}
	}
}

func TestADamagedEntryOfAZipStopsTheWholeRun(t *testing.T) {
	for name, damaged := range map[string]zipEntry{
		"checksum":    zipFile(onUnix, "z", "content").with(func(h *zip.FileHeader) { h.CRC32++ }),
		"no checksum": zipFile(onUnix, "z", "content").with(func(h *zip.FileHeader) { h.CRC32 = 0 }),
		"longer":      zipFile(onUnix, "z", "content").with(func(h *zip.FileHeader) { h.UncompressedSize64-- }),
		"shorter":     zipFile(onUnix, "z", "content").with(func(h *zip.FileHeader) { h.UncompressedSize64++ }),
		"no deflate":  zipFile(onUnix, "z", "content").with(func(h *zip.FileHeader) { h.Method = zip.Deflate }),
	} {
		t.Run(name, func(t *testing.T) {
			box, spec := holding(t, treetest.Native, zipOf(t, zipFile(onUnix, "a", "sound"), damaged))
			require.ErrorContains(t, mustChangeNothing(t, box, spec), box.Path("src/z"))
			box.Write(tree{"dst/z": "content"})
			require.ErrorContains(t, mustChangeNothing(t, box, spec), "the archive is")
		})
	}
}

func TestWhatIsNoSoundArchiveIsNamed(t *testing.T) {
	whole, gzipped := soundTar(t), compress(t, "gzip", soundTar(t))
	holdsZip := tarOf(t, tarFile("inner.zip", zipOf(t, zipFile(onUnix, "inner", "i"))))
	wiped := whole[:2*block] + strings.Repeat("\x00", 3*block) + whole[5*block:]
	for archive, mention := range map[string]string{
		"":                                     "empty",
		"plain text":                           "not a valid zip or tar",
		"<!DOCTYPE html><title>404</title>":    "web page",
		"version https://git-lfs.github.com":   "Git LFS",
		"7z\xbc\xaf\x27\x1c":                   "7z",
		compress(t, "gzip", "plain text"):      "holds is no tar",
		gzipped[:len(gzipped)-8] + "01234567":  "checksum",
		gzipped + "something else, and longer": "damaged",
		whole + whole:                          "goes on after its end",
		wiped:                                  "goes on after its end",
		"X" + holdsZip[1:]:                     "damaged",
	} {
		mustRefuse(t, archive, treesync.ErrBadSource, mention)
	}
}

func TestBadEntriesAreNamed(t *testing.T) {
	sound := tarFile("a", "a")
	for mention, entries := range map[string][]tarEntry{
		`"../up" leads out`:                     {tarFile("../up", "")},
		`"d/../../up" leads out`:                {tarFile("d/../../up", "")},
		`"/../up" leads out`:                    {tarFile("/../up", "")},
		`"l/f" lies below "l", which is a link`: {tarLink(tar.TypeSymlink, "l", ".."), tarFile("l/f", "")},
		`"a/f" lies below "a", which is a file`: {tarFile("a/f", "")},
		`"d" is both`:                           {tarFile("d/f", ""), tarLink(tar.TypeSymlink, "d", "..")},
		`"h" is a hard link to "../x", outside`: {tarLink(tar.TypeLink, "h", "../x")},
		`"h" is a hard link to "later"`:         {tarLink(tar.TypeLink, "h", "later"), tarFile("later", "")},
		`"h" is a hard link to "l/a"`:           {tarLink(tar.TypeSymlink, "l", "."), tarLink(tar.TypeLink, "h", "l/a")},
		`"h" is a hard link to "d"`:             {tarDir("d", 0o755), tarLink(tar.TypeLink, "h", "d")},
		`"continued" has the tar type 'M'`:      {tarLink('M', "continued", "")},
		`"." has a name that no file can have`:  {tarFile(".", "content")},
	} {
		mustRefuse(t, tarOf(t, append([]tarEntry{sound}, entries...)...), treesync.ErrBadSource, mention)
	}
	for mention, entry := range map[string]zipEntry{
		`"C:/x" leads out`:               zipFile(onFAT, `C:\x`, ""),
		`"../x" leads out`:               zipFile(onNTFS, `..\x`, ""),
		`no file can have`:               zipFile(onUnix, "a\x00b", ""),
		`"l" is a link whose target is`:  zipFile(onUnix, "l", strings.Repeat("x", 5000)).withAttributes(0o120777, 0),
		`"secret" is encrypted`:          zipFile(onUnix, "secret", "x").with(func(h *zip.FileHeader) { h.Flags = 1 }),
		`"f" is compressed by LZMA`:      zipFile(onUnix, "f", "x").with(func(h *zip.FileHeader) { h.Method = 14 }),
		`"f" is compressed by method 77`: zipFile(onUnix, "f", "x").with(func(h *zip.FileHeader) { h.Method = 77 }),
		`"./a" stands twice`:             zipFile(onUnix, "./a", "other"),
	} {
		mustRefuse(t, zipOf(t, zipFile(onUnix, "a", "a"), entry), treesync.ErrBadSource, mention)
	}
}

func TestAnEntryThatCannotBeReadMayBeExcluded(t *testing.T) {
	secret := zipFile(onUnix, "secret", "x").with(func(h *zip.FileHeader) { h.Flags = 1 })
	box, spec := holding(t, treetest.Memory, zipOf(t, zipFile(onUnix, "a", "a"), secret))
	spec.Exclude = []string{"secret"}
	mustSync(t, spec)
	box.Require("dst", tree{"a": "a"})
}

func TestLimitsAreRefusedFromTheHeadersAlone(t *testing.T) {
	var header strings.Builder
	require.NoError(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "huge", Size: 257 << 30}))
	mustRefuse(t, header.String(), treesync.ErrLimit, "256 GiB")
	mustRefuse(t, compress(t, "gzip", header.String()), treesync.ErrLimit, "256 GiB")

	claiming := func(name string, size uint64) zipEntry {
		return zipFile(onUnix, name, "x").with(func(h *zip.FileHeader) { h.UncompressedSize64 = size })
	}
	mustRefuse(t, zipOf(t, claiming("a", 200<<30), claiming("b", 200<<30)), treesync.ErrLimit, "256 GiB")
	mustRefuse(t, zipOf(t, claiming("a", 1<<63)), treesync.ErrLimit, "256 GiB")
	mustRefuse(t, tarOf(t, tarFile(strings.Repeat("d/", 4097)+"f", "")), treesync.ErrLimit, "deeper")
	mustRefuse(t, tarOf(t, tarFile(strings.Repeat("n", 4096), "")), treesync.ErrLimit, "4095 bytes")

	end64 := make([]byte, 56+20)
	copy(end64, "PK\x06\x06")
	binary.LittleEndian.PutUint64(end64[32:], 2_000_001)
	mustRefuse(t, string(end64)+zipOf(t), treesync.ErrLimit, "2000000 entries")

	overlapping := zipFile(onUnix, "a", "x").with(func(h *zip.FileHeader) { h.CompressedSize64 = 1000 })
	mustRefuse(t, zipOf(t, overlapping), treesync.ErrBadSource, "overlap")
}

func TestImpliedDirectoriesAreLimitedOverAllArchives(t *testing.T) {
	var files []string
	for i := range 26 {
		files = append(files, fmt.Sprint(i, strings.Repeat("/d", 4000)), "")
	}
	archives := inEveryFormat(t, files...)
	box, spec := holding(t, treetest.Memory, archives["gzip"])
	box.Write(tree{"zip": archives["zip"]})
	spec.From = append(spec.From, treesync.Source{Path: "zip", Unpack: true})
	err := mustChangeNothing(t, box, spec)
	require.ErrorIs(t, err, treesync.ErrLimit)
	require.ErrorContains(t, err, "200000 directories")
}

func TestHugeWindowsAreRefused(t *testing.T) {
	const zstdWindowOf1GiB = "\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"
	mustRefuse(t, zstdWindowOf1GiB, treesync.ErrLimit, "window", "256 MiB")

	// The second stream's first block header is its size, flags, filter, properties, window, padding and checksum.
	stream := compress(t, "xz", soundTar(t))
	greedy := []byte(stream)
	header := greedy[12:24]
	header[4] = 40
	binary.LittleEndian.PutUint32(header[8:], crc32.ChecksumIEEE(header[:8]))
	mustRefuse(t, stream+string(greedy), treesync.ErrLimit, "window", "256 MiB")
}

func TestAnXZFilterThatCannotBeReadIsNamed(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"a.tar": soundTar(t)})
	shell(t, box, "xz --x86 --lzma2 <a.tar >src", "xz")
	require.ErrorContains(t, mustChangeNothing(t, box, unpacking(box)), "BCJ")
}

func TestATarThatIsRewrittenAfterThePlanIsNotCopied(t *testing.T) {
	box, spec := holding(t, treetest.Native, tarOf(t, tarFile("a", "first"), tarFile("b", "second")))
	box.Write(tree{"dst/stale": "stale"})
	box.Age("")
	plan, err := treesync.Prepare(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, plan.Close()) })
	box.Write(tree{"src": tarOf(t, tarFile("b", "second"), tarFile("a", "first"))})
	_, err = plan.Apply(t.Context())
	require.ErrorContains(t, err, "changed during the run")
	box.Require("dst", tree{"stale": "stale"})
}

func TestAZipWhoseDirectoryHasADamagedNameIsRefused(t *testing.T) {
	padded := zipFile(onUnix, "p/padded", "b").withExtra(0xd935, strings.Repeat("\x00", 4096))
	whole := zipOf(t, zipFile(onUnix, "p/aaa", "a"), padded)
	box, spec := holding(t, treetest.Memory, whole)
	mustSync(t, spec)
	box.Require("dst", tree{"p/aaa": "a", "p/padded": "b"})

	at := strings.LastIndex(whole, "p/aaa")
	mustRefuse(t, whole[:at]+"p/aXa"+whole[at+len("p/aaa"):], treesync.ErrBadSource, "p/aXa", "damaged")
}

func TestAnXZWindowUpToTheLimitIsRead(t *testing.T) {
	const codeOf256MiB = 32
	packed := []byte(compress(t, "xz", tarOf(t, tarFile("a", "a"))))
	header := packed[12:24]
	header[4] = codeOf256MiB
	binary.LittleEndian.PutUint32(header[8:], crc32.ChecksumIEEE(header[:8]))
	box, spec := holding(t, treetest.Memory, string(packed))
	mustSync(t, spec)
	box.Require("dst", tree{"a": "a"})
}
