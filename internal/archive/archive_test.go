package archive_test

import (
	"archive/tar"
	"archive/zip"
	"context"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/archive"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// inEveryFormat packs files, given as names and contents in turn.
func inEveryFormat(t testing.TB, files ...string) map[string]string {
	var forTar []tarEntry
	var forZip []zipEntry
	for i := 0; i < len(files); i += 2 {
		name, content := files[i], files[i+1]
		if target, isLink := strings.CutPrefix(content, link); isLink {
			forTar = append(forTar, tarLink(tar.TypeSymlink, name, target))
			forZip = append(forZip, zipFile(onUnix, name, target).withAttributes(0o120777, 0))
		} else {
			forTar, forZip = append(forTar, tarFile(name, content)), append(forZip, zipFile(onUnix, name, content))
		}
	}
	archives := map[string]string{"tar": tarOf(t, forTar...), "zip": zipOf(t, forZip...)}
	for method := range compressors {
		archives[method] = compress(t, method, archives["tar"])
	}
	return archives
}

func TestEveryFormatOnEveryFilesystem(t *testing.T) {
	for format, packed := range inEveryFormat(t, "pkg/a", "a", "pkg/d/b", "b") {
		t.Run(format, func(t *testing.T) {
			for _, backend := range treetest.Backends {
				box, spec := holding(t, backend, packed)
				box.Write(tree{"dst/stale": "stale"})
				spec.From[0].Strip = 1
				spec.From = append(spec.From, treesync.Source{FS: fstest.MapFS{"p": {Data: []byte(packed)}}, Path: "p", Unpack: true, Into: "again"})
				mustSync(t, spec)
				box.Require("dst", tree{"a": "a", "d/b": "b", "again/pkg/a": "a", "again/pkg/d/b": "b"})
				require.False(t, mustSync(t, spec).Changed())
			}
		})
	}
}

func TestTheFindersMetadataIsLeftOutOfAZip(t *testing.T) {
	for format, packed := range inEveryFormat(t, "pkg/a", "a", "pkg/__MACOSX/b", "b", "__MACOSX/pkg/._a", "fork") {
		box, spec := holding(t, treetest.Memory, packed)
		spec.From[0].Strip = 1
		want := tree{"a": "a", "__MACOSX/b": "b"}
		if format == "zip" {
			mustSync(t, spec)
			box.Require("dst", want)
			spec.DefaultExcludes = treesync.DefaultExcludesNone
		}
		want["pkg/._a"] = "fork"
		mustSync(t, spec)
		box.Require("dst", want)
	}
}

func TestALeadingSlashIsDropped(t *testing.T) {
	for _, packed := range inEveryFormat(t, "/etc/a", "a", "//b", "b") {
		box, spec := holding(t, treetest.Memory, packed)
		mustSync(t, spec)
		box.Require("dst", tree{"etc/a": "a", "b": "b"})
	}
}

func TestPatternsAndLinksSeeNoLeadingDot(t *testing.T) {
	for _, packed := range inEveryFormat(t, "./pkg/a", "a", "./pkg/tests/t", "t", "./pkg/l", link+"../d", "d/f", "f") {
		box, spec := holding(t, treetest.Memory, packed)
		spec.From[0].Strip, spec.Exclude, spec.Symlinks = 2, []string{"pkg/tests"}, treesync.SymlinksFollow
		mustSync(t, spec)
		box.Require("dst", tree{"a": "a", "l/f": "f"})
	}
}

// unzip agrees only where it is told the code page, or is built to assume it.
func TestNamesFromWindows(t *testing.T) {
	box, spec := holding(t, treetest.Memory, zipOf(t,
		zipFile(onFAT, "M\x81nchen", "437"), zipFile(onNTFS, `Köln\dom`, "unflagged"), zipFile(onNTFS, `empty\`, "")))
	mustSync(t, spec)
	box.Require("dst", tree{"München": "437", "Köln/dom": "unflagged", "empty/": ""})
}

func TestDOSTimesAreLocal(t *testing.T) {
	local := time.Local
	t.Cleanup(func() { time.Local = local })
	time.Local = time.FixedZone("east", 9*60*60)
	box, spec := holding(t, treetest.Memory, zipOf(t, zipFile(onFAT, "f", "f")))
	mustSync(t, spec)
	require.Equal(t, time.Date(2020, 1, 1, 18, 4, 6, 0, time.UTC), box.Info("dst/f").Modified.UTC())
}

func TestADirectoryLetsItsOwnerIn(t *testing.T) {
	for _, packed := range []string{
		tarOf(t, tarDir("d/", 0o600), tarFile("d/f", "f")),
		zipOf(t, zipFile(onUnix, "d/", "").withAttributes(0o040600, 0), zipFile(onUnix, "d/f", "f")),
	} {
		box, spec := holding(t, treetest.Native, packed)
		mustSync(t, spec)
		requirePerm(t, box, "dst/d", 0o700)
		require.False(t, mustSync(t, spec).Changed())
	}
}

func TestRepeatedEntriesOfAZipFollowTheRuleForDuplicates(t *testing.T) {
	box, spec := holding(t, treetest.Memory, zipOf(t, zipFile(onUnix, "f", "first"), zipFile(onUnix, "f", "last")))
	for rule, want := range map[treesync.Duplicates]string{treesync.DuplicatesFirst: "first", treesync.DuplicatesLast: "last"} {
		spec.Duplicates = rule
		mustSync(t, spec)
		box.Require("dst", tree{"f": want})
	}
}

func TestSpecialEntriesAreSkippedWithAWarning(t *testing.T) {
	box, spec := holding(t, treetest.Memory, tarOf(t, tarLink(tar.TypeFifo, "pipe", ""), tarFile("f", "f")))
	var warnings []string
	spec.OnWarning = func(warning treesync.Warning) { warnings = append(warnings, warning.Message) }
	mustSync(t, spec)
	box.Require("dst", tree{"f": "f"})
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "pipe")
}

func TestFollowingLinksStaysInTheArchive(t *testing.T) {
	for _, packed := range inEveryFormat(t, "v2/lib/f", "f", "current", link+"v2", "lib", link+"current/lib", "bin/f", link+"../lib/../lib/f") {
		box, spec := holding(t, treetest.Memory, packed)
		spec.Symlinks = treesync.SymlinksFollow
		mustSync(t, spec)
		box.Require("dst", tree{"v2/lib/f": "f", "current/lib/f": "f", "lib/f": "f", "bin/f": "f"})
	}
	for target, mention := range map[string]string{
		"../src": "out of the archive", "/": "out of the archive", "gone": "nothing", ".": "loop", "l": "too many", "f/x": "cannot follow",
	} {
		box, spec := holding(t, treetest.Native, tarOf(t, tarFile("f", "f"), tarLink(tar.TypeSymlink, "l", target)))
		spec.Symlinks = treesync.SymlinksFollow
		err := mustChangeNothing(t, box, spec)
		require.ErrorIs(t, err, treesync.ErrBadSource, target)
		require.ErrorContains(t, err, mention)
	}
}

func TestIgnoreFilesAreFoundInAnArchive(t *testing.T) {
	for _, packed := range inEveryFormat(t, ".dockerignore", "*.log\n.dockerignore", "a.log", "", "d/.gitignore", "*.tmp", "d/b.tmp", "", "d/c", "c") {
		box, spec := holding(t, treetest.Native, packed)
		spec.IgnoreFiles, spec.Gitignore = []string{".dockerignore"}, true
		mustSync(t, spec)
		box.Require("dst", tree{"d/.gitignore": "*.tmp", "d/c": "c"})
	}
}

func TestWatchingAnArchiveThatHoldsItsIgnoreFile(t *testing.T) {
	packedWith := func(content string) string {
		return inEveryFormat(t, "rules", "rules\n*.log", "a.log", "", "f", content)["gzip"]
	}
	box, spec := holding(t, treetest.Native, packedWith("old"))
	spec.IgnoreFiles = []string{"rules"}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	passes := make(chan tree, 100)
	ended := make(chan error)
	go func() {
		defer close(passes)
		ended <- treesync.Watch(ctx, spec, treesync.WatchOptions{OnSync: func(result treesync.Result, _ error) {
			if result.Changed() {
				copied, _ := box.TryRead("dst")
				passes <- copied
			}
		}})
	}()
	next := func() tree {
		select {
		case copied := <-passes:
			return copied
		case err := <-ended:
			require.FailNow(t, "the watch ended", "%v", err)
			return nil
		}
	}
	require.Equal(t, tree{"f": "old"}, next())
	box.Write(tree{"src": packedWith("new")})
	require.Equal(t, tree{"f": "new"}, next())
	cancel()
	require.NoError(t, <-ended)
}

func TestTheRecordCoversEntries(t *testing.T) {
	rebuilt := inEveryFormat(t, "a", "two", "b", "one")
	for format, packed := range inEveryFormat(t, "a", "one", "b", "two") {
		t.Run(format, func(t *testing.T) {
			box, spec := holding(t, treetest.Native, packed)
			spec.CacheDir = "cache"
			box.Touch("src", someDate)
			box.Age("")
			mustSync(t, spec)
			explanation, err := treesync.Explain(t.Context(), spec, "a")
			require.NoError(t, err)
			hasChangeTimes := !box.Info("src").Changed.IsZero()
			require.Equal(t, hasChangeTimes, strings.Contains(strings.Join(explanation.Reasons, "\n"), "neither file has changed"))

			// The entries' names, sizes and dates stay, and so do the archive's date and inode.
			box.Write(tree{"src": rebuilt[format]})
			box.Touch("src", someDate)
			mustSync(t, spec)
			box.Require("dst", tree{"a": "two", "b": "one"})
		})
	}
}

func TestTheRecordTellsEntriesOfOneArchiveApart(t *testing.T) {
	for _, packed := range inEveryFormat(t, "v1/f", "one", "v2/f", "two") {
		box, spec := holding(t, treetest.Native, packed)
		spec.CacheDir, spec.From[0].Strip = "cache", 1
		box.Age("")
		for version, want := range map[string]string{"v1": "one", "v2": "two"} {
			spec.Include = []string{version}
			mustSync(t, spec)
			box.Require("dst", tree{"f": want})
		}
	}
}

func TestAnEntryThatWindowsCannotNameFailsAlone(t *testing.T) {
	if runtime.GOOS != "windows" {
		t.Skip("other systems can name them all")
	}
	for _, name := range []string{"a:b", "nul", `..\up`, `d\f`, "what?", "aux/f"} {
		box, spec := holding(t, treetest.Native, tarOf(t, tarFile(name, "odd"), tarFile("sound", "sound")))
		_, err := treesync.Sync(t.Context(), spec)
		require.ErrorAs(t, err, new(*treesync.FailureError), name)
		require.Regexp(t, `(?i)name`, err.Error())
		require.Equal(t, tree{"sound": "sound"}, box.Read("dst"), name)
		require.Len(t, box.Read(""), 3, name)
	}
}

func TestACallersDecompressorIsUsed(t *testing.T) {
	packed := zipOf(t, zipFile(onUnix, "f", "content").with(func(h *zip.FileHeader) { h.Method = 77 }))
	reader, err := zip.NewReader(strings.NewReader(packed), int64(len(packed)))
	require.NoError(t, err)
	reader.RegisterDecompressor(77, io.NopCloser)
	box := treetest.New(t, treetest.Memory)
	spec := box.Spec()
	spec.From[0] = treesync.Source{FS: reader}
	mustSync(t, spec)
	box.Require("dst", tree{"f": "content"})
}

func FuzzOpen(f *testing.F) {
	for _, packed := range inEveryFormat(f, "d/a", "text", "l", link+"d/a", strings.Repeat("n", 120), "") {
		f.Add([]byte(packed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		at, err := fsys.Locate(virtual.FromFS(fstest.MapFS{"a": {Data: data}}, 1), "a")
		require.NoError(t, err)
		opened, err := archive.Open(t.Context(), at, archive.Options{Label: "a"})
		if err != nil {
			return
		}
		defer opened.Close()
		root, err := opened.OpenRoot(".")
		require.NoError(t, err)
		requireSound(t, root)
	})
}

// requireSound checks that no name leads anywhere, and that a file which can be read has its stated size.
func requireSound(t *testing.T, dir fsys.Dir) {
	const mostRead = 1 << 20
	entries, err := dir.List()
	require.NoError(t, err)
	for _, entry := range entries {
		require.NotContains(t, []string{"", ".", ".."}, entry.Name)
		require.NotContains(t, entry.Name, "/")
		if below, err := dir.OpenDir(entry.Name); err == nil {
			requireSound(t, below)
		}
		file, err := dir.Open(entry.Name)
		if err != nil {
			continue
		}
		info, _ := file.Info()
		if size, err := io.Copy(io.Discard, io.LimitReader(file, mostRead)); err == nil {
			require.Equal(t, min(info.Size, mostRead), size)
		}
		require.NoError(t, file.Close())
	}
}
