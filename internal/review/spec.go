package review

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

var (
	// remotePath matches host:dir, user@host:dir and URLs, but no drive letter.
	remotePath = regexp.MustCompile(`^([\w.-]+@[\w.-]+|\w[\w.-]+|([\w.-]+@)?\[[\da-fA-F:]+\]):`)
	// timeOfDay matches a name whose first colon is that of a time, as in backup-2025-01-31T10:30.
	timeOfDay = regexp.MustCompile(`^[^:@]*\d:\d\d`)
	// variableName matches what a shell or make would have replaced, but not Outer$Inner.
	variableName = regexp.MustCompile(`(^|[\W_])\$[A-Za-z_]|\$[{(]+ ?[A-Za-z_]|%[A-Za-z_]\w{2,}%|^~$`)
	// wildcard leaves out "[id]" and "{slug}", which are common names.
	wildcard = regexp.MustCompile(`[*?]|\{.*,.*\}|\[.-.\]`)
)

func (r *review) checkPaths() {
	r.checkOutput("destination", r.Into, r.Sources.Dest)
	if r.Sources.Backup != nil {
		r.checkOutput("backup directory", r.BackupDir, r.Sources.Backup)
	}
	for _, from := range r.Sources.Sources {
		isFound := slices.ContainsFunc(r.Sources.Roots, func(root *source.Root) bool { return root.Source == from })
		if !isFound {
			r.checkMissingSource(from)
		}
	}
	if r.History.LostVolume != "" && r.destIsEmpty() {
		r.log.Mistake(option.Unmounted, r.into,
			fmt.Sprintf("%s would be filled anew, but the volume that it was on is no longer mounted at %s", report.Quote(r.into), report.Quote(r.History.LostVolume)),
			"mount it there")
	}
	if !r.Sources.Dest.Exists() {
		r.checkFileAsDest()
	}
}

// checkOutput judges a directory that the run writes in, by the path that was given for it.
func (r *review) checkOutput(noun, given string, at *fsys.Location) {
	given = filepath.ToSlash(given)
	if strings.HasPrefix(given, "./") {
		return
	}
	ifMeant := "if that name is meant, create the directory first"
	if !filepath.IsAbs(given) && !strings.HasPrefix(given, "/") {
		ifMeant = "if that name is meant, write " + r.terms.Literal("./"+given)
	}
	if remotePath.MatchString(given) && !timeOfDay.MatchString(given) {
		r.log.Mistake(option.OddName, given, fmt.Sprintf("the %s %s looks remote, but treesync would take it for a local directory", noun, report.Quote(given)),
			"mount the remote directory and name that or, "+ifMeant)
		return
	}
	missing := missingNames(at)
	if i := slices.IndexFunc(missing, variableName.MatchString); i >= 0 {
		r.log.Mistake(option.OddName, given, fmt.Sprintf("the %s %s would create a directory named %s", noun, report.Quote(given), report.Quote(missing[i])),
			"treesync does not fill that in, so give its value or, "+ifMeant)
	}
}

func missingNames(at *fsys.Location) (names []string) {
	for ; !at.Exists() && len(at.Ancestors) > 0; at, _ = at.Parent() {
		names = slices.Insert(names, 0, filepath.Base(at.Path))
	}
	return names
}

// checkFileAsDest is for those who expect what cp does with two file names.
func (r *review) checkFileAsDest() {
	given := filepath.ToSlash(r.Into)
	if !r.Sources.IsLoneFile() || strings.HasSuffix(given, "/") || strings.HasSuffix(given, "/.") {
		return
	}
	root, name := r.Sources.Roots[0], filepath.Base(r.into)
	if ext := extension(root.File); ext == "" || !strings.HasSuffix(strings.ToLower(name), ext) {
		return
	}
	r.log.Mistake(option.OddName, r.into,
		fmt.Sprintf("%s would be created as a directory, with %s in it", report.Quote(r.into), report.Quote(root.File)),
		fmt.Sprintf("to copy the file under that name, sync into %s with %s and %s; if a directory is meant, write %s",
			r.terms.Literal(filepath.Dir(r.Into)), r.terms.Spell(option.NoDelete), r.terms.Add(option.SourceName, name), r.terms.Literal(r.Into+"/")))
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
	r.log.Mistake(option.Placeholder, from.Label, fmt.Sprintf("the optional source %s does not exist, and a path is no pattern", report.Quote(from.Label)),
		"name the directory, and choose its files with "+r.terms.Add(option.Include, strings.Join(names[first:], "/")))
}

func (r *review) checkTokens() {
	for _, from := range r.Sources.Sources {
		names := from.Recipe.TokenNames()
		for _, rule := range from.Matching {
			names = append(names, rule.Recipe.TokenNames()...)
		}
		for _, name := range names {
			if bare := strings.Trim(name, "@"); bare != name && bare != "" {
				r.log.Mistake(option.Placeholder, "", fmt.Sprintf("the token %q is named with its @ signs, so it would not replace %q", name, "@"+bare+"@"),
					"write "+r.terms.Literal(bare)+" as its name")
			}
		}
	}
}

// checkGitignoreAbove looks for a copy that a .gitignore above the source would have left out.
func (r *review) checkGitignoreAbove() {
	if !r.Sources.Gitignore || r.Sources.Git {
		return
	}
	for _, root := range r.Sources.Roots {
		top := root.ExcluderWithRulesAbove(r.w)
		if len(top) == 0 {
			continue
		}
		excluderAt := alongPaths(top, func(e source.Excluder, name string) source.Excluder { return e.Enter(r.w, name) })
		for path := range r.copiesFrom(root) {
			excluder, name := excluderAt(path)
			if rule := excluder.Match(name, false).Rule; rule != nil && filepath.Base(rule.File) == source.GitignoreName {
				label := root.Filters.Ref.Label(path)
				r.log.Mistake(option.IgnoreRules, label,
					fmt.Sprintf("%s would be copied although Git ignores it by %v, which lies above the source", report.Quote(label), rule),
					fmt.Sprintf("use %s in place of %s", r.terms.Spell(option.Git), r.terms.Spell(option.Gitignore)))
				break
			}
		}
	}
}

func (r *review) hintAtStrip() {
	for _, root := range r.Sources.Roots {
		if root.File != "" && root.Strip > 0 {
			r.hint(root.Label, fmt.Sprintf("%s leaves nothing of %s, which is one file; for an archive's entries, add %s",
				r.terms.Spell(option.Strip), report.Quote(root.Label), r.terms.Spell(option.Unpack)))
		}
	}
}
