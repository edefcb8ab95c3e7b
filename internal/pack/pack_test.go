package pack_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// This file tests what a new archive holds.

// varied has a file for each way in which content is stored.
func varied() tree {
	return tree{
		"empty": "", "tiny": "x", "d/text": prose(1, 70_000), "d/noise": noise(2, 70_000), "d.txt": "beside d", "hollow/": "",
		"big/text": prose(3, large), "big/noise": noise(4, large), "big/whole": prose(5, 4<<20),
		"é ü/" + strings.Repeat("n", 120): "a long name",
	}
}

// If these change, so must layoutVersion, and the changelog needs a line: every user's archives
// get new checksums. Under Wine, the test shows that Windows gives the same bytes.
func TestTheBytesArePinned(t *testing.T) {
	box := holding(t, treetest.Native, varied())
	sums := map[string]string{}
	for _, name := range archives {
		spec := packing(box, name)
		spec.Prefix, spec.FileMode, spec.DirMode = `app\1`, 0o644, 0o755
		mustSync(t, spec)
		sums[name] = fmt.Sprintf("%.12x", sha256.Sum256(bytesOf(t, box, name)))
	}
	require.Equal(t, map[string]string{
		"a.zip":     "a6ee67fb77d6fb1425654c8c",
		"a.tar":     "1b88f2727120a19d634ec599",
		"a.tar.gz":  "3c190a09da9c23cb3e031be2",
		"a.tar.zst": "4ed1c90a3c3b9d7e7acc290e",
	}, sums)
}

func TestTheBytesDependOnNoWorkerOrFilesystem(t *testing.T) {
	files := varied()
	for i := range 600 {
		files[fmt.Sprint("many/", i%7, "/", i)] = prose(byte(i), i*37)
	}
	inMemory := holding(t, treetest.Memory, files)
	eachFormat(t, files, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.FileMode, spec.DirMode = 0o644, 0o755
		mustSync(t, packing(inMemory, spec.Into))
		want := bytesOf(t, inMemory, spec.Into)
		requireSameTree(t, files.WithParents(), contentsOf(t, inMemory, spec.Into))
		for _, spec.Jobs = range []int{1, 3, 40} {
			box.Remove(spec.Into)
			mustSync(t, spec)
			require.True(t, bytes.Equal(want, bytesOf(t, box, spec.Into)), "with %d jobs", spec.Jobs)
		}
	})
}

func TestEntriesAreSortedByTheirStoredNames(t *testing.T) {
	eachFormat(t, tree{"d/x": "", "d.txt": "", "d0": "", "Z": ""}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.Prefix = "/./top//app/"
		_, changes := mustSync(t, spec)
		require.Equal(t, []string{"top/", "top/app/", "top/app/Z", "top/app/d.txt", "top/app/d/", "top/app/d/x", "top/app/d0"}, namesOf(t, box, spec.Into))
		require.Equal(t, []string{"+ top", "+ top/app", "+ top/app/Z", "+ top/app/d", "+ top/app/d/x", "+ top/app/d.txt", "+ top/app/d0"}, changes)
	})
}

func TestOnlyAJarOrWarStartsWithItsManifest(t *testing.T) {
	box := holding(t, treetest.Memory, tree{"A.class": "", "META-INF/LICENSE": "", "META-INF/MANIFEST.MF": ""})
	jar := []string{"META-INF/", "META-INF/MANIFEST.MF", "A.class", "META-INF/LICENSE"}
	for name, want := range map[string][]string{"a.jar": jar, "A.WAR": jar, "a.zip": {"A.class", "META-INF/", "META-INF/LICENSE", "META-INF/MANIFEST.MF"}} {
		mustSync(t, packing(box, name))
		require.Equal(t, want, namesOf(t, box, name))
	}
}

func TestAFormatCanBeChosenForAnyName(t *testing.T) {
	box := holding(t, treetest.Memory, tree{"a": "a"})
	for format, names := range map[treesync.Pack][]string{
		treesync.PackZip: {"a.zip"}, treesync.PackTar: {"a.tar"}, treesync.PackTarGz: {"a.tar.gz", "a.tgz"}, treesync.PackTarZst: {"a.tar.zst", "a.TZST"},
	} {
		chosen := packing(box, "other.bin")
		chosen.Pack = format
		mustSync(t, chosen)
		for _, name := range names {
			mustSync(t, packing(box, name))
			require.Equal(t, bytesOf(t, box, name), bytesOf(t, box, "other.bin"))
		}
	}
}

func TestLinksStayLinks(t *testing.T) {
	files := tree{"a": "a", "d/near": link + "../a", "far": link + strings.Repeat("nowhere/", 30) + "é"}
	eachFormat(t, files, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		mustSync(t, spec)
		require.Equal(t, files.WithParents(), contentsOf(t, box, spec.Into))
	})
}

func TestModes(t *testing.T) {
	treetest.NeedModes(t)
	type modes = map[string]fs.FileMode
	eachFormat(t, tree{"d/shared": "", "run": "", "tmp/": ""}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		for name, mode := range (modes{"d": 0o775, "d/shared": 0o666, "run": fs.ModeSetuid | 0o775, "tmp": fs.ModeSticky | 0o777}) {
			box.Chmod("src/"+name, mode)
		}
		mustSync(t, spec)
		require.Equal(t, modes{"d/": 0o755, "d/shared": 0o644, "run": 0o755, "tmp/": fs.ModeSticky | 0o755}, modesOf(t, box, spec.Into))

		changed := spec
		changed.Chmod = "g+w,o="
		_, changes := mustSync(t, changed)
		require.Equal(t, modes{"d/": 0o770, "d/shared": 0o660, "run": 0o770, "tmp/": fs.ModeSticky | 0o770}, modesOf(t, box, spec.Into))
		require.Equal(t, []string{"= d", "= d/shared", "= run", "= tmp"}, changes)

		spec.Prefix, spec.DirMode, spec.Matching = "p", 0o777, []treesync.Matching{{Include: []string{"run"}, FileMode: 0o776}}
		mustSync(t, spec)
		require.Equal(t, modes{"p/": 0o777, "p/d/": 0o777, "p/d/shared": 0o644, "p/run": 0o776, "p/tmp/": 0o777}, modesOf(t, box, spec.Into))
	})
}

func TestTheFileIsNoMoreOpenThanAnyEntryOrRoot(t *testing.T) {
	treetest.NeedModes(t)
	for _, test := range []struct {
		path       string
		mode, want fs.FileMode
	}{
		{"src/d/a", 0o777, 0o644}, {"src/d/a", 0o640, 0o640}, {"src/d/a", 0o604, 0o604}, {"src/d/a", 0o400, 0o600},
		{"src/d", 0o750, 0o640}, {"src/d", 0o744, 0o600}, {"src/d", 0o711, 0o600}, {"src", 0o700, 0o600},
	} {
		box := holding(t, treetest.Native, tree{"d/a": "a"})
		spec := packing(box, "a.zip")
		spec.CacheDir = "cache"
		box.Age("src")
		mustSync(t, spec)
		box.Chmod(test.path, test.mode)
		mustSync(t, spec)
		box.RequireMode("a.zip", test.want)
		mustSync(t, packing(box, "new.tar"))
		box.RequireMode("new.tar", test.want)
	}
}

func TestDates(t *testing.T) {
	own := time.Date(2020, 5, 6, 7, 8, 9, 999_000_000, time.UTC)
	eachFormat(t, tree{"d/a": ""}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		box.Touch("src/d/a", own)
		requireDates := func(dir, file time.Time) {
			t.Helper()
			result, _ := mustSync(t, spec)
			require.True(t, result.Changed())
			require.Equal(t, map[string]time.Time{"d/": dir, "d/a": file}, column(entriesOf(t, box, spec.Into), func(e stored) time.Time { return e.modified }))
			result, _ = mustSync(t, spec)
			require.False(t, result.Changed())
		}
		usual := time.Date(1980, 2, 1, 0, 0, 0, 0, time.UTC)
		requireDates(usual, usual)

		spec.SourceModTimes = true
		requireDates(usual, own.Truncate(time.Second))

		spec.SourceModTimes, spec.ModTime = false, time.Date(2031, 1, 2, 3, 4, 5, 0, time.FixedZone("", 9*3600))
		requireDates(spec.ModTime.UTC(), spec.ModTime.UTC())

		first, last := time.Unix(0, 0).UTC(), time.Date(2200, 1, 1, 0, 0, 1, 0, time.UTC)
		firstStored, lastStored := first, last
		if spec.Into == "a.zip" {
			firstStored, lastStored = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2107, 12, 31, 23, 59, 58, 0, time.UTC)
		}
		spec.ModTime = first
		requireDates(firstStored, firstStored)
		spec.ModTime = last
		requireDates(lastStored, lastStored)
	})
}

func TestTheOwnerIsZeroOrANumber(t *testing.T) {
	box := holding(t, treetest.Native, tree{"a": "a"})
	for chown, want := range map[string][2]int{"": {0, 0}, "33": {33, 0}, ":44": {0, 44}, "3000000:44": {3000000, 44}} {
		spec := packing(box, "a.tar")
		spec.Chown = chown
		mustSync(t, spec)
		header, err := tar.NewReader(bytes.NewReader(bytesOf(t, box, "a.tar"))).Next()
		require.NoError(t, err)
		require.Equal(t, want, [2]int{header.Uid, header.Gid})
		require.Empty(t, header.Uname+header.Gname)
	}
	spec := packing(box, "a.zip")
	mustSync(t, spec)
	spec.Chown = "33:44"
	_, changes := mustSync(t, spec)
	require.Equal(t, []string{"= a"}, changes)
	require.Contains(t, string(bytesOf(t, box, "a.zip")), "ux\x0b\x00\x01\x04\x21\x00\x00\x00\x04\x2c\x00\x00\x00")
}

func TestAZipStoresWhatDoesNotShrink(t *testing.T) {
	box := holding(t, treetest.Memory, tree{"noise": noise(1, 9000), "text": prose(1, 9000)})
	mustSync(t, packing(box, "a.zip"))
	packed := bytesOf(t, box, "a.zip")
	reader, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	require.NoError(t, err)
	require.Equal(t, []uint16{zip.Store, zip.Deflate}, []uint16{reader.File[0].Method, reader.File[1].Method})
}

func TestRulesAndHooksShapeTheEntries(t *testing.T) {
	eachFormat(t, tree{"a.in": "v=@V@", "skip.log": "", "hooked": "x"}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.From = append(spec.From, treesync.Source{FS: fstest.MapFS{"t.css": {Data: []byte("css")}}, Into: "theme"})
		spec.Exclude, spec.Tokens, spec.Rename = []string{"*.log"}, map[string]string{"V": "1.2.3"}, []treesync.Rename{{Match: `\.in$`}}
		suffix := "y"
		spec.EachFile = func(file *treesync.File) error {
			if file.Path == "hooked" {
				file.Path = "moved/hooked"
				file.Transform = func(content []byte) ([]byte, error) { return append(content, suffix...), nil }
			}
			return nil
		}
		spec.CacheDir = "cache"
		box.Age("src")
		mustSync(t, spec)
		require.Equal(t, tree{"a": "v=1.2.3", "moved/hooked": "xy", "theme/t.css": "css"}.WithParents(), contentsOf(t, box, spec.Into))

		suffix, spec.Tokens["V"] = "z", "1.2.4"
		_, changes := mustSync(t, spec)
		require.Equal(t, []string{"~ a", "~ moved/hooked"}, changes)
		requireFresh(t, box, spec)
	})
}

func TestAnArchiveCanBeRepacked(t *testing.T) {
	box := holding(t, treetest.Native, tree{"d/a": prose(1, 9000), "e/": ""})
	mustSync(t, packing(box, "a.tar.gz"))
	mustSync(t, packing(box, "a.zip"))
	spec := packing(box, "b.zip")
	spec.From = []treesync.Source{{Path: "a.tar.gz", Unpack: true}}
	mustSync(t, spec)
	require.Equal(t, bytesOf(t, box, "a.zip"), bytesOf(t, box, "b.zip"))
}

func TestAnArchiveIsNotPackedIntoItself(t *testing.T) {
	for _, name := range []string{"src/a.zip", "src/dist/deep/a.zip", "src/d/a.zip"} {
		box := holding(t, treetest.Native, tree{"d/a": "a"})
		for range 2 {
			mustSync(t, packing(box, name))
			require.Equal(t, []string{"d/", "d/a"}, namesOf(t, box, name))
		}
	}
}

func TestRefusals(t *testing.T) {
	type spec = treesync.Spec
	for message, change := range map[string]func(*spec){
		"does not tell the archive's format": func(s *spec) { s.Into = "a.rar" },
		"ends in a slash":                    func(s *spec) { s.Into = "a.zip/" },
		"is a directory":                     func(s *spec) { s.Into = "dir.zip" },
		"is the destination":                 func(s *spec) { s.From = append(s.From, treesync.Source{Path: "old.zip"}) },
		"Spec.Preserve does not go":          func(s *spec) { s.Preserve.Include = []string{"x"} },
		"Spec.Preserve.Exclude does not go":  func(s *spec) { s.Preserve.Exclude = []string{"x"} },
		"Spec.NoDelete does not go":          func(s *spec) { s.NoDelete = true },
		"Spec.KeepExcluded does not go":      func(s *spec) { s.KeepExcluded = true },
		"Spec.Keep does not go":              func(s *spec) { s.Keep = func(string, treesync.EntryType) bool { return true } },
		"Spec.Only does not go":              func(s *spec) { s.Only = []string{"a"} },
		"Spec.DeleteFirst does not go":       func(s *spec) { s.DeleteFirst = true },
		"Spec.NoPerms does not go":           func(s *spec) { s.NoPerms = true },
		"Spec.NoTimes does not go":           func(s *spec) { s.NoTimes = true },
		"quick does not go":                  func(s *spec) { s.Compare = treesync.CompareQuick },
		"given by number":                    func(s *spec) { s.Chown = "root" },
		`it has a ".."`:                      func(s *spec) { s.Prefix = "a/../.." },
		"not UTF-8":                          func(s *spec) { s.Prefix = "\xff" },
		"longer than 65535":                  func(s *spec) { s.Prefix = strings.Repeat("n", 65534) },
		"drive letter":                       func(s *spec) { s.Prefix = "c:" },
		"choose one":                         func(s *spec) { s.ModTime, s.SourceModTimes = time.Unix(1, 0), true },
		"Spec.Prefix is only for an archive": func(s *spec) { s.Pack, s.Into, s.Prefix = "", "dst", "p" },
		"Spec.ModTime is only for":           func(s *spec) { s.Pack, s.Into, s.ModTime = "", "dst", time.Unix(1, 0) },
		"the sources select no file":         func(s *spec) { s.Exclude = []string{"**"} },
		"no file is selected":                func(s *spec) { s.Into, s.Exclude = "new/a.zip", []string{"**"} },
		"more than the limit of 1":           func(s *spec) { s.Prefix, s.MaxDelete = "p", new(1) },
		"**/secret":                          func(s *spec) { s.Into, s.Exclude = "new/a.zip", []string{"secret"} },
		"add it to Spec.Expand":              func(s *spec) { s.Expand = map[string]string{} },
	} {
		t.Run(message, func(t *testing.T) {
			box := holding(t, treetest.Native, tree{"a": "${name}", "d/secret": ""})
			box.Write(tree{"dir.zip/": ""})
			refused := packing(box, "old.zip")
			mustSync(t, refused)
			before := box.Fingerprint("")
			change(&refused)
			_, err := treesync.Sync(t.Context(), refused)
			require.ErrorAs(t, err, new(*treesync.RefusalError))
			require.ErrorContains(t, err, message)
			require.Equal(t, before, box.Fingerprint(""))
		})
	}
}

func TestATarHoldsAnyName(t *testing.T) {
	files := tree{"\xff\xfe": "a", "c:/new\nline": "b", `back\slash`: "c"}
	box := holding(t, treetest.Native, files)
	mustSync(t, packing(box, "a.tar"))
	require.Equal(t, files.WithParents(), contentsOf(t, box, "a.tar"))
}

func TestAnEmptyArchiveCanBeAskedFor(t *testing.T) {
	eachFormat(t, tree{}, func(t *testing.T, box *sandbox, spec treesync.Spec) {
		spec.AllowEmpty = true
		result, _ := mustSync(t, spec)
		require.True(t, result.Changed())
		require.Empty(t, entriesOf(t, box, spec.Into))
		result, _ = mustSync(t, spec)
		require.False(t, result.Changed())
	})
}
