package engine

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/source"
)

// site is a task's destination, and the stake that other tasks have in it.
type site struct {
	*Member
	// dest is nil if it cannot be reached, which the task's own run will say.
	dest       *fsys.Location
	neighbours []neighbour
	// required holds, by path, the entries without which another task cannot run.
	required map[string]requirement
	// requiredPaths has its keys in the order of the task file.
	requiredPaths []string
	// followed holds, by path, the entries that others' links lead to. See [survey.addFollowed].
	followed map[string]requirement
	// protected holds the backup directories and ignore files of others.
	protected pathtree.Tree
	// backupsOf, unless nil, is a task whose backup directory is the destination itself.
	backupsOf *Member

	feeds         []Feed
	affectsOthers bool

	mu sync.Mutex
	// lastOutput was read at lastVersion of the member.
	lastOutput  *output
	lastVersion int64
}

// neighbour is a task whose destination overlaps ours. At least one of the paths is empty.
type neighbour struct {
	*site
	theirsInOurs, oursInTheirs string
}

// toOurs turns a path in their destination into one in ours, if it lies there.
func (n neighbour) toOurs(theirs string) (string, bool) {
	return pathtree.Cut(path.Join(n.theirsInOurs, theirs), n.oursInTheirs)
}

// toTheirs does the reverse.
func (n neighbour) toTheirs(ours string) (string, bool) {
	return pathtree.Cut(path.Join(n.oursInTheirs, ours), n.theirsInOurs)
}

// requirement is a source that is not optional, a file on a source's list, or a
// link on the way to a source or a destination.
type requirement struct {
	by *Member
	// label is the path as messages give it, and role what it is to the task.
	label, role string
	// entryType is Missing if it is not there.
	entryType fsys.Type
}

const roleSource = "a source"

// input is a source, or without one an ignore file.
type input struct {
	reader *site
	label  string
	from   *source.Source
}

// addInputsAbove notes the sources that the destination lies in.
func (s *site) addInputsAbove(inputs placeIndex[input]) {
	if s.dest == nil {
		return
	}
	for in, below := range inputs.holding(s.dest) {
		if in.reader != s && below != "" {
			s.feed(in)
			s.requireListed(in, in.from.Files.Below(below), below, "")
		}
	}
}

func (s *site) addNeighbour(n neighbour) {
	s.neighbours = append(s.neighbours, n)
	s.sharesDest.Store(true)
}

func (s *site) feed(in input) {
	s.affectsOthers = true
	in.reader.feeds = append(in.reader.feeds, Feed{Path: in.label, Maker: s.Member})
}

// require passes over the destination itself, which is never deleted.
func (s *site) require(path string, r requirement) {
	_, isKnown := s.required[path]
	if path != "" && !isKnown {
		s.required[path] = r
		s.requiredPaths = append(s.requiredPaths, path)
	}
}

// requireListed requires the files that a source lists below one directory, given
// by its paths in the source and in the destination.
func (s *site) requireListed(in input, listed pathtree.Tree, inSource, inDest string) {
	if in.from.Optional || in.from.Unpack {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		below := listed[name]
		sourcePath, destPath := path.Join(inSource, name), path.Join(inDest, name)
		if len(below) > 0 {
			s.requireListed(in, below, sourcePath, destPath)
			continue
		}
		info, _ := s.dest.FS.Stat(filepath.Join(s.dest.Path, destPath)) // What is missing has the zero Info.
		s.require(destPath, requirement{in.reader.Member, filepath.Join(in.label, sourcePath), roleSource, info.Type})
	}
}

// protects reports whether a path is, or lies in, a backup directory or an ignore file of another task.
func (s *site) protects(path string) bool {
	tree := s.protected
	for name := range strings.SplitSeq(path, "/") {
		if tree.Ends(name) {
			return true
		}
		tree = tree[name]
	}
	return false
}

// output returns the task's output. It is read again whenever the task's version
// has risen, so it lacks nothing that the task has put or found in its destination.
func (s *site) output(ctx context.Context) *output {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := s.version.Load()
	if s.lastOutput == nil || s.lastVersion != version {
		s.lastOutput, s.lastVersion = s.job.readOutput(ctx, s.dest), version
	}
	return s.lastOutput
}
