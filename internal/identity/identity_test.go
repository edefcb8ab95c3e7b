package identity

import (
	"io/fs"
	"path"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
)

// pair is two directories as a test's views show them. Ours is /ours, and holds a and b.
type pair struct {
	// other is the directory that the other view really shows.
	other string
	// change turns two unlike descriptions, on volumes of unsure IDs, into the case's.
	change func(other, ours *DirView)
	// readOnly fails every probe.
	readOnly bool
}

// view is a filesystem that is taken for a disk, and counts the probes made through it.
type view struct {
	afero.Fs
	readOnly bool
	probes   *int
}

func (v view) Mkdir(name string, perm fs.FileMode) error {
	*v.probes++
	if v.readOnly {
		return syscall.EROFS
	}
	return v.Fs.Mkdir(name, perm)
}

type asDisk struct{ fsys.Writable }

// OpenRoot lets the view's root go by any name.
func (d *asDisk) OpenRoot(string) (fsys.Dir, error) { return d.Writable.OpenRoot("/") }

func (*asDisk) Caps() fsys.FSCaps { return fsys.FSCaps{Disk: true} }

// ask puts a question about the pair, and returns the answer and how often it probed.
func (p pair) ask(t *testing.T, question func(other, ours *DirView) bool) (answer bool, probes int) {
	memory := afero.NewMemMapFs()
	for _, file := range []string{"/ours/a", "/ours/b", "/copy/a", "/copy/b", "/more/a", "/more/b", "/more/c", "/else/a"} {
		require.NoError(t, memory.MkdirAll(path.Dir(file), 0o755))
		require.NoError(t, afero.WriteFile(memory, file, nil, 0o644))
	}
	show := func(actual, shownAs string, number uint64) *DirView {
		root := afero.NewBasePathFs(memory, actual)
		on := &asDisk{virtual.FromAfero(view{Fs: root, readOnly: p.readOnly, probes: &probes}, number)}
		at, err := fsys.Locate(on, "/")
		require.NoError(t, err)
		at.Path = "/" + shownAs
		dir := At(at)
		stamp := time.Unix(int64(number), 1)
		dir.Info = fsys.Info{Type: fsys.Directory, ID: fsys.ID{Device: number, Inode: number}, Modified: stamp, Changed: stamp}
		return dir
	}
	other, ours := show(p.other, "one", 1), show("/ours", "two", 2)
	if p.change != nil {
		p.change(other, ours)
	}
	answer = question(other, ours)
	left, err := afero.ReadDir(memory, "/ours")
	require.NoError(t, err)
	require.Len(t, left, 2, "a probe leaves nothing behind")
	return answer, probes
}

func TestEachQuestion(t *testing.T) {
	equalID := func(other, ours *DirView) { other.Info.ID = ours.Info.ID }
	equalTime := func(other, ours *DirView) { other.Info.Modified = ours.Info.Modified }
	alike := func(other, ours *DirView) {
		other.Info = ours.Info
		other.Info.ID.Device++
	}
	stable := func(change func(other, ours *DirView)) func(other, ours *DirView) {
		return func(other, ours *DirView) {
			change(other, ours)
			other.IDs, ours.IDs = fsys.IDsStable, fsys.IDsStable
		}
	}
	// Each answer is y or n, in capitals if it took a probe. MayBeSame and ProbeSame
	// have one for each clue, from ByLooks to ByLayer.
	for name, c := range map[string]struct {
		pair
		same, mayBe, probed, deleting string
	}{
		"one ID on a stable volume":    {pair{other: "/ours", change: stable(equalID)}, "y", "yyyyy", "yyyyy", "y"},
		"alike on two stable volumes":  {pair{other: "/copy", change: stable(alike)}, "n", "nnnnn", "nnnnn", "n"},
		"missing":                      {pair{other: "/ours", change: func(other, _ *DirView) { other.Info = fsys.Info{} }}, "n", "nnnnn", "nnnnn", "n"},
		"a view that keeps numbers":    {pair{other: "/ours", change: alike}, "n", "yyyyy", "YYYYY", "y"},
		"a snapshot":                   {pair{other: "/copy", change: alike}, "n", "yyyyy", "NNNNN", "y"},
		"a read-only snapshot":         {pair{other: "/copy", change: alike, readOnly: true}, "n", "yyyyy", "YYYYY", "y"},
		"an ID that repeats":           {pair{other: "/else", change: equalID}, "n", "nyyyy", "nNNNN", "N"},
		"a view that keeps times":      {pair{other: "/ours", change: equalTime}, "n", "nnyyy", "nnYYY", "Y"},
		"a copy with its time":         {pair{other: "/copy", change: equalTime}, "n", "nnyyy", "nnNNN", "N"},
		"a read-only copy, with time":  {pair{other: "/copy", change: equalTime, readOnly: true}, "n", "nnyyy", "nnNNN", "Y"},
		"a view that keeps only names": {pair{other: "/ours"}, "n", "nnnyy", "nnnYY", "Y"},
		"a directory with more names":  {pair{other: "/more"}, "n", "nnnny", "nnnnN", "N"},
		"an unrelated directory":       {pair{other: "/else", change: equalTime}, "n", "nnnnn", "nnnnn", "n"},
	} {
		t.Run(name, func(t *testing.T) {
			letter := func(question func(other, ours *DirView) bool) string {
				answer, probes := c.ask(t, question)
				letter := map[bool]string{true: "y", false: "n"}[answer]
				if probes > 0 {
					return strings.ToUpper(letter)
				}
				return letter
			}
			var mayBe, probed string
			for clue := range ByLayer + 1 {
				mayBe += letter(func(other, ours *DirView) bool { return MayBeSame(other, ours, clue) })
				probed += letter(func(other, ours *DirView) bool { return ProbeSame(other, ours, clue) })
			}
			require.Equal(t, []string{c.same, c.mayBe, c.probed, c.deleting}, []string{letter(Same), mayBe, probed, letter(ProbeBeforeDeleting)})
		})
	}
}
