package review

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pack"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// This file finds the likely mistakes that show in the spec's own texts: odd-name and placeholder.

var (
	// remotePath matches host:dir, user@host:dir and URLs, but no drive letter.
	remotePath = regexp.MustCompile(`^([\w.-]+@[\w.-]+|\w[\w.-]+|([\w.-]+@)?\[[\da-fA-F:]+\]):`)
	// timeOfDay matches a name whose first colon is that of a time, as in backup-2025-01-31T10:30.
	timeOfDay = regexp.MustCompile(`^[^:@]*\d:\d\d`)
	// variableName matches what a shell or make would have replaced, but not Outer$Inner.
	variableName = regexp.MustCompile(`(^|[\W_])\$[A-Za-z_]|\$[{(]+ ?[A-Za-z_]|%[A-Za-z_]\w{2,}%|^~$`)
	// quotedNames matches one or more whole names of a path that have quotes around them.
	quotedNames = regexp.MustCompile(`(^|/)('.*'|".*"|‘.*’|“.*”)(/|$)`)
	// otherArchive matches the names of archives that treesync does not write.
	otherArchive = regexp.MustCompile(`(?i).\.(tar\.(xz|bz2|lz|lz4|lzma|z)|txz|tbz2?|7z|rar)$`)
	// wildcard leaves out "[id]" and "{slug}", which are common names.
	wildcard = regexp.MustCompile(`[*?]|\{.*,.*\}|\[.-.\]`)
)

func (r *review) checkOddNames() {
	if r.Held != nil {
		return // The watcher's first pass has accepted them.
	}
	isOdd := r.checkOutput("destination", r.Spec.Into, r.dest())
	if !isOdd && !r.dest().Exists() && r.Spec.Pack == "" {
		r.checkFileNameAsDest()
	}
	for _, root := range r.Sources.Roots {
		r.checkFileNameAsSubdir(root)
	}
	if r.Sources.Backup != nil {
		r.checkOutput("backup directory", r.Spec.BackupDir, r.Sources.Backup)
	}
}

// checkOutput judges a directory that the run writes in, by the path that was given for it.
func (r *review) checkOutput(noun, given string, at *fsys.Location) (isOdd bool) {
	given = filepath.ToSlash(given)
	cause, advice := r.oddity(given, missingNames(at))
	if cause == "" {
		return false
	}
	r.log.Mistake(option.OddName, given, fmt.Sprintf("the %s %s %s", noun, report.Quote(given), cause), advice)
	return true
}

// oddity says what is odd about a path, of which the last names are still to be
// created. The cause is empty if nothing is.
func (r *review) oddity(given string, missing []string) (cause, advice string) {
	const createIt = "if that name is meant, create the directory first"
	ifMeant := createIt
	if !filepath.IsAbs(given) && !strings.HasPrefix(given, "/") {
		ifMeant = "if that name is meant, write " + r.terms.Literal("./"+given)
	}
	isLiteral := strings.HasPrefix(given, "./")
	if !isLiteral && remotePath.MatchString(given) && !timeOfDay.MatchString(given) {
		return "looks remote, but treesync would take it for a local directory", "mount the remote directory and name that or, " + ifMeant
	}
	if quotedNames.MatchString(strings.Join(missing, "/")) {
		return "would create a directory with the quotes in its name", "no shell has removed them, so leave them out or, " + createIt
	}
	for _, name := range missing {
		switch {
		case strings.HasSuffix(name, "\r"):
			return "would create a directory whose name ends in a carriage return", "save the script with LF line endings or, " + createIt
		case strings.ContainsFunc(name, unicode.IsControl):
			return "would create a directory with a control character in its name", "take that out or, " + createIt
		case strings.Contains(name, `\`):
			return "would create a directory with a backslash in its name",
				"write " + r.terms.Literal(strings.ReplaceAll(given, `\`, "/")) + " or, " + createIt
		case !isLiteral && variableName.MatchString(name):
			return "would create a directory named " + report.Quote(name), "treesync does not fill that in, so give its value or, " + ifMeant
		}
	}
	return "", ""
}

// missingNames returns the names at the end of a path that do not exist.
func missingNames(at *fsys.Location) (names []string) {
	for ; !at.Exists() && len(at.Ancestors) > 0; at, _ = at.Parent() {
		names = slices.Insert(names, 0, filepath.Base(at.Path))
	}
	return names
}

// checkFileNameAsDest is for those who expect a new destination to become a file.
func (r *review) checkFileNameAsDest() {
	if namesDirectory(r.Spec.Into) {
		return
	}
	name := filepath.Base(r.into)
	cause := report.Quote(r.into) + " would be created as a directory"
	var advice string
	switch {
	case r.Sources.IsLoneFile() && isNamedLike(name, copyName(r.Sources.Roots[0])):
		cause += fmt.Sprintf(", with %s in it", report.Quote(copyName(r.Sources.Roots[0])))
		advice = r.adviceToCopyAs(name)
	case pack.FormatOf(name) != "":
		advice = "to write an archive, use " + r.packOption()
	case otherArchive.MatchString(name):
		advice = "treesync writes no such archive, but " + r.packOption() + " writes a .zip, .tar, .tar.gz or .tar.zst"
	default:
		return
	}
	r.log.Mistake(option.OddName, r.into, cause, advice+"; if a directory is meant, write "+r.terms.Literal(r.Spec.Into+"/"))
}

// checkFileNameAsSubdir is checkFileNameAsDest for the directory that one file source lands in.
func (r *review) checkFileNameAsSubdir(root *source.Root) {
	given := r.Spec.From[root.Index].Into
	if root.File == "" || root.Into == "" || namesDirectory(given) || !isNamedLike(path.Base(root.Into), copyName(root)) {
		return
	}
	subdir, isPlanned := r.changeAt(root.Into)
	if !isPlanned || subdir.node.Op != plan.Create || subdir.node.Dir == nil || len(subdir.node.Dir.Nodes) != 1 {
		return
	}
	parent, name := path.Dir(root.Into), path.Base(root.Into)
	quote := option.TermsKeys.Literal
	asFile := fmt.Sprintf("a task's source {path: %s, into: %s, name: %s}", quote(root.Label), quote(parent), quote(name))
	asDir := r.terms.Literal(given + "/")
	switch r.terms {
	case option.TermsKeys:
	case option.TermsFlags:
		asDir = r.terms.Add(option.From, given+"/="+root.Label)
		if name == root.File {
			asFile = r.terms.Add(option.From, parent+"="+root.Label)
		}
	default:
		asFile = fmt.Sprintf("Source{Into: %q, Name: %q}", parent, name)
	}
	r.log.Mistake(option.OddName, subdir.label(),
		fmt.Sprintf("%s would be created as a directory, with %s in it", report.Quote(subdir.label()), report.Quote(copyName(root))),
		fmt.Sprintf("to copy the file to that path, use %s; if a directory is meant, write %s", asFile, asDir))
}

// namesDirectory reports whether a path, by the way it ends, can only mean a directory.
func namesDirectory(given string) bool {
	given = filepath.ToSlash(given)
	return strings.HasSuffix(given, "/") || strings.HasSuffix(given, "/.")
}

// isNamedLike reports whether a directory has a file's name, or its extension.
func isNamedLike(dir, file string) bool {
	ext := extension(file)
	return strings.EqualFold(dir, file) || (ext != "" && strings.HasSuffix(strings.ToLower(dir), ext))
}

func (r *review) packOption() string {
	switch r.terms {
	case option.TermsFlags:
		return r.terms.Spell(option.PackAs)
	case option.TermsKeys:
		return r.terms.Set(option.PackAs, "true")
	}
	return r.terms.Set(option.PackAs, "PackAuto")
}

// adviceToCopyAs says how to make the destination a copy of the only source.
func (r *review) adviceToCopyAs(name string) string {
	parent := filepath.Dir(r.Spec.Into)
	intoParent := fmt.Sprintf("to copy the file to that path, sync into %s with %s", r.terms.Literal(parent), r.terms.Spell(option.NoDelete))
	if name == copyName(r.Sources.Roots[0]) {
		return intoParent
	}
	if r.terms != option.TermsFlags {
		return intoParent + " and " + r.terms.Add(option.SourceName, name)
	}
	quote := option.TermsKeys.Literal // No flag renames a file.
	return fmt.Sprintf("to copy the file to that path, use cp, or a task file with the task {from: [{path: %s, name: %s}], into: %s, delete: false}",
		quote(r.Sources.Roots[0].Label), quote(name), quote(parent))
}

// checkPlaceholders leaves "${name}" to the task file, which alone knows of its vars.
func (r *review) checkPlaceholders() {
	for _, from := range r.Sources.Sources {
		r.checkTokens(from)
		isFound := slices.ContainsFunc(r.Sources.Roots, func(root *source.Root) bool { return root.Index == from.Index })
		if !isFound {
			r.checkMissingSource(from)
		}
	}
}

// checkMissingSource looks at an optional source, which a wildcard keeps missing for good.
func (r *review) checkMissingSource(from *source.Source) {
	names := strings.Split(filepath.ToSlash(from.Path), "/") // Windows cannot even look for such a path.
	if at, err := fsys.Locate(from.FS, from.Path); err == nil {
		names = missingNames(at)
	}
	first := slices.IndexFunc(names, wildcard.MatchString)
	if first < 0 {
		return
	}
	r.log.Mistake(option.Placeholder, from.Label,
		fmt.Sprintf("the optional source %s does not exist, and a path is no pattern", report.Quote(from.Label)),
		"name the directory, and choose its files with "+r.terms.Add(option.SourceInclude, strings.Join(names[first:], "/")))
}

func (r *review) checkTokens(from *source.Source) {
	names := from.Recipe.TokenNames()
	for _, rule := range from.Matching {
		names = append(names, rule.Recipe.TokenNames()...)
	}
	for _, name := range names {
		if bare := strings.Trim(name, "@"); bare != name && bare != "" {
			r.log.Mistake(option.Placeholder, "",
				fmt.Sprintf("the token %q is named with its @ signs, so it would not replace %q", name, "@"+bare+"@"),
				"write "+r.terms.Literal(bare)+" as its name")
		}
	}
}
