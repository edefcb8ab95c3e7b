package source

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/textfile"
)

// GitignoreName is the name of the files that Config.Gitignore reads.
const GitignoreName = ".gitignore"

// These match the lines of other kinds of file, which as ignore rules would match nothing.
var (
	rsyncRule     = regexp.MustCompile(`(?m)^[-+] \S`)
	attributeRule = regexp.MustCompile(`(?m)^[^#\n]\S*[ \t]+(export-ignore|text=auto|eol=|filter=lfs|linguist-)`)
	// loneCR leaves out a CR at the end of a name, as in the usual rules for the Finder's "Icon\r".
	loneCR = regexp.MustCompile(`\r[^\r\n\]]`)
)

// readIgnoreFiles gives the roots the ignore files that the config names.
func (t *Tree) readIgnoreFiles() error {
	for _, name := range t.IgnoreFiles {
		path := fsys.Join(t.Dir, name)
		found, err := t.readIgnoreFile(t.FS, path, path, t.Roots...)
		if err == nil && !found && !filepath.IsAbs(name) {
			found, err = t.readIgnoreFileInSources(name)
		}
		if err != nil {
			return err
		}
		if !found {
			return report.Refuse(report.ErrInvalidSpec, path,
				fmt.Sprintf("the ignore file %s does not exist, here or in a source", report.Quote(path)), "check the path")
		}
	}
	return nil
}

// readIgnoreFileInSources gives each source the file of that name at its own top, if it has one.
func (t *Tree) readIgnoreFileInSources(name string) (foundAny bool, err error) {
	for _, root := range t.Roots {
		if root.File != "" {
			continue
		}
		if root.Unpack && t.FiltersOnly {
			foundAny = true // The file may be in the archive, which is closed.
			continue
		}
		top := root.Filters.Ref.At
		found, err := t.readIgnoreFile(top.FS, fsys.Join(top.Path, name), root.Filters.Ref.Label(name), root)
		if err != nil {
			return false, err
		}
		foundAny = foundAny || found
	}
	return foundAny, nil
}

// readIgnoreFile adds a file's rules to some roots, and reports whether there is such a file.
func (t *Tree) readIgnoreFile(on fsys.Filesystem, path, label string, roots ...*Root) (found bool, err error) {
	text, err := readTextAt(on, path, label)
	if refusal, ok := errors.AsType[*report.Refusal](err); ok {
		return false, refusal
	} else if fsys.Absent(err) {
		return false, nil
	} else if err != nil {
		return false, report.Refuse(report.ErrInvalidSpec, label,
			fmt.Sprintf("cannot read the ignore file %s: %v", report.Quote(label), report.Cause(err)), "check the path and its permissions")
	}
	t.checkIgnoreSyntax(label, text)
	var (
		docker *glob.DockerFile
		rules  *glob.IgnoreFile
		cost   glob.Budget
	)
	if strings.HasSuffix(label, ".dockerignore") {
		docker, err = glob.ParseDocker(label, text, &cost)
	} else {
		rules, err = glob.ParseIgnore(label, text, &cost)
	}
	if err != nil {
		return false, badRules(label, err)
	}
	for _, root := range roots {
		if err := root.Filters.budget.Spend(cost); err != nil {
			return false, badRules(label, err)
		}
		if docker != nil {
			root.Filters.docker = append(root.Filters.docker, docker)
		} else {
			root.Filters.ignores = root.Filters.ignores.With(rules)
		}
	}
	return true, nil
}

// checkIgnoreSyntax notes a likely mistake if the file would let through what it names.
func (t *Tree) checkIgnoreSyntax(label string, text []byte) {
	var problem, advice string
	switch {
	case loneCR.Match(text):
		problem, advice = "ends lines with CR alone, so they are read as one", "save it with LF or CRLF"
	case rsyncRule.Match(text):
		problem = `has rsync's "+ " and "- " rules, which match nothing here`
		advice = `drop each "- ", write "!" for each "+ ", and reverse the order of the lines`
	case attributeRule.Match(text) || filepath.Base(label) == ".gitattributes":
		problem, advice = "lists attributes, such as export-ignore, which match nothing here", "give a file that has only the paths to leave out"
	default:
		return
	}
	t.Log.Mistake(option.IgnoreRules, label, fmt.Sprintf("the ignore file %s %s", report.Quote(label), problem), advice)
}

// readTextAt is readText for a path, whose links are followed.
func readTextAt(on fsys.Filesystem, path, label string) ([]byte, error) {
	at, err := fsys.Locate(on, path)
	switch {
	case err != nil:
		return nil, err
	case !at.Exists():
		return nil, fs.ErrNotExist
	case at.Info.Type != fsys.File:
		return nil, errors.New("it is not a file")
	}
	var cursor fsys.Cursor
	defer cursor.Close()
	parent, name := at.Parent()
	return readText(&cursor, fsys.RootRef(parent, ""), name, label)
}

// readText reads an ignore file. One that is too large, or no text, is refused under its label.
func readText(cursor *fsys.Cursor, dir *fsys.DirRef, name, label string) ([]byte, error) {
	reader, err := cursor.Open(dir, name)
	if err != nil {
		return nil, err
	}
	defer fsys.CloseQuietly(reader)
	text, err := textfile.Read(reader)
	if errors.Is(err, textfile.ErrTooLarge) || errors.Is(err, textfile.ErrNotText) {
		return nil, badRules(label, err)
	}
	return text, err
}

// badRules returns the refusal for an ignore file that cannot be used.
func badRules(label string, err error) *report.Refusal {
	reason, advice := report.ErrInvalidSpec, "correct it"
	switch {
	case errors.Is(err, textfile.ErrTooLarge), errors.Is(err, glob.ErrTooMany), errors.Is(err, glob.ErrLongLine):
		reason, advice = report.ErrLimit, "shorten it"
	case errors.Is(err, textfile.ErrNotText):
		advice = "save it as UTF-8"
	}
	return report.Refuse(reason, label, fmt.Sprintf("the ignore file %s: %v", report.Quote(label), err), advice)
}

// ReadGitignore adds the rules of the directory's own .gitignore, if they are asked for.
func (f *Filters) ReadGitignore(cursor *fsys.Cursor) error {
	if f.hasRules || (!f.root.tree.Gitignore && !f.root.usesGit) {
		return nil
	}
	f.hasRules = true
	// Git does not follow a .gitignore that is a link.
	info, err := cursor.Stat(f.Ref, GitignoreName)
	if fsys.Absent(err) || (err == nil && info.Type != fsys.File) {
		return nil
	}
	label := f.Ref.Label(GitignoreName)
	text, err := readText(cursor, f.Ref, GitignoreName, label)
	if err != nil {
		return err
	}
	if f.root.tree.Gitignore {
		rules, err := glob.ParseIgnore(label, text, &f.budget)
		if err != nil {
			return badRules(label, err)
		}
		f.ignores = f.ignores.With(rules)
	}
	if f.root.usesGit {
		return f.git.addRules(label, text, &f.budget)
	}
	return nil
}
