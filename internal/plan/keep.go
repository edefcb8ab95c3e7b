package plan

import (
	"fmt"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
)

// KeepRules is the rules by which a stale entry stays.
type KeepRules struct {
	Preserve, PreserveExclude *glob.Set
	DefaultExcludes           option.DefaultExcludes
	// Protected holds the paths of the files that the sync itself uses.
	Protected pathtree.Tree
	NoDelete  bool
	// Keep, unless nil, is asked about what nothing else keeps.
	Keep func(path string, entryType fsys.Type) bool
}

// keepReason is the reason why a stale entry stays. The zero keepReason lets it go.
type keepReason struct {
	kind keepKind
	// rule is the pattern or the default exclude, if there is one.
	rule string
}

type keepKind uint8

const (
	byPattern keepKind = iota + 1
	byNoExclude
	byDefaultExclude
	byProtection
	byNoDelete
	byHook
	byContents
	mountPoint
	unreadable
)

func (k keepReason) keeps() bool { return k.kind != 0 }

// isWhole reports whether keeping a directory for this reason keeps all in it.
func (k keepReason) isWhole() bool { return k.kind > byNoExclude }

func (k keepReason) String() string {
	return [...]string{
		byPattern:        fmt.Sprintf("the preserve pattern %q covers it", k.rule),
		byNoExclude:      "preserve has only excludes, and none of them matches it",
		byDefaultExclude: fmt.Sprintf("the default exclude %q covers it", k.rule),
		byProtection:     "the sync needs it, as its task file, ignore file or backup directory, or a link to a source",
		byNoDelete:       "deleting is turned off",
		byHook:           "the Keep hook keeps it",
		byContents:       "it holds something that is preserved",
		mountPoint:       "it is a mount point",
		unreadable:       "it cannot be read",
	}[k.kind]
}

// keepState is the keeping rules, as they stand in one directory of the destination.
type keepState struct {
	include, exclude glob.State
	// These follow the variants of the patterns, if hints are wanted.
	includeSlips, excludeSlips glob.State
	protected, backup          pathtree.Tree
	// all keeps everything in the directory.
	all keepReason
	// exposedBy is the preserve exclude that matched a stale directory above.
	exposedBy *glob.Pattern
}

func (k *KeepRules) top() keepState {
	s := keepState{include: k.Preserve.Root(), exclude: k.PreserveExclude.Root(), protected: k.Protected}
	if k.NoDelete {
		s.all.kind = byNoDelete
	}
	return s
}

func (p *planner) topState() keepState {
	s := p.top()
	if p.sources.Hints && !p.Preserve.Empty() {
		p.includeSlips = glob.NewSlips(p.Preserve, p.Into, p.sources.Dest.Path)
		s.includeSlips = p.includeSlips.Root()
	}
	if p.sources.Hints && !p.PreserveExclude.Empty() {
		p.excludeSlips = glob.NewSlips(p.PreserveExclude, p.Into, p.sources.Dest.Path)
		s.excludeSlips = p.excludeSlips.Root()
	}
	if p.sources.Backup != nil {
		if path, inside := p.sources.Backup.Within(p.sources.Dest); inside {
			s.backup = pathtree.Tree{}
			s.backup.Add(path)
		}
	}
	return s
}

// stateBelow steps into a subdirectory, by both its names if the volume spells it otherwise.
func (k *KeepRules) stateBelow(s *keepState, name string, have fsys.Entry) keepState {
	below := keepState{
		include: s.include.Enter(name), exclude: s.exclude.Enter(name),
		includeSlips: s.includeSlips.Enter(name), excludeSlips: s.excludeSlips.Enter(name),
		protected: s.protected[name], backup: s.backup[name], all: k.fixedReason(s, name), exposedBy: s.exposedBy,
	}
	if have.Type != fsys.Missing && have.Name != name {
		below.include = below.include.Or(s.include.Enter(have.Name))
	}
	return below
}

// notePresent lets the preserve patterns see an entry that is not stale, so
// that one which matches it is not suspected of a slip.
func (s *keepState) notePresent(have fsys.Entry) {
	if have.Type != fsys.Missing && !s.includeSlips.Dead() {
		s.include.Match(have.Name)
	}
	if have.Type != fsys.Missing && !s.excludeSlips.Dead() {
		s.exclude.Match(have.Name)
	}
}

// fixedReason returns the reason to keep an entry that no preserve exclude can override.
func (k *KeepRules) fixedReason(s *keepState, name string) keepReason {
	if s.all.keeps() {
		return s.all
	}
	if listed := k.DefaultExcludes.Match(name); listed != "" {
		return keepReason{kind: byDefaultExclude, rule: listed}
	}
	if below := s.protected[name]; below != nil && len(below) == 0 {
		return keepReason{kind: byProtection}
	}
	return keepReason{}
}

// reasonToKeep judges a stale entry by its name. It also returns the preserve
// exclude that exposes the entry, if one does.
func (k *KeepRules) reasonToKeep(s *keepState, name string) (keepReason, *glob.Pattern) {
	included := s.include.Match(name)
	exposedBy := s.exposedBy
	if exposedBy == nil {
		exposedBy = s.exclude.Match(name)
	}
	switch fixed := k.fixedReason(s, name); {
	case fixed.keeps():
		return fixed, nil
	case exposedBy != nil:
		return keepReason{}, exposedBy
	case included != nil:
		return keepReason{kind: byPattern, rule: included.Text}, nil
	case k.Preserve.Empty() && !k.PreserveExclude.Empty():
		return keepReason{kind: byNoExclude}, nil
	}
	return keepReason{}, nil
}

// WouldKeep reports whether the rules would keep an entry at a path, of whose names
// the first given are directories that a source gives. A last name of "" stands
// for one not known yet: the answer is then whether any could be kept.
func (k *KeepRules) WouldKeep(names []string, entryType fsys.Type, given int) bool {
	s := k.top()
	for i, name := range names {
		if name == "" {
			return s.all.keeps() || !s.include.Dead() || k.Keep != nil || k.Preserve.Empty() && !k.PreserveExclude.Empty()
		}
		kept, exposedBy := k.reasonToKeep(&s, name)
		stepType := fsys.Directory
		if i == len(names)-1 {
			if stepType = entryType; kept.keeps() {
				return true
			}
		}
		if s = k.stateBelow(&s, name, fsys.Entry{}); i < given {
			continue
		}
		if s.exposedBy = exposedBy; !kept.keeps() && k.Keep != nil && k.Keep(strings.Join(names[:i+1], "/"), stepType) {
			return true
		}
	}
	return false
}
