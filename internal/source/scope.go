package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/textfile"
)

// GitignoreName is the name of the files that Config.Gitignore reads.
const GitignoreName = ".gitignore"

// Scope is a source's filters, as they stand in one of its directories.
type Scope struct {
	Ref              *fsys.DirRef
	root             *Root
	include, exclude glob.State
	slips            glob.State
	ignores          glob.Ignores
	matching         []matchingState
}

type matchingState struct{ include, exclude glob.State }

func (r *Root) topScope(place *fsys.DirRef) Scope {
	s := Scope{Ref: place, root: r, include: r.Include.Root(), exclude: r.Exclude.Root()}
	for _, rule := range r.Matching {
		s.matching = append(s.matching, matchingState{rule.Include.Root(), rule.Exclude.Root()})
	}
	if file := r.tree.ignore[r.Source]; file != nil {
		s.ignores = s.ignores.With(file)
	}
	if r.tree.Hints {
		r.slips = r.slipsIn(r.Exclude)
		s.slips = r.slips.Root()
	}
	return s
}

// Enter returns the scope of a subdirectory, whose .gitignore is still to be read.
func (s *Scope) Enter(name string) Scope {
	below := Scope{
		Ref: s.Ref.Child(name), root: s.root,
		include: s.include.Enter(name), exclude: s.exclude.Enter(name),
		slips: s.slips.Enter(name), ignores: s.ignores.Enter(name),
	}
	for _, m := range s.matching {
		below.matching = append(below.matching, matchingState{m.include.Enter(name), m.exclude.Enter(name)})
	}
	return below
}

// ReadGitignore adds the rules of the directory's own .gitignore, if they are asked for.
func (s *Scope) ReadGitignore(cursor *fsys.Cursor) error {
	if !s.root.tree.Gitignore {
		return nil
	}
	// Git does not follow a .gitignore that is a link.
	if info, err := cursor.Stat(s.Ref, GitignoreName); errors.Is(err, fs.ErrNotExist) || err == nil && info.Type != fsys.File {
		return nil
	}
	file, err := ReadIgnoreFile(cursor, s.Ref, GitignoreName, s.Ref.Label(GitignoreName))
	if err == nil {
		s.ignores = s.ignores.With(file)
	}
	return err
}

// ReadIgnoreFile reads a file in .gitignore syntax.
func ReadIgnoreFile(cursor *fsys.Cursor, place *fsys.DirRef, name, label string) (*glob.IgnoreFile, error) {
	reader, err := cursor.Open(place, name)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(reader)
	var file *glob.IgnoreFile
	text, err := textfile.Read(reader)
	if err == nil {
		file, err = glob.ParseIgnore(label, text)
	} else if !errors.Is(err, textfile.ErrTooLarge) {
		return nil, err
	}
	if err != nil {
		return nil, report.Refuse(report.ErrLimit, label, fmt.Sprintf("the ignore file %q: %v", label, err), "shorten it")
	}
	return file, nil
}

// Exclusion is why an entry is left out. The zero Exclusion leaves it in.
type Exclusion struct {
	Pattern  *glob.Pattern
	Rule     *glob.IgnoreRule
	Default  string
	leftover bool
}

// Excludes reports whether e is a reason at all.
func (e Exclusion) Excludes() bool { return e != Exclusion{} }

func (e Exclusion) String() string {
	switch {
	case e.Pattern != nil:
		return fmt.Sprintf("the exclude pattern %q", e.Pattern.Text)
	case e.Rule != nil:
		return "the ignore rule at " + e.Rule.String()
	case e.leftover:
		return "its temporary name"
	}
	return fmt.Sprintf("the default exclude %q", e.Default)
}

// Exclusion judges an entry of the directory by all but the includes.
func (s *Scope) Exclusion(name string, isDir bool) Exclusion {
	if strings.HasPrefix(name, fsys.TempPrefix) {
		return Exclusion{leftover: true}
	}
	if listed := s.root.tree.DefaultExcludes.Match(name); listed != "" && name != s.root.File {
		return Exclusion{Default: listed}
	}
	if pattern := s.exclude.Match(name); pattern != nil {
		return Exclusion{Pattern: pattern}
	}
	return Exclusion{Rule: s.ignores.Match(name, isDir)}
}

// Includes reports whether the includes select an entry of the directory.
func (s *Scope) Includes(name string) bool {
	return s.root.Include.Empty() || s.include.Match(name) != nil
}

// NothingSelectable reports whether nothing in the directory can be selected, at any depth.
func (s *Scope) NothingSelectable() bool {
	return s.include.Dead() && !s.root.Include.Empty() || s.exclude.Total() != nil
}

// recipe returns what the matching rules make of the source's recipe for a file,
// or nil if none applies.
func (s *Scope) recipe(name string) *Recipe {
	var merged *Recipe
	for i, state := range s.matching {
		rule := &s.root.Matching[i]
		if (rule.Include.Empty() || state.include.Match(name) != nil) && state.exclude.Match(name) == nil {
			if merged == nil {
				merged = &s.root.Recipe
			}
			merged = new(merged.With(rule.Recipe))
		}
	}
	return merged
}

func closeQuietly(c io.Closer) { _ = c.Close() }
