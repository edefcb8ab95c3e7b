package proof

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// lookalikes is two trees in which every file has one size and one date, so that
// only the bytes tell them apart.
type lookalikes struct {
	*treetest.Sandbox
	t       *rapid.T
	written int
}

var oneDate = time.Unix(1_700_000_000, 0)

func (l *lookalikes) write(path string) {
	l.written++
	l.Write(treetest.Tree{path: fmt.Sprintf("@V@%04d", l.written)})
	l.Touch(path, oneDate)
}

// disturb makes one everyday move in either tree.
func (l *lookalikes) disturb() {
	t := l.t
	side := rapid.SampledFrom([]string{"src", "dst", "over"}).Draw(t, "side")
	var files []string
	for path := range l.Read(side) {
		if !strings.HasSuffix(path, "/") {
			files = append(files, side+"/"+path)
		}
	}
	if len(files) == 0 {
		l.write(side + "/a/x")
		return
	}
	slices.Sort(files)
	one, other := rapid.SampledFrom(files).Draw(t, "one"), rapid.SampledFrom(files).Draw(t, "other")
	switch rapid.SampledFrom([]string{"edit", "replace", "rename", "swap", "swap dirs", "chmod", "link"}).Draw(t, "move") {
	case "edit":
		l.write(one)
	case "replace":
		l.Remove(one)
		l.write(one)
	case "rename":
		l.Rename(one, other)
	case "swap":
		l.swap(one, other)
	case "swap dirs":
		l.Write(treetest.Tree{side + "/a/": "", side + "/b/": ""})
		l.swap(side+"/a", side+"/b")
	case "chmod":
		l.Chmod(one, rapid.SampledFrom([]fs.FileMode{0o600, 0o644, 0o755}).Draw(t, "mode"))
	case "link":
		if one != other {
			l.Remove(other)
			require.NoError(t, os.Link(l.Path(one), l.Path(other)))
		}
	}
}

func (l *lookalikes) swap(a, b string) {
	if a != b {
		l.Rename(a, "aside")
		l.Rename(b, a)
		l.Rename("aside", b)
	}
}

func (l *lookalikes) damageRecord() {
	for name, content := range l.Read("cache") {
		at := rapid.IntRange(0, len(content)-1).Draw(l.t, "damage at")
		cut, flipped := content[:at], content[:at]+string([]byte{^content[at]})+content[at+1:]
		l.Write(treetest.Tree{"cache/" + name: rapid.SampledFrom([]string{cut + "x", flipped}).Draw(l.t, "damaged")})
	}
}

// sync draws the options, and checks every byte afterwards.
func (l *lookalikes) sync(cacheDir string) {
	t, spec := l.t, l.Spec()
	spec.CacheDir, spec.AllowEmpty = cacheDir, true
	spec.NoTimes = rapid.IntRange(0, 4).Draw(t, "no times") == 0
	want := l.Read("src")
	if rapid.Bool().Draw(t, "override") {
		spec.From, spec.Duplicates = append(spec.From, treesync.Source{Path: "over"}), treesync.DuplicatesLast
		maps.Copy(want, l.Read("over"))
	}
	if value := rapid.SampledFrom([]string{"", "", "1.0", "2.0"}).Draw(t, "token"); value != "" {
		spec.Tokens = map[string]string{"V": value}
		for path, content := range want {
			want[path] = strings.ReplaceAll(content, "@V@", value)
		}
	}
	_, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	l.Require("dst", want)
}

func TestASuccessfulRunLeavesNoWrongByte(t *testing.T) {
	for _, record := range []string{"sound", "none", "damaged"} {
		t.Run(record, func(t *testing.T) {
			t.Parallel()
			rapid.Check(t, func(t *rapid.T) {
				l := &lookalikes{Sandbox: treetest.New(t, treetest.Native), t: t}
				for _, path := range []string{"src/a/x", "src/a/y", "src/b/x", "src/b/y", "over/a/x"} {
					l.write(path)
				}
				cacheDir := l.Path("cache")
				if record == "none" {
					cacheDir = ""
				}
				for round := range 4 {
					if round == 0 || rapid.Bool().Draw(t, "old enough to record") {
						l.Age("src", "over")
					}
					l.sync(cacheDir)
					if record == "damaged" {
						l.damageRecord()
					}
					for range rapid.IntRange(1, 3).Draw(t, "moves") {
						l.disturb()
					}
				}
			})
		})
	}
}
