package pack_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	tree    = treetest.Tree
	sandbox = treetest.Sandbox
)

const (
	link = treetest.LinkTo
	// large is more than is read whole.
	large = 4<<20 + 12345
)

var archives = []string{"a.zip", "a.tar", "a.tar.gz", "a.tar.zst"}

// eachFormat runs a test for each format, in a sandbox whose src holds a tree.
func eachFormat(t *testing.T, files tree, test func(t *testing.T, box *sandbox, spec treesync.Spec)) {
	for _, name := range archives {
		t.Run(name, func(t *testing.T) {
			box := holding(t, treetest.Native, files)
			test(t, box, packing(box, name))
		})
	}
}

func holding(t treetest.T, backend treetest.Backend, files tree) *sandbox {
	box := treetest.New(t, backend)
	inSource := tree{"src/": ""}
	for name, content := range files {
		inSource["src/"+name] = content
	}
	box.Write(inSource)
	return box
}

// packing returns a spec that packs src.
func packing(box *sandbox, archive string) treesync.Spec {
	spec := box.Spec()
	spec.Into, spec.Pack = archive, treesync.PackAuto
	return spec
}

// mustSync returns the changes as the command lists them.
func mustSync(t treetest.T, spec treesync.Spec) (result treesync.Result, changes []string) {
	t.Helper()
	signs := map[treesync.Op]string{treesync.OpCreate: "+", treesync.OpUpdate: "~", treesync.OpMetadata: "=", treesync.OpDelete: "-"}
	spec.OnChange = func(change treesync.Change) { changes = append(changes, signs[change.Op]+" "+change.Path) }
	result, err := treesync.Sync(context.Background(), spec)
	require.NoError(t, err)
	return result, changes
}

func bytesOf(t treetest.T, box *sandbox, name string) []byte {
	t.Helper()
	content, err := afero.ReadFile(box.Files, box.Path(name))
	require.NoError(t, err)
	return content
}

// requireFresh checks that an archive has the bytes which packing gives where there is none, and no record.
func requireFresh(t treetest.T, box *sandbox, spec treesync.Spec) {
	t.Helper()
	fresh := spec
	fresh.Into, fresh.CacheDir, fresh.TrashDir, fresh.Filesystem = "fresh/"+spec.Into, "", "", box.Files
	mustSync(t, fresh)
	require.True(t, bytes.Equal(bytesOf(t, box, fresh.Into), bytesOf(t, box, spec.Into)), "%s differs from a fresh pack", spec.Into)
	box.Remove("fresh")
}

// stored is an entry as the standard library reads it.
type stored struct {
	name, content string
	mode          fs.FileMode
	modified      time.Time
}

func entriesOf(t treetest.T, box *sandbox, name string) (entries []stored) {
	t.Helper()
	packed := bytes.NewReader(bytesOf(t, box, name))
	var plain io.Reader = packed
	var err error
	switch {
	case strings.HasSuffix(name, ".gz"):
		plain, err = gzip.NewReader(packed)
		require.NoError(t, err)
	case strings.HasSuffix(name, ".zst"):
		decoder, err := zstd.NewReader(packed)
		require.NoError(t, err)
		defer decoder.Close()
		plain = decoder
	case !strings.HasSuffix(name, ".tar"):
		return zipEntriesOf(t, packed)
	}
	for reader := tar.NewReader(plain); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		require.NoError(t, err)
		entries = append(entries, storedAs(t, header.Name, header.FileInfo(), io.MultiReader(strings.NewReader(header.Linkname), reader)))
	}
}

func zipEntriesOf(t treetest.T, packed *bytes.Reader) (entries []stored) {
	reader, err := zip.NewReader(packed, packed.Size())
	require.NoError(t, err)
	for _, file := range reader.File {
		content, err := file.Open()
		require.NoError(t, err)
		entries = append(entries, storedAs(t, file.Name, file.FileInfo(), content))
	}
	return entries
}

func storedAs(t treetest.T, name string, info fs.FileInfo, content io.Reader) stored {
	text, err := io.ReadAll(content)
	require.NoError(t, err)
	entry := stored{name: name, content: string(text), mode: info.Mode() &^ fs.ModeType, modified: info.ModTime().UTC()}
	if info.Mode()&fs.ModeSymlink != 0 {
		entry.content = link + entry.content
	}
	return entry
}

// column returns one property of each entry, by its name.
func column[T any](entries []stored, of func(stored) T) map[string]T {
	values := map[string]T{}
	for _, entry := range entries {
		values[entry.name] = of(entry)
	}
	return values
}

func contentsOf(t treetest.T, box *sandbox, name string) tree {
	return column(entriesOf(t, box, name), func(e stored) string { return e.content })
}

func modesOf(t treetest.T, box *sandbox, name string) map[string]fs.FileMode {
	return column(entriesOf(t, box, name), func(e stored) fs.FileMode { return e.mode })
}

func namesOf(t treetest.T, box *sandbox, name string) (names []string) {
	for _, entry := range entriesOf(t, box, name) {
		names = append(names, entry.name)
	}
	return names
}

// requireSameTree does not print contents, which may be large.
func requireSameTree(t treetest.T, want, got tree) {
	t.Helper()
	require.Len(t, got, len(want))
	for name, content := range want {
		found, exists := got[name]
		require.True(t, exists, "%q is missing", name)
		require.True(t, found == content, "%q differs", name) //nolint:testifylint // See above.
	}
}

// noise returns bytes that do not compress, and prose some that do. Both depend only on their arguments.
func noise(seed byte, size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return string(content)
}

func prose(seed byte, size int) string {
	var text strings.Builder
	for random := rand.NewChaCha8([32]byte{seed}); text.Len() < size; {
		fmt.Fprintf(&text, "line %d of some text\n", random.Uint64()%5000)
	}
	return text.String()[:size]
}

// spyOnOpens makes a spec report the files that it opens. take returns those since it was last called.
func spyOnOpens(box *sandbox, spec *treesync.Spec) (take func() []string) {
	var mu sync.Mutex
	var opened []string
	box.Intercept(func(op, path string) error {
		mu.Lock()
		defer mu.Unlock()
		if op == "open" && !strings.HasPrefix(path, "cache") {
			opened = append(opened, path)
		}
		return nil
	})
	spec.Filesystem = box.Engine
	return func() []string {
		taken := opened
		opened = nil
		return taken
	}
}
