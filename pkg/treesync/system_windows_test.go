package treesync_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// literal returns the form of a path in which Windows takes every name as it is.
func literal(box *sandbox, path string) string { return `\\?\` + box.Path(path) }

// secondLetter returns a directory, and a drive that is another name for "src" in it.
func secondLetter(t *testing.T) (parent, drive string) {
	const underWine = `C:\second-letter` // tools/wine.sh makes it.
	if _, err := os.Stat(underWine); err == nil {
		return underWine, `Y:\`
	}
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/": ""})
	for letter := 'Y'; letter > 'D'; letter-- {
		drive := string(letter) + ":"
		if exec.Command("subst", drive, box.Path("src")).Run() == nil {
			t.Cleanup(func() { require.NoError(t, exec.Command("subst", drive, "/d").Run()) })
			return box.Root, drive + `\`
		}
	}
	t.Fatal("no drive letter is free")
	return "", ""
}

func TestASecondDriveLetterHidesNothing(t *testing.T) {
	parent, drive := secondLetter(t)
	precious := filepath.Join(parent, "src", "deep", "precious")
	require.NoError(t, os.MkdirAll(filepath.Dir(precious), 0o777))
	require.NoError(t, os.WriteFile(precious, nil, 0o666))
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "f"})
	refused := func(from, into string, reason error) {
		t.Helper()
		err := try(t, treesync.Spec{From: []treesync.Source{{Path: from}}, Into: into}).err
		require.ErrorIs(t, err, reason, "%s into %s", from, into)
		require.FileExists(t, precious)
	}
	refused(drive, parent, treesync.ErrOverlap)
	refused(`\\?\`+drive, `\\?\`+parent, treesync.ErrOverlap)
	refused(filepath.Dir(precious), drive+"deep", treesync.ErrOverlap)

	t.Setenv("USERPROFILE", filepath.Dir(precious))
	refused(box.Path("src"), drive+"deep", treesync.ErrDangerousInto)
	refused(box.Path("src"), parent, treesync.ErrDangerousInto)
	t.Setenv("USERPROFILE", drive+"deep")
	refused(box.Path("src"), filepath.Dir(precious), treesync.ErrDangerousInto)
}

func TestEverySpellingOfAPathWorks(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	long := strings.Repeat(strings.Repeat("n", 100)+"/", 4)
	box.Write(tree{"src/" + long + "f": "f"})
	t.Chdir(box.Root)
	drive := filepath.VolumeName(box.Root)
	for _, spell := range []func(name string) string{
		func(name string) string { return literal(box, name) },
		func(name string) string { return `\\.\` + box.Path(name) },
		func(name string) string { return filepath.ToSlash(box.Path(name)) + "/" },
		func(name string) string { return strings.ToUpper(box.Path(name)) },
		func(name string) string { return box.Path(name)[len(drive):] },
		func(name string) string { return drive + name },
	} {
		box.Remove("dst")
		spec := treesync.Spec{From: []treesync.Source{{Path: spell("src")}}, Into: spell("dst")}
		mustSync(t, spec)
		box.Write(tree{"dst/stale": ""})
		require.Equal(t, []string{"delete stale"}, mustSync(t, spec).changes, spec.Into)
		box.Require("dst", box.Read("src"))

		spec.Into = box.Root
		mustRefuse(t, box, spec, treesync.ErrOverlap, `"`+spec.From[0].Path+`"`)
	}
}

func TestReadOnlyFilesAreLikeAnyOther(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/edited": "new", "src/locked": "x", "src/freed": "x", "dst/edited": "old", "dst/locked": "x", "dst/freed": "x", "dst/d/stale": ""})
		for _, path := range []string{"src/edited", "src/locked", "dst/edited", "dst/freed", "dst/d/stale"} {
			box.Chmod(path, 0o444)
		}
		mustSync(t, box.Spec())
		box.Require("dst", box.Read("src"))
		box.RequireMode("dst/edited", 0o444)
		box.RequireMode("dst/locked", 0o444)
		box.RequireMode("dst/freed", 0o644)
		require.Empty(t, mustSync(t, box.Spec()).changes)
	})
}

// hold opens a file as a virus scanner does, which lets nobody rename or delete it.
func hold(t *testing.T, path string) (release func()) {
	file, err := os.Open(path)
	require.NoError(t, err)
	release = sync.OnceFunc(func() { _ = file.Close() })
	t.Cleanup(release)
	return release
}

func TestAFileThatIsHeldForAMomentIsWaitedFor(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/new": "new", "src/edited": "new", "dst/edited": "old", "dst/stale": ""})
		box.Intercept(func(op, path string) error {
			if op != "rename" && op != "remove" {
				return nil
			}
			held := []string{box.Path(path)}
			if path == "dst/new" {
				held, _ = filepath.Glob(box.Path("dst/" + fsys.TempPrefix + "*"))
			}
			time.AfterFunc(50*time.Millisecond, hold(t, held[0]))
			return nil
		})
		spec := box.Spec()
		spec.Jobs = 1
		mustSync(t, spec)
		box.Require("dst", box.Read("src"))
	})
}

func TestAFileThatStaysHeldFailsAlone(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/held": "new", "src/other": "new", "dst/held": "old", "dst/stale": ""})
	hold(t, box.Path("dst/held"))
	mustFail(t, box.Spec(), `dst\held`)
	box.Require("dst", tree{"held": "old", "other": "new", "stale": ""})
}

func TestAnEditThatKeepsSizeAndDateIsSeenOnWindows(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "AAAA"})
	box.Touch("src/f", someDate)
	box.Age("src")
	opens := 0
	box.Intercept(func(op, path string) error {
		if op == "open" && filepath.Base(path) == "f" {
			opens++
		}
		return nil
	})
	spec := box.Spec()
	spec.CacheDir, spec.Jobs = box.Path("cache"), 1
	mustSync(t, spec)
	box.Age("dst")
	opens = 0
	require.Empty(t, mustSync(t, spec).changes)
	require.Zero(t, opens, "the record has the pair")

	for _, edited := range []string{"dst/f", "src/f"} {
		box.Write(tree{edited: "BBBB"})
		box.Touch(edited, someDate)
		require.Equal(t, []string{"update f"}, mustSync(t, spec).changes)
		box.Require("dst", box.Read("src"))
	}
}

// fatDir makes a directory of NTFS pass for the root of an exFAT volume.
type fatDir struct{ fsys.WriteDir }

func (fatDir) Volume() fsys.VolumeCaps {
	return fsys.VolumeCaps{IDs: fsys.IDsNone, FixedModes: true, ReadOnlyFlag: true, TimeStep: 2 * time.Second}
}

func (d fatDir) Stat(name string) (fsys.Info, error) { return asOnFAT(d.WriteDir.Stat(name)) }

func (d fatDir) Open(name string) (fsys.Reader, error) {
	file, err := d.WriteDir.Open(name)
	return fatFile{file}, err
}

type fatFile struct{ fsys.Reader }

func (f fatFile) Info() (fsys.Info, error) { return asOnFAT(f.Reader.Info()) }

func asOnFAT(info fsys.Info, err error) (fsys.Info, error) {
	info.Modified = info.Modified.Add(2*time.Second - 1).Truncate(2 * time.Second)
	info.Changed = info.Modified
	return info, err
}

type diskWithFAT struct {
	fsys.Writable
	at string
}

func (d *diskWithFAT) OpenRoot(path string) (fsys.Dir, error) {
	dir, err := d.Writable.OpenRoot(path)
	if err != nil || path != d.at {
		return dir, err
	}
	return fatDir{dir.(fsys.WriteDir)}, nil
}

func TestACopyOnExFATIsUpToDate(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/f": "AAAA", "dst/": ""})
	box.Touch("src/f", someDate.Add(123*time.Millisecond))
	box.Engine = treetest.Through(&diskWithFAT{Writable: disk.Portable(), at: box.Path("dst")})
	require.Equal(t, []string{"create f"}, mustSync(t, box.Spec()).changes)
	require.Empty(t, mustSync(t, box.Spec()).changes)
}

func TestAnOddNameNeverStandsForAnotherFile(t *testing.T) {
	treetest.Each(t, treetest.OnDisk, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/notes": "wanted"})
		mustSync(t, box.Spec())
		for _, odd := range []string{"notes.", "notes ", "nul"} {
			require.NoError(t, os.WriteFile(literal(box, "dst")+`\`+odd, []byte("stale"), 0o666))
			require.Equal(t, []string{"delete " + odd}, mustSync(t, box.Spec()).changes)
			box.Require("dst", tree{"notes": "wanted"})
		}
	})
}

func TestANameThatWindowsCannotUseFailsAlone(t *testing.T) {
	for odd, cause := range map[string]string{"nul": "device", "notes.": "dot or space"} {
		box := treetest.New(t, treetest.Native)
		box.Write(tree{"src/d/notes": "wanted", "dst/stale": ""})
		require.NoError(t, os.WriteFile(literal(box, "src/d")+`\`+odd, []byte("odd"), 0o666))
		mustFail(t, box.Spec(), `d\`+odd, cause)
		box.Require("dst", tree{"d/notes": "wanted", "stale": ""})
		require.NoError(t, os.Remove(literal(box, "src/d")+`\`+odd))
	}
}

func TestAnArchiveEntryThatWindowsCannotNameFailsAlone(t *testing.T) {
	for odd, cause := range map[string]string{"notes:x": "':'", "what?": "'?'", "nul": "device", "notes.": "dot or space", "aux/f": "device"} {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		for name, content := range map[string]string{"d/notes": "wanted", "d/" + odd: "odd"} {
			entry, err := archive.Create(name)
			require.NoError(t, err)
			_, err = entry.Write([]byte(content))
			require.NoError(t, err)
		}
		require.NoError(t, archive.Close())
		box := treetest.New(t, treetest.Native)
		box.Write(tree{"src": packed.String(), "dst/stale": ""})
		spec := box.Spec()
		spec.From[0].Unpack = true
		mustFail(t, spec, strings.TrimSuffix(odd, "/f"), cause)
		box.Require("dst", tree{"d/notes": "wanted", "stale": ""})
	}
}

func TestTheSourceMayHoldTheTemporaryDirectory(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/temp/f": "f", "dst/": ""})
	t.Setenv("TMP", box.Path("src/temp"))
	t.Setenv("TEMP", box.Path("src/temp"))
	require.Empty(t, mustSync(t, box.Spec()).warnings)
	box.Require("dst", tree{"temp/f": "f"})
}

func TestTheDiskIsCopiedIntoMemory(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/d/f": "f"})
	memory := afero.NewMemMapFs()
	for _, into := range []string{"/out/site", `out\second`} {
		spec := treesync.Spec{From: []treesync.Source{{Path: box.Path("src"), Filesystem: afero.NewOsFs()}}, Into: into, Filesystem: memory}
		mustSync(t, spec)
		text, err := afero.ReadFile(memory, filepath.Join(into, "d", "f"))
		require.NoError(t, err)
		require.Equal(t, "f", string(text))
		require.Empty(t, mustSync(t, spec).changes)
	}
}

func junction(t *testing.T, box *sandbox, path, target string) {
	_ = exec.Command("cmd", "/c", "mklink", "/j", box.Path(path), box.Path(target)).Run()
	attributes, err := windows.GetFileAttributes(windows.StringToUTF16Ptr(box.Path(path)))
	if err != nil || attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT == 0 {
		t.Skip("no junction can be made here, as under Wine")
	}
}

func TestAJunctionIsALink(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"real/src/f": "f", "other/g": "g", "dst/": ""})
	junction(t, box, "way", "real")
	junction(t, box, "real/src/more", "other")
	junction(t, box, "dst/stale", "other")
	spec := box.Spec()
	spec.From = []treesync.Source{{Path: "way/src", Optional: true}}
	spec.Symlinks = treesync.SymlinksFollow
	mustSync(t, spec)
	box.Require("dst", tree{"f": "f", "more/g": "g"})
	box.Require("other", tree{"g": "g"})
}

// Wine shows no placeholder, but this is how one fails whose provider is not running.
func TestAPlaceholderThatCannotBeFetchedDeletesNothing(t *testing.T) {
	for _, failing := range []string{"resolve src", "list src/d", "open src/d/f"} {
		box := treetest.New(t, treetest.Native)
		box.Write(tree{"src/d/f": "new", "dst/d/f": "old", "dst/stale": ""})
		box.Intercept(func(op, path string) error {
			if op+" "+path == failing {
				return &fs.PathError{Op: op, Path: path, Err: windows.ERROR_CLOUD_FILE_PROVIDER_NOT_RUNNING}
			}
			return nil
		})
		spec := box.Spec()
		spec.From[0].Optional = true
		mustFail(t, spec)
		box.Require("dst", tree{"d/f": "old", "stale": ""})
	}
}
