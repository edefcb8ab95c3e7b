package review

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// This file judges how much a plan deletes, and how little it brings.

const (
	// manyFiles is the fewest deleted files that can make a run suspect by their number.
	manyFiles    = 10
	examplePaths = 3
)

// deletions counts what a plan deletes. Links count as files.
type deletions struct {
	entries, files int
	examples       []string
}

func (r *review) deletions() (d deletions) {
	for dir, node := range r.plan.All() {
		if node.Op != plan.Delete {
			continue
		}
		d.entries++
		if node.Type == fsys.Directory {
			continue
		}
		d.files++
		if len(d.examples) < examplePaths {
			d.examples = append(d.examples, report.Quote(dir.Ref.PathOf(node.Name)))
		}
	}
	return d
}

// limitDeletions holds the guards that forcing does not lift.
func (r *review) limitDeletions(deleted int) {
	if deleted == 0 {
		return
	}
	entries, limit := report.Count(deleted, "entry", "entries"), r.Guards.MaxDelete
	selectsAny := slices.ContainsFunc(r.Sources.Roots, (*source.Root).Selected)
	switch {
	case !selectsAny && !r.Guards.AllowEmpty:
		r.log.Refuse(report.Refuse(report.ErrNothingSelected, r.into,
			fmt.Sprintf("the sources select no file, and %s in %s would be deleted", entries, report.Quote(r.into)),
			"check the sources and patterns, or use "+r.terms.Spell(option.AllowEmpty)))
	case limit != nil && deleted > *limit:
		r.log.Refuse(report.Refuse(report.ErrTooManyDeletions, r.into,
			fmt.Sprintf("%s in %s would be deleted, more than the limit of %d", entries, report.Quote(r.into), *limit), r.ifMeant(deleted)))
	case selectsAny:
		for _, root := range r.Sources.Roots {
			if !root.Optional && !root.Selected() {
				r.log.Warn(report.EmptySource, root.Label,
					fmt.Sprintf("the source %s selects no file, and this run deletes %s", report.Quote(root.Label), entries))
			}
		}
	}
}

func (g Guards) meanDeletions() bool { return g.AllowEmpty || g.MaxDelete != nil }

func (r *review) ifMeant(deleted int) string {
	return "if that is right, use " + r.terms.Set(option.MaxDelete, strconv.Itoa(deleted))
}

func (r *review) checkDirection(deleted deletions) {
	if !r.History.IsReversed || r.Guards.meanDeletions() {
		return
	}
	for dir, node := range r.plan.All() {
		verb := map[plan.Op]string{plan.Delete: "delete", plan.Update: "overwrite"}[node.Op]
		if verb != "" {
			r.log.Mistake(option.Reverse, r.into,
				fmt.Sprintf("until now %s was synced into %s, and this run goes the other way and would %s %s",
					report.Quote(r.into), report.Quote(r.Sources.Roots[0].Label), verb, report.Quote(dir.Ref.Label(node.Name))),
				"swap the source and the destination or, "+r.ifMeant(deleted.entries))
			return
		}
	}
}

func (r *review) checkDeletions(deleted deletions) {
	if deleted.entries == 0 || r.Guards.meanDeletions() {
		return
	}
	if foreign := r.foreignBesideLoneFile(); foreign != "" && !r.isUpgrade(deleted, foreign) {
		r.log.Mistake(option.SingleFile, r.into,
			fmt.Sprintf("the source %s is one file, so all else in %s would be deleted, such as %s",
				report.Quote(r.Sources.Roots[0].Label), report.Quote(r.into), report.Quote(foreign)),
			"to add the file, use "+r.terms.Spell(option.NoDelete)+" or, "+r.ifMeant(deleted.entries))
	} else if total, isEmptied := r.emptiesDest(deleted.files); isEmptied {
		r.log.Mistake(option.MassDelete, r.into,
			fmt.Sprintf("this run would delete %d of the %d files in %s, such as %s, and put few like them in their place",
				deleted.files, total, report.Quote(r.into), strings.Join(deleted.examples, ", ")),
			"check the source and the destination or, "+r.ifMeant(deleted.entries))
	}
}

// foreignBesideLoneFile returns a foreign entry that is deleted, if the only source is one file.
func (r *review) foreignBesideLoneFile() string {
	if !r.Sources.IsLoneFile() {
		return ""
	}
	for dir, node := range r.plan.All() {
		if node.Op == plan.Delete && node.Foreign {
			return dir.Ref.PathOf(node.Name)
		}
	}
	return ""
}

// version matches the numbers and the hash in "app-1.10.jar" and in "app.5f3a9c1e.js".
var version = regexp.MustCompile(`[0-9a-f]{7,}|\d+(\.\d+)*(-(SNAPSHOT|rc|alpha|beta)(\.?\d+)?)?`)

// isUpgrade reports whether all that goes is another version of the lone file. That
// copy came from another source, so this job's record cannot know it.
func (r *review) isUpgrade(deleted deletions, old string) bool {
	return deleted.entries == 1 && version.ReplaceAllString(old, "0") == version.ReplaceAllString(r.Sources.Roots[0].File, "0")
}

// emptiesDest reports whether over nine in ten of the destination's files go, with no
// new ones of their kinds to take their place, as hashed assets or versioned jars have.
func (r *review) emptiesDest(deleted int) (total int, isEmptied bool) {
	isMost := func(total int) bool { return 10*deleted > 9*total }
	if deleted < manyFiles || 2*r.replacements() >= deleted {
		return 0, false
	}
	// The planner has not seen what lies in preserved directories, so the files are counted here.
	total = r.destTop().countFiles(10*deleted/9 + 1)
	return total, isMost(total)
}

func (r *review) replacements() (n int) {
	created, deleted := map[string]int{}, map[string]bool{}
	for _, node := range r.plan.All() {
		if node.Type != fsys.Directory && node.Op == plan.Create {
			created[extension(node.Name)]++
		} else if node.Type != fsys.Directory && node.Op == plan.Delete {
			deleted[extension(node.Name)] = true
		}
	}
	for extension := range deleted {
		n += created[extension]
	}
	return n
}

// versionSuffix matches the end of "libz.so.1.3" and of "app.js.5f3a9c1e".
var versionSuffix = regexp.MustCompile(`(\.\d+|\.[0-9a-f]{7,})+$`)

func extension(name string) string {
	name = strings.ToLower(name)
	if ext := path.Ext(name); !strings.ContainsAny(ext, "0123456789") {
		return ext
	}
	return path.Ext(versionSuffix.ReplaceAllString(name, ""))
}

func (r *review) checkSelection() {
	if r.Guards.AllowEmpty || r.Keep.NoDelete {
		return
	}
	var idle []string
	for _, root := range r.Sources.Roots {
		if !root.Optional && root.Selected() {
			return
		} else if !root.Optional {
			idle = append(idle, report.Quote(root.Label))
		}
	}
	if len(idle) > 0 && r.destIsEmpty() {
		r.log.Mistake(option.Empty, r.into,
			fmt.Sprintf("no file is selected in %s, and %s has none yet", strings.Join(idle, " or "), report.Quote(r.into)),
			"check the sources and patterns or, if that is right, use "+r.terms.Spell(option.AllowEmpty))
	}
}

func (r *review) destIsEmpty() bool {
	dest := r.destTop()
	return !slices.ContainsFunc(dest.list(), func(entry fsys.Entry) bool { return !dest.isOffLimits(entry) })
}
