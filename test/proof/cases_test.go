package proof

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/filesystems"
	"github.com/treesync/treesync/test/treetest"
)

type recordedCase struct {
	Name string
	Tree caseTree
	Task json.RawMessage
	Want struct {
		OK   bool
		Why  string
		Dest caseTree
	}
	// isForced says that the case does on purpose what is refused as a likely mistake.
	isForced bool
	// isWrapped says that an afero.Fs hides the identity of directories.
	isWrapped bool
}

type caseTree map[string]caseEntry

type caseEntry struct {
	Text, Link, Mode string
	Base64           []byte
}

func (e *caseEntry) UnmarshalJSON(data []byte) error {
	type plain caseEntry
	if data[0] == '"' {
		return json.Unmarshal(data, &e.Text)
	}
	return json.Unmarshal(data, (*plain)(e))
}

func (c caseTree) contents() treetest.Tree {
	tree := treetest.Tree{}
	for path, entry := range c {
		if tree[path] = entry.Text + string(entry.Base64); entry.Link != "" {
			tree[path] = treetest.LinkTo + entry.Link
		}
	}
	return tree
}

func (c caseTree) hasLinks() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c)), func(e caseEntry) bool { return e.Link != "" })
}

// refusals says, for each "why" of the cases, what the error must be and say.
var refusals = map[string]struct {
	reason  error
	message string
}{
	"source inside destination":         {treesync.ErrOverlap, "is the destination or lies inside it"},
	"destination is a file":             {treesync.ErrInvalidSpec, "destination .* is a file"},
	"missing source":                    {treesync.ErrSourceMissing, "source .* does not exist"},
	"no file selected":                  {treesync.ErrNothingSelected, "select no file"},
	"bad pattern":                       {treesync.ErrInvalidSpec, "pattern"},
	"something preserved is in the way": {treesync.ErrInTheWay, "must become"},
	"file and directory at one path":    {treesync.ErrDuplicate, "as a file .* as a directory"},
	"duplicate":                         {treesync.ErrDuplicate, "is given by both"},
	"into leaves the destination":       {treesync.ErrInvalidSpec, "leads out of the destination"},
	"bad new name":                      {treesync.ErrBadSource, "cannot rename"},
	"no such group":                     {treesync.ErrInvalidSpec, "no group"},
	"bad regex":                         {treesync.ErrInvalidSpec, "regexp"},
	"unknown name":                      {treesync.ErrBadSource, "has no value for"},
	"dangling link or loop":             {treesync.ErrBadSource, "cannot follow the link"},
	"too many deletions":                {treesync.ErrTooManyDeletions, "more than the limit"},
}

// makesLinks reports whether the sync must create a link, which most of afero cannot.
func (c recordedCase) makesLinks() bool {
	for path, entry := range c.Want.Dest {
		if entry.Link != "" && c.Tree["dest/"+path].Link != entry.Link {
			return true
		}
	}
	return false
}

func loadCases(t *testing.T) (cases []recordedCase) {
	for _, name := range []string{"curated.json", "random.json"} {
		data, err := os.ReadFile(filepath.Join("../../testdata/cases", name))
		require.NoError(t, err)
		var some []recordedCase
		require.NoError(t, json.Unmarshal(data, &some))
		cases = append(cases, some...)
	}
	require.Len(t, cases, 698)
	return cases
}

func TestRecordedCases(t *testing.T) {
	cases := loadCases(t)
	forced, err := os.ReadFile("../../testdata/cases/forced.txt")
	require.NoError(t, err)
	for i, c := range cases {
		c.isForced = slices.Contains(strings.Fields(string(forced)), c.Name)
		if !c.Want.OK {
			require.Contains(t, refusals, c.Want.Why)
		}
		isRandom := strings.HasPrefix(c.Name, "random-")
		isSampled := i%treetest.Effort(14, 14, 1) == 0
		if isRandom && !isSampled && testing.Short() {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			if !isSampled {
				treetest.Each(t, []treetest.Backend{treetest.Native}, c.run)
				return
			}
			backends, kinds := treetest.Backends, filesystems.Kinds
			if c.Tree.hasLinks() {
				backends, kinds = treetest.OnDisk, filesystems.OnDisk
			}
			treetest.Each(t, backends, c.run)
			if !c.Tree.hasLinks() || !c.makesLinks() {
				c.isWrapped = true
				filesystems.Each(t, kinds, c.run)
			}
		})
	}
}

// loadSpec reads the case's task as the command would.
func (c recordedCase) loadSpec(t *testing.T) (treesync.Spec, error) {
	taskPath := filepath.Join(t.TempDir(), "task.json")
	require.NoError(t, os.WriteFile(taskPath, fmt.Appendf(nil, `{"tasks": {"case": %s}}`, c.Task), 0o644))
	tasks, err := taskfile.Load(taskPath, nil)
	if err != nil {
		return treesync.Spec{}, err
	}
	return tasks[0].Spec, nil
}

func (c recordedCase) run(t *testing.T, box *treetest.Sandbox) {
	spec, err := c.loadSpec(t)
	if err != nil {
		require.False(t, c.Want.OK, "the task is refused: %v", err)
		require.Regexp(t, refusals[c.Want.Why].message, err.Error())
		return
	}
	spec.Dir, spec.Filesystem, spec.Protect = box.Root, box.Engine, nil
	box.NeedToHold(c.Want.Dest.contents())
	setsModes := strings.Contains(string(c.Task), "Permissions")
	if setsModes && !treetest.HasModes {
		spec.CacheDir = t.TempDir() // Behind a wrapper, only the record can tell that the volume ignores modes.
	}
	c.build(t, box, spec.Into)

	before := box.Fingerprint("")
	first, err := treesync.Sync(t.Context(), spec)
	if c.isForced {
		require.ErrorIs(t, err, treesync.ErrLikelyMistake)
		c.requireUnchanged(t, before, box.Fingerprint(""))
		spec.Force = true
		first, err = treesync.Sync(t.Context(), spec)
	}
	after := box.Fingerprint("")
	if !c.Want.OK {
		require.ErrorAs(t, err, new(*treesync.RefusalError))
		require.ErrorIs(t, err, refusals[c.Want.Why].reason)
		require.Regexp(t, refusals[c.Want.Why].message, err.Error())
		require.Equal(t, before, after, "a refusal changes nothing")
		return
	}
	require.NoError(t, err)
	box.Require(spec.Into, c.Want.Dest.contents())
	for path, entry := range c.Want.Dest {
		if entry.Mode != "" {
			mode, err := strconv.ParseUint(entry.Mode, 8, 32)
			require.NoError(t, err)
			box.RequireMode(spec.Into+"/"+path, fs.FileMode(mode).Perm()|specialBits(uint32(mode)))
		}
	}
	dest := strings.TrimPrefix(c.Tree[spec.Into].Link+"/", "/")
	if dest == "" {
		dest = spec.Into + "/"
	}
	require.Equal(t, outside(before, dest), outside(after, dest), "nothing outside the destination changes")

	result, err := treesync.Sync(t.Context(), spec)
	require.NoError(t, err)
	require.False(t, result.Changed())
	given := first.Created + first.Updated + first.Metadata + first.Unchanged
	require.Equal(t, given, result.Unchanged, "fewer entries would make a command run again")
	require.Equal(t, after, box.Fingerprint(""), "a second run writes nothing")
}

// requireUnchanged checks the refusal of a likely mistake. Behind a wrapper, an overlap
// is first ruled out with a temporary name, which moves the times of its directory.
func (c recordedCase) requireUnchanged(t *testing.T, before, after treetest.Tree) {
	if c.isWrapped {
		before, after = treetest.WithoutDirTimes(before), treetest.WithoutDirTimes(after)
	}
	require.Equal(t, before, after, "a refusal changes nothing")
}

// build gives all files one time, and the sources the newer ctime, as after an
// edit that keeps the date. Where there is no ctime, the copies get another time.
func (c recordedCase) build(t *testing.T, box *treetest.Sandbox, into string) {
	box.Write(c.Tree.contents())
	var sources, copies []string
	for path, entry := range c.Tree {
		if entry.Mode != "" {
			var mode uint32
			_, err := fmt.Sscanf(entry.Mode, "%o", &mode)
			require.NoError(t, err)
			box.Chmod(path, fs.FileMode(mode).Perm()|specialBits(mode))
		}
		switch {
		case entry.Link != "" || strings.HasSuffix(path, "/"):
		case strings.HasPrefix(path, into+"/"):
			copies = append(copies, path)
		default:
			sources = append(sources, path)
		}
	}
	date := time.Unix(1_600_000_000, 0)
	for _, path := range copies {
		if box.Touch(path, date); box.Info(path).Changed.IsZero() {
			box.Touch(path, date.Add(-time.Hour))
		}
	}
	for _, path := range sources {
		box.Info(path) // A kernel that has shown a file's ctime gives it a finer one next.
		box.Touch(path, date)
	}
	// Over SFTP, a directory with the destination's names and second could be the
	// destination, which only a temporary name in it can rule out.
	for path := range c.Tree.contents().WithParents() {
		if strings.HasSuffix(path, "/") && !strings.HasPrefix(path, into+"/") {
			box.Touch(path, date)
		}
	}
}

func specialBits(mode uint32) (special fs.FileMode) {
	for bit, flag := range map[uint32]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if mode&bit != 0 {
			special |= flag
		}
	}
	return special
}

// outside drops a directory, what is in it, and the directories above it.
func outside(tree treetest.Tree, dir string) treetest.Tree {
	tree = maps.Clone(tree)
	maps.DeleteFunc(tree, func(path, _ string) bool { return strings.HasPrefix(path, dir) || strings.HasPrefix(dir, path) })
	return tree
}
