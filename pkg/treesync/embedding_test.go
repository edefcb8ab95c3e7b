package treesync_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/filesystems"
	"github.com/treesync/treesync/test/treetest"
)

// view returns a BasePathFs on a directory of the sandbox.
func view(box *sandbox, dir string) afero.Fs { return afero.NewBasePathFs(box.Files, box.Path(dir)) }

var diskAndMemory = []treetest.Backend{treetest.Native, treetest.Memory}

func TestASourceOnItsOwnFilesystemKeepsTimesAndModes(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		theme := treetest.New(t, treetest.Memory)
		theme.Write(tree{"static/d/run.sh": "run"})
		theme.Chmod("static/d/run.sh", 0o750)
		theme.Touch("static/d/run.sh", someDate)
		box.Write(tree{"src/a": "a", "static/decoy": ""})
		spec := box.Spec()
		spec.From = append(spec.From, treesync.Source{Filesystem: view(theme, ""), Path: "static", Into: "theme"})
		mustSync(t, spec)
		box.Require("dst", tree{"a": "a", "theme/d/run.sh": "run"})
		require.True(t, someDate.Equal(box.Info("dst/theme/d/run.sh").Modified))
		if treetest.HasModes {
			box.RequireMode("dst/theme/d/run.sh", 0o750)
		}
		require.Empty(t, mustSync(t, spec).changes)
	})
}

func TestASourceOnItsOwnFilesystemKeepsLinks(t *testing.T) {
	treetest.NeedLinks(t)
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a": "a", "src/l": link + "a"})
	spec := box.Spec()
	spec.From = []treesync.Source{{Filesystem: view(box, "src")}}
	mustSync(t, spec)
	box.Require("dst", box.Read("src"))
}

// In afero 1.15, MemMapFs gives these no permissions at all.
func TestWhatASourceFilesystemGivesNoModeIsReadable(t *testing.T) {
	treetest.NeedModes(t)
	memory := afero.NewMemMapFs()
	file, err := memory.Create("/d/a")
	require.NoError(t, err)
	require.NoError(t, file.Close())
	box := treetest.New(t, treetest.Native)
	spec := box.Spec()
	spec.From = []treesync.Source{{Filesystem: memory}}
	mustSync(t, spec)
	box.RequireMode("dst/d", 0o755)
	require.Equal(t, fs.FileMode(0o644), box.Info("dst/d/a").Perm&0o755)
}

func TestASourceFilesystemInTheDestinationIsRefused(t *testing.T) {
	treetest.Each(t, diskAndMemory, func(t *testing.T, box *sandbox) {
		box.Write(tree{"dst/static/a": "a"})
		for _, dest := range []treesync.Spec{box.Spec(), {Filesystem: view(box, "dst"), Into: "/", AllowRoot: true}} {
			dest.From = []treesync.Source{{Filesystem: view(box, "dst/static")}}
			require.ErrorIs(t, try(t, dest).err, treesync.ErrOverlap)
			box.Require("dst", tree{"static/a": "a"})
		}
	})
}

// An overlay lists more names than its top layer, but has its identity.
func TestAnOverlayWhoseTopLayerIsInTheDestinationIsRefused(t *testing.T) {
	treetest.NeedModes(t) // Windows shows no identity through afero.
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"dst/static/a": "a", "theme/b": "b"})
	spec := box.Spec()
	spec.From = []treesync.Source{{Filesystem: afero.NewCopyOnWriteFs(view(box, "theme"), view(box, "dst/static"))}}
	mustRefuse(t, box, spec, treesync.ErrOverlap)
}

func TestADestinationInASourceFilesystemIsSkipped(t *testing.T) {
	treetest.Each(t, diskAndMemory, func(t *testing.T, box *sandbox) {
		box.Write(tree{"site/a": "a"})
		spec := treesync.Spec{From: []treesync.Source{{Filesystem: view(box, "site")}}, Filesystem: view(box, "site/public"), Into: "/", AllowRoot: true}
		for range 2 {
			mustSync(t, spec)
			box.Require("site", tree{"a": "a", "public/a": "a"})
		}
	})
}

func TestAllowRootFillsAMissingBasePathFs(t *testing.T) {
	for _, into := range []string{"/", ".", "/en", "en/"} {
		treetest.Each(t, diskAndMemory, func(t *testing.T, box *sandbox) {
			box.Write(tree{"src/d/a": "a"})
			dest := filepath.Join("out/public", into)
			spec := treesync.Spec{From: []treesync.Source{{Filesystem: view(box, "src")}}, Filesystem: view(box, "out/public"), Into: into, Fsync: true}
			if !strings.Contains(into, "en") {
				mustRefuse(t, box, spec, treesync.ErrDangerousInto, "Spec.AllowRoot")
				spec.AllowRoot = true
			}
			spec.DryRun = true
			require.Equal(t, 2, mustSync(t, spec).Created)
			require.Nil(t, box.Read("out"))

			spec.DryRun = false
			require.Equal(t, 2, mustSync(t, spec).Created)
			box.Write(tree{filepath.ToSlash(dest) + "/stale": ""})
			require.Equal(t, []string{"delete stale"}, mustSync(t, spec).changes)
			box.Require(dest, tree{"d/a": "a"})
		})
	}
}

func TestAllowRootNeverLiftsTheGuardOnTheRealHome(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a": "a", "users/me/mine": "mine"})
	t.Setenv("HOME", box.Path("users/me"))
	t.Setenv("USERPROFILE", box.Path("users/me"))
	for name, spec := range map[string]treesync.Spec{
		"the disk":             {Into: box.Path("users/me")},
		"a wrapper":            {Filesystem: filesystems.Embedding(box.Files), Into: box.Path("users/me")},
		"one without identity": {Filesystem: filesystems.SFTP{Fs: box.Files}, Into: box.Path("users/me")},
		"a view of it":         {Filesystem: view(box, "users/me"), Into: "/"},
		"a view above it":      {Filesystem: view(box, "users"), Into: "."},
		"inside a view":        {Filesystem: view(box, "users"), Into: "me"},
	} {
		t.Run(name, func(t *testing.T) {
			spec.From, spec.AllowRoot = []treesync.Source{{FS: fstest.MapFS{"a": {}}}}, true
			mustRefuse(t, box, spec, treesync.ErrDangerousInto, "home")
			require.NotContains(t, try(t, spec).err.Error(), "AllowRoot")
		})
	}
}

func TestAllowRootLiftsTheGuardOnAPathThatIsOnlySpeltLikeHome(t *testing.T) {
	treetest.NeedModes(t) // The home directory of Windows has no such spelling.
	t.Setenv("HOME", "/sandbox/home/me")
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a": "a", "home/stale": ""})
	spec := box.Spec()
	spec.Into = "home"
	mustRefuse(t, box, spec, treesync.ErrDangerousInto, "home")
	spec.AllowRoot = true
	mustSync(t, spec)
	box.Require("home", tree{"a": "a"})
}

func TestSkipDirLeavesADirectoryUnread(t *testing.T) {
	treetest.Each(t, treetest.Backends, func(t *testing.T, box *sandbox) {
		box.Write(tree{"src/d/skip/deep/x": "", "src/d/a": "a", "two/d/skip/y": "y", "dst/d/skip/deep/x": ""})
		box.Intercept(func(op, path string) error {
			if strings.HasPrefix(filepath.ToSlash(path), "src/d/skip") {
				t.Errorf("%s %s", op, path)
			}
			return nil
		})
		var asked []string
		spec := box.Spec()
		spec.From = append(spec.From, treesync.Source{Path: "two"})
		spec.SkipDir = func(source int, path string) bool {
			asked = append(asked, fmt.Sprint(source, " ", path))
			return source == 0 && path == "d/skip"
		}
		mustSync(t, spec)
		box.Require("dst", tree{"d/a": "a", "d/skip/y": "y"})
		require.ElementsMatch(t, []string{"0 d", "0 d/skip", "1 d", "1 d/skip"}, asked)
	})
}

func TestEachFileSeesTheSourcesTypeSizeAndMode(t *testing.T) {
	treetest.NeedLinks(t)
	treetest.NeedModes(t)
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/d/run": "@A@ b", "src/l": link + "d/run"})
	box.Chmod("src/d/run", 0o550)
	spec := box.Spec()
	spec.FileMode, spec.Tokens = 0o600, map[string]string{"A": "longer"}
	var seen []string
	spec.EachFile = func(file *treesync.File) error {
		if file.Type == treesync.TypeSymlink {
			seen = append(seen, file.SourcePath+" link")
		} else {
			seen = append(seen, fmt.Sprint(file.SourcePath, " ", file.Type, " ", file.Size, " ", file.SourceMode))
		}
		return nil
	}
	mustSync(t, spec)
	require.ElementsMatch(t, []string{"d/run file 5 -r-xr-x---", "l link"}, seen)

	seen, spec.Symlinks = nil, treesync.SymlinksFollow
	mustSync(t, spec)
	require.ElementsMatch(t, []string{"d/run file 5 -r-xr-x---", "l file 5 -r-xr-x---"}, seen)
}

func TestAMissingSourceIsErrNotExistAndHasAName(t *testing.T) {
	box := treetest.New(t, treetest.Native)
	box.Write(tree{"src/a": "a"})
	for name, from := range map[string]treesync.Source{
		"missing":         {Path: "missing"},
		"unlisted":        {Path: "src", Files: []string{"unlisted"}},
		`"From[1]/theme"`: {FS: fstest.MapFS{"a": {}}, Path: "theme"},
		`"From[1]"`:       {Filesystem: view(box, "nowhere")},
		`"From[1]/sub"`:   {Filesystem: view(box, "nowhere"), Path: "/sub"},
	} {
		spec := box.Spec()
		spec.From = append(spec.From, from)
		mustRefuse(t, box, spec, fs.ErrNotExist, name)
		mustRefuse(t, box, spec, treesync.ErrSourceMissing)
		if from.Files == nil {
			spec.From[1].Optional, spec.DryRun = true, true
			require.Equal(t, 1, mustSync(t, spec).Created)
		}
	}
}

func TestMessagesTellFSSourcesApart(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	spec := box.Spec()
	spec.From = []treesync.Source{{FS: fstest.MapFS{"a": {Data: []byte("1")}}}, {FS: fstest.MapFS{"a": {Data: []byte("2")}}}}
	mustRefuse(t, box, spec, treesync.ErrDuplicate, filepath.FromSlash("From[0]/"), filepath.FromSlash("From[1]/"))
}

func TestAdviceNamesFields(t *testing.T) {
	for field, mistake := range map[string]func(*treesync.Spec){
		"Spec.AllowEmpty": func(s *treesync.Spec) { s.Include = []string{"*.none"} },
		"Spec.MaxDelete":  func(s *treesync.Spec) { s.MaxDelete = new(0) },
		"Spec.Duplicates": func(s *treesync.Spec) { s.From = append(s.From, treesync.Source{Path: "two"}) },
		"Spec.NoDelete":   func(s *treesync.Spec) { s.NoDelete, s.From[0].Into = true, "stale" },
		"Spec.FileMode":   func(s *treesync.Spec) { s.Chmod = "644" },
		"Spec.Chown":      func(s *treesync.Spec) { s.Chown = "no such user" },
		"Spec.Strict":     func(s *treesync.Spec) { s.Strict, s.Include = true, []string{"a", "typo"} },
		"Source.Unpack":   func(s *treesync.Spec) { s.Strict, s.From[0].Path, s.From[0].Strip, s.NoDelete = true, "src/a", 1, true },
		"Spec.Git":        func(s *treesync.Spec) { s.Git = true },
	} {
		t.Run(field, func(t *testing.T) {
			box := treetest.New(t, treetest.Memory)
			box.Write(tree{"src/a": "a", "two/a": "2", "dst/stale": ""})
			spec := box.Spec()
			mistake(&spec)
			err := try(t, spec).err
			require.ErrorContains(t, err, field)
			require.NotContains(t, err.Error(), "--")
		})
	}
}

func TestResultsAndChangesLogAsGroups(t *testing.T) {
	box := treetest.New(t, treetest.Memory)
	box.Write(tree{"src/a b": "text"})
	var out bytes.Buffer
	withoutTime := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}
	logger := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	spec := box.Spec()
	spec.DryRun = true
	spec.OnChange = func(change treesync.Change) { logger.Info("plan", "c", change) }
	result, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	logger.Info("done", "r", result)
	require.Equal(t, `level=INFO msg=plan c.op=create c.path="a b" c.type=file
level=INFO msg=done r.changed=true r.created=1 r.updated=0 r.metadata=0 r.deleted=0 r.unchanged=0 r.preserved=0 r.bytes=4 r.errors=0 r.dryRun=true
`, out.String())
}
