package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
	"go.uber.org/goleak"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	tree    = treetest.Tree
	sandbox = treetest.Sandbox
)

const link = treetest.LinkTo

var someDate = time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)

// tarEntry is a header and its content.
type tarEntry struct {
	tar.Header
	content string
}

func tarFile(name, content string) tarEntry {
	return tarEntry{tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(content)), ModTime: someDate}, content}
}

func tarDir(name string, mode int64) tarEntry {
	return tarEntry{Header: tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: mode, ModTime: someDate}}
}

func tarLink(kind byte, name, target string) tarEntry {
	return tarEntry{Header: tar.Header{Name: name, Typeflag: kind, Linkname: target, Mode: 0o777, ModTime: someDate}}
}

func tarOf(t testing.TB, entries ...tarEntry) string {
	var archive strings.Builder
	writer := tar.NewWriter(&archive)
	for _, entry := range entries {
		require.NoError(t, writer.WriteHeader(&entry.Header))
		_, err := io.WriteString(writer, entry.content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return archive.String()
}

// zipEntry is a header, which is written as it is, and its stored content.
type zipEntry struct {
	zip.FileHeader
	content string
}

const (
	onFAT  = 0
	onUnix = 3
	onNTFS = 10
)

// zipFile is dated 2020-01-02 03:04:06, by its DOS time alone.
func zipFile(system uint16, name, content string) zipEntry {
	size := uint64(len(content))
	header := zip.FileHeader{
		Name: name, CreatorVersion: system<<8 | 20, ReaderVersion: 20,
		ModifiedDate: 40<<9 | 1<<5 | 2, ModifiedTime: 3<<11 | 4<<5 | 3, //nolint:staticcheck // Modified would add a Unix timestamp.
		CRC32: crc32.ChecksumIEEE([]byte(content)), CompressedSize64: size, UncompressedSize64: size,
	}
	if system == onUnix {
		header.ExternalAttrs = 0o100644 << 16
	}
	return zipEntry{header, content}
}

func (e zipEntry) with(change func(*zip.FileHeader)) zipEntry {
	change(&e.FileHeader)
	return e
}

func (e zipEntry) withAttributes(unix, dos uint32) zipEntry {
	e.ExternalAttrs = unix<<16 | dos
	return e
}

func (e zipEntry) withExtra(id uint16, data string) zipEntry {
	e.Extra = append(append(e.Extra, byte(id), byte(id>>8), byte(len(data)), 0), data...)
	return e
}

func zipOf(t testing.TB, entries ...zipEntry) string {
	var archive strings.Builder
	writer := zip.NewWriter(&archive)
	for _, entry := range entries {
		file, err := writer.CreateRaw(&entry.FileHeader)
		require.NoError(t, err)
		_, err = io.WriteString(file, entry.content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return archive.String()
}

// compressors has those that Go can write. bzip2 is left to the tests that run programs.
var compressors = map[string]func(io.Writer) (io.WriteCloser, error){
	"gzip": func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) },
	"xz": func(w io.Writer) (io.WriteCloser, error) {
		return xz.WriterConfig{DictCap: 4096, BlockSize: 1024}.NewWriter(w)
	},
	"zstd": func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) },
}

func compress(t testing.TB, method, content string) string {
	var packed bytes.Buffer
	writer, err := compressors[method](&packed)
	require.NoError(t, err)
	_, err = io.WriteString(writer, content)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.String()
}

func noise(seed uint64, length int) string {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return string(data)
}

// holding makes a sandbox in which "src" is an archive, and a spec that unpacks it into "dst".
func holding(t *testing.T, backend treetest.Backend, archive string) (*sandbox, treesync.Spec) {
	box := treetest.New(t, backend)
	box.Write(tree{"src": archive})
	return box, unpacking(box)
}

func unpacking(box *sandbox) treesync.Spec {
	spec := box.Spec()
	spec.From[0].Unpack = true
	return spec
}

func mustSync(t *testing.T, spec treesync.Spec) treesync.Result {
	t.Helper()
	result, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	return result
}

// mustChangeNothing runs a sync that must end in an error before its first write.
func mustChangeNothing(t *testing.T, box *sandbox, spec treesync.Spec) error {
	t.Helper()
	box.Write(tree{"dst/stale": "stale"})
	before := box.Fingerprint("")
	_, err := treesync.Sync(t.Context(), spec)
	require.Error(t, err)
	require.Equal(t, before, box.Fingerprint(""))
	return err
}

func mustRefuse(t *testing.T, archive string, reason error, mentions ...string) {
	t.Helper()
	box, spec := holding(t, treetest.Native, archive)
	err := mustChangeNothing(t, box, spec)
	require.ErrorAs(t, err, new(*treesync.RefusalError))
	require.ErrorIs(t, err, reason)
	for _, text := range append(mentions, "src") {
		require.ErrorContains(t, err, text)
	}
}

// shell runs a script in the sandbox, which needs some programs.
func shell(t *testing.T, box *sandbox, script string, programs ...string) {
	t.Helper()
	treetest.NeedModes(t)
	for _, program := range programs {
		treetest.NeedProgram(t, program)
	}
	command := exec.CommandContext(t.Context(), "sh", "-ec", "umask 022\n"+script)
	command.Dir = box.Root
	command.Env = append(command.Environ(), "LC_ALL=C.UTF-8", "HOME="+box.Root, "GIT_CONFIG_NOSYSTEM=1")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, output)
}

// describe returns all that a sync mirrors of a directory.
func describe(box *sandbox, dir string) tree {
	described := box.Read(dir)
	for name, content := range described {
		info := box.Info(dir + "/" + name)
		switch {
		case strings.HasPrefix(content, link):
		case strings.HasSuffix(name, "/"):
			described[name] = info.Perm.String()
		default:
			described[name] = fmt.Sprint(info.Perm, info.Modified.UTC(), len(content), crc32.ChecksumIEEE([]byte(content)))
		}
	}
	return described
}

func requirePerm(t *testing.T, box *sandbox, path string, want fs.FileMode) {
	t.Helper()
	if treetest.HasModes {
		box.RequireMode(path, want)
	}
}
