package watch_test

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
)

func TestWhatIsExcludedGetsNoWatchAndStartsNoPass(t *testing.T) {
	r := newRig(t, tree{
		"src/lib/a.js": "1", "src/lib/node_modules/m/m.js": "", "src/lib/.git/HEAD": "", "src/doc/a.js": "",
		"src/.gitignore": "out/\n", "src/lib/out/a.js": "",
	})
	r.spec.Include, r.spec.Exclude, r.spec.Gitignore = []string{"lib/**/*.js"}, []string{"**/node_modules", "**/*.min.js"}, true
	r.start()
	r.requireNoPass(func() {
		r.Write(tree{
			"src/lib/a.min.js": "", "src/lib/a.css": "", "src/lib/node_modules/m/m.js": "2", "src/lib/.git/HEAD": "2",
			"src/doc/a.js": "2", "src/new/a.js": "", "src/lib/out/a.js": "2", "src/lib/.treesync-tmp-1+0": "",
		})
		r.Chmod("src/lib/out", 0o700)
		r.Rename("src/lib/a.css", "src/lib/b.css")
		r.Remove("src/lib/a.min.js")
		r.Remove("src/lib/node_modules")
		r.Remove("src/lib/out")
	})
	r.Write(tree{"src/lib/sub/b.js": "2", "src/lib/sub/node_modules/m.js": ""})
	r.settle(tree{"lib/a.js": "1", "lib/sub/b.js": "2"})
	require.Equal(t, []string{"src", "src/lib", "src/lib/sub"}, r.watches())
}

func TestWhatAnIgnoreRuleMatchesGetsNoWatchAndStartsNoPass(t *testing.T) {
	r := newRig(t, tree{"src/d/a": "1", "src/d/node_modules/m": ""})
	r.spec.Ignore = []string{"node_modules", "*.log", "!keep.log"}
	r.start()
	r.requireNoPass(func() { r.Write(tree{"src/d/a.log": "", "src/d/node_modules/m": "2", "src/node_modules/n": ""}) })
	r.Write(tree{"src/d/keep.log": "2"})
	r.settle(tree{"d/a": "1", "d/keep.log": "2"})
	require.Equal(t, []string{"src", "src/d"}, r.watches())
}

func TestTheNeighboursOfAFileSourceStartNoPass(t *testing.T) {
	r := newRig(t, tree{"src/f": "1", "src/d/": ""})
	r.spec.From[0].Path = "src/f"
	r.start()
	r.requireNoPass(func() { r.Write(tree{"src/g": "", "src/d/f": "", "src/e/f": ""}) })
	require.Equal(t, []string{"src"}, r.watches())
}

func TestAFileReplacedByAnIgnoredDirectory(t *testing.T) {
	r := newRig(t, tree{"src/.gitignore": "out/\n", "src/out": "file", "outside/": ""})
	r.spec.Gitignore, r.spec.Exclude = true, []string{".gitignore"}
	r.Write(tree{"src/keep": ""})
	r.start()
	// The removal is looked at only when the directory is there.
	resume := r.stopReading()
	r.Remove("src/out")
	r.Rename("outside", "src/out")
	resume()
	r.await(tree{"keep": ""})
}

func TestEditsOfIgnoreRules(t *testing.T) {
	for name, c := range map[string]struct {
		file       string
		ignoreFile string
	}{
		"gitignore":            {file: "src/.gitignore"},
		"nested gitignore":     {file: "src/d/.gitignore"},
		"ignore file":          {file: "rules", ignoreFile: "rules"},
		"ignore file in a src": {file: "src/rules", ignoreFile: "rules"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tree{c.file: "a/\n", "src/d/a/f": "1", "src/d/b/f": "1"})
			r.spec.Gitignore, r.spec.IgnoreFiles = c.ignoreFile == "", strings.Fields(c.ignoreFile)
			r.spec.Exclude = []string{"**/.gitignore", "rules"}
			r.start()
			r.Require("dst", tree{"d/b/f": "1"})
			r.Write(tree{c.file: "b/\n"})
			r.settle(tree{"d/a/f": "1"})
			r.requireNoPass(func() { r.Write(tree{"src/d/b/f": "2"}) })
			r.Write(tree{"src/d/a/f": "2"})
			r.await(tree{"d/a/f": "2"})
		})
	}
}

func TestFollowedLinks(t *testing.T) {
	r := newRig(t, tree{"src/d": linkTo + "../one", "src/f": linkTo + "../two/f", "one/sub/f": "1", "two/f": "1"})
	r.spec.Symlinks = treesync.SymlinksFollow
	r.start()
	r.Write(tree{"one/sub/f": "2"})
	r.settle(tree{"d/sub/f": "2", "f": "1"})
	r.Write(tree{"new": "2"})
	r.Rename("new", "two/f")
	r.settle(tree{"d/sub/f": "2", "f": "2"})

	r.Write(tree{"new": linkTo + "../two"})
	r.Rename("new", "src/d")
	r.settle(tree{"d/f": "2", "f": "2"})
	r.requireNoPass(func() { r.Write(tree{"one/sub/f": "3"}) })
	// The two links share a watch, which must outlive one of them.
	r.Remove("src/d")
	r.settle(tree{"f": "2"})
	r.Write(tree{"two/f": "3"})
	r.await(tree{"f": "3"})
}

func TestAFollowedLinkThatComesToLeadElsewhere(t *testing.T) {
	for name, c := range map[string]struct {
		link, target string
		change       func(*rig)
	}{
		"by a link on the way": {"../current/d", "v2/d/f", func(r *rig) {
			r.Write(tree{"new": linkTo + "v2"})
			r.Rename("new", "current")
		}},
		"by a rename above its target": {"../v1/d", "v1/d/f", func(r *rig) {
			r.Rename("v1", "old")
			r.Rename("v2", "v1")
		}},
		"by a directory in the place of a file": {"../v1/d/f", "v1/d/f/f", func(r *rig) {
			r.Remove("v1/d/f")
			r.Rename("v2/d", "v1/d/f")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, tree{"src/l": linkTo + c.link, "current": linkTo + "v1", "v1/d/f": "1", "v2/d/f": "2"})
			r.spec.Symlinks = treesync.SymlinksFollow
			r.start()
			c.change(r)
			r.settle(tree{"l/f": "2"})
			r.Write(tree{c.target: "3"})
			r.await(tree{"l/f": "3"})
		})
	}
}

func TestADanglingLinkHoldsTheDestination(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.spec.Symlinks = treesync.SymlinksFollow
	r.start()
	r.Write(tree{"src/l": linkTo + "../later"})
	r.requireHeld(treesync.ErrBadSource, tree{"f": "1"})
	r.Write(tree{"later/f": "1"})
	r.settle(tree{"f": "1", "l/f": "1"})
	r.Write(tree{"later/f": "2"})
	r.await(tree{"f": "1", "l/f": "2"})
}

func TestAnIgnoredLinkIsNotWatched(t *testing.T) {
	r := newRig(t, tree{"src/.gitignore": "l/\n", "src/l": linkTo + "../outside", "outside/f": ""})
	r.spec.Symlinks, r.spec.Gitignore = treesync.SymlinksFollow, true
	r.start()
	require.Equal(t, []string{"src"}, r.watches())
}

func TestAQuickPassKnowsWhereASaveLands(t *testing.T) {
	rename := []treesync.Rename{{Match: `(.*)\.sh$`, To: "bin/$1"}}
	for lands, from := range map[string]treesync.Source{
		"x/y/a/b/f.sh": {Path: "src", Into: "x/y"},
		"a/b/bin/f":    {Path: "src", Rename: rename},
		"b/f.sh":       {Path: "src", Strip: 1},
		"f.sh":         {Path: "src", Flatten: true},
		"x/bin/f":      {Path: "src", Strip: 1, Flatten: true, Rename: rename, Into: "x"},
		"y/bin/f":      {Path: "src/a/b/f.sh", Rename: rename, Into: "y"},
	} {
		t.Run(lands, func(t *testing.T) {
			r := newRig(t, tree{"src/a/b/f.sh": "1", "new": "2"})
			r.spec.From[0], r.sweeps = from, false
			r.start()
			r.Rename("new", "src/a/b/f.sh")
			r.until("the full pass", func() bool { return r.fullPasses() > 1 })
			r.Require("dst", tree{lands: "2"})
			require.True(t, r.results.all()[1].Partial)
		})
	}
}

func TestAFileThatAHookMoves(t *testing.T) {
	r := newRig(t, tree{"src/f": "1"})
	r.spec.EachFile = func(file *treesync.File) error {
		file.Path = "moved/" + file.Path
		return nil
	}
	r.start()
	r.Write(tree{"src/f": "2"})
	r.await(tree{"moved/f": "2"})
}

func TestAnArchiveThatIsRewritten(t *testing.T) {
	archive := func(name, content string) string {
		var data bytes.Buffer
		writer := zip.NewWriter(&data)
		file, err := writer.Create(name)
		require.NoError(t, err)
		_, err = file.Write([]byte(content))
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return data.String()
	}
	r := newRig(t, tree{"src/theme.zip": archive("top/a", "1")})
	r.spec.From[0] = treesync.Source{Path: "src/theme.zip", Unpack: true, Strip: 1}
	r.start()
	r.Write(tree{"src/theme.zip": "half an archive"})
	r.requireHeld(treesync.ErrBadSource, tree{"a": "1"})
	r.Write(tree{"src/theme.zip": archive("top/b", "2")})
	r.settle(tree{"b": "2"})
	r.Write(tree{"new": archive("top/b", "3")})
	r.Rename("new", "src/theme.zip")
	r.await(tree{"b": "3"})
}
