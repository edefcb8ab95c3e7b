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
	// manyFiles is the fewest deleted files that can make a run doubtful by their number.
	manyFiles = 10
	// examplePaths is how many of them a message names.
	examplePaths = 3
)

// fileCounts sums up a plan. Links count as files.
type fileCounts struct {
	// deletedEntries counts all that is reported as deleted: directories and moved files too.
	deletedEntries int
	// deleted counts the files that go, and do not come back under another name.
	deleted int
	// present counts the files that are in the destination now, and are not preserved.
	present int
	// examples has the first of the deleted files, quoted.
	examples []string
}

func (r *review) countFiles() fileCounts {
	counts := fileCounts{present: r.plan.UnchangedFiles}
	for dir, node := range r.plan.All() {
		if node.Op == plan.Delete {
			counts.deletedEntries++
		}
		if node.Type != fsys.Directory && node.Op&(plan.Update|plan.Metadata|plan.Delete) != 0 {
			counts.present++
		}
		if !losesFile(node) {
			continue
		}
		counts.deleted++
		if len(counts.examples) < examplePaths {
			counts.examples = append(counts.examples, report.Quote(change{dir: dir, node: node}.path()))
		}
	}
	if r.Sources.Scope != nil && counts.deleted >= manyFiles {
		// The planner has not seen the rest. Preserved files count here, since to tell them would
		// take the sources too. Twice the deleted files is as many as any check needs to know of.
		counts.present = max(counts.present, r.destTop().countFiles(2*counts.deleted))
	}
	return counts
}

func losesFile(node *plan.Node) bool {
	return node.Op == plan.Delete && node.Type != fsys.Directory && !node.Moved
}

func (c fileCounts) isLargeDeletion(justCopied int) bool {
	return c.deleted >= manyFiles && 2*c.deleted > c.present-justCopied
}

func (c fileCounts) deletesNearlyAll() bool {
	return c.deleted >= manyFiles && 10*c.deleted > 9*c.present
}

func (c fileCounts) entries() string { return report.Count(c.deletedEntries, "entry", "entries") }

// checkNothingSelected is a guard that forcing does not lift.
func (r *review) checkNothingSelected(counts fileCounts) {
	if counts.deletedEntries == 0 {
		return
	}
	selectsAny := func(root *source.Root) bool { return root.SelectsAny(r.w) }
	if !slices.ContainsFunc(r.Sources.Roots, selectsAny) {
		if !r.Spec.AllowEmpty {
			r.log.Refuse(report.Refuse(report.ErrNothingSelected, r.into,
				fmt.Sprintf("the sources select no file, and %s in %s would be deleted", counts.entries(), report.Quote(r.into)),
				"check the sources and patterns, or use "+r.terms.Spell(option.AllowEmpty)))
		}
		return
	}
	for _, root := range r.Sources.Roots {
		if !root.Optional && !selectsAny(root) {
			r.log.Warn(report.EmptySource, root.Label,
				fmt.Sprintf("the source %s selects no file, and this run deletes %s", report.Quote(root.Label), counts.entries()))
		}
	}
}

// checkMaxDelete is another guard that forcing does not lift.
func (r *review) checkMaxDelete(counts fileCounts) {
	limit := r.Spec.MaxDelete
	if limit == nil || counts.deletedEntries <= *limit || r.log.Refusal() != nil {
		return
	}
	r.log.Refuse(report.Refuse(report.ErrTooManyDeletions, r.into,
		fmt.Sprintf("%s in %s would be deleted, more than the limit of %d", counts.entries(), report.Quote(r.into), *limit),
		"if that is right, use "+r.terms.Set(option.MaxDelete, strconv.Itoa(counts.deletedEntries))))
}

// checkDeletions finds the likely mistakes single-file and mass-delete.
func (r *review) checkDeletions(counts fileCounts) {
	if r.Spec.AllowEmpty || r.Spec.MaxDelete != nil {
		return // Either says how much may go.
	}
	if foreign, found := r.foreignBesideSingleFile(counts); found {
		r.log.Mistake(option.SingleFile, r.into,
			fmt.Sprintf("the source %s is one file, so all else in %s would be deleted, such as %s",
				report.Quote(r.Sources.Roots[0].Label), report.Quote(r.into), report.Quote(foreign.path())),
			"to add the file, use "+r.terms.Spell(option.NoDelete))
	}
	if counts.deletesNearlyAll() && 2*r.replacements() < counts.deleted {
		files := "files in " + report.Quote(r.into)
		if r.plan.Preserved > 0 {
			files += " that are not preserved"
		}
		r.log.Mistake(option.MassDelete, r.into,
			fmt.Sprintf("this run would delete %d of the %d %s, such as %s, and put few like them in their place",
				counts.deleted, counts.present, files, strings.Join(counts.examples, ", ")),
			"check the source and the destination")
	}
}

// foreignBesideSingleFile returns the deletion of a foreign file, if the only source is
// one file. The destination's only file may go if it is of that type, as an older version is.
func (r *review) foreignBesideSingleFile(counts fileCounts) (_ change, found bool) {
	if !r.Sources.IsLoneFile() || r.allows(option.SingleFile) {
		return change{}, false
	}
	for _, deletion := range r.deletionsIn("") {
		if r.isForeign(deletion) {
			isReplaced := counts.present == 1 && haveSameExtension(deletion.node.Name, copyName(r.Sources.Roots[0]))
			return deletion, !isReplaced
		}
	}
	return change{}, false
}

// copyName returns the name under which a source that is one file lands.
func copyName(root *source.Root) string {
	target, lands := root.Target(root.File, false)
	if !lands {
		return root.File
	}
	return path.Base(target)
}

// replacements counts the new files that have the extension of a deleted one, as
// hashed assets and versioned jars do.
func (r *review) replacements() (count int) {
	created := map[string]int{}
	deleted := map[string]bool{}
	for _, node := range r.plan.All() {
		if losesFile(node) {
			deleted[extension(node.Name)] = true
		} else if node.Op == plan.Create && node.Type != fsys.Directory && !node.Moved {
			created[extension(node.Name)]++
		}
	}
	for extension := range deleted {
		count += created[extension]
	}
	return count
}

// numberSuffix matches the end of "libz.so.1.3" and of "app.js.5f3a9c1e".
var numberSuffix = regexp.MustCompile(`(\.\d+|\.[0-9a-f]{7,})+$`)

// extension returns a name's extension in lower case. Numbers and hashes are none.
func extension(name string) string {
	name = strings.ToLower(name)
	if ext := path.Ext(name); !strings.ContainsAny(ext, "0123456789") {
		return ext
	}
	return path.Ext(numberSuffix.ReplaceAllString(name, ""))
}

// haveSameExtension is false for names without a dot, which say nothing of their type.
func haveSameExtension(a, b string) bool {
	return path.Ext(a) != "" && path.Ext(b) != "" && extension(a) == extension(b)
}

// checkEmpty finds the likely mistake of that name. It asks whether the destination is empty only if that matters.
func (r *review) checkEmpty(isEmpty func() bool) {
	if r.Spec.AllowEmpty || r.Spec.NoDelete || r.Watching || r.Sources.Scope != nil {
		return
	}
	var required []string
	for _, root := range r.Sources.Roots {
		if root.Optional {
			continue
		}
		if root.Selected() {
			return
		}
		required = append(required, report.Quote(root.Label))
	}
	if len(required) > 0 && isEmpty() {
		r.log.Mistake(option.Empty, r.into,
			fmt.Sprintf("no file is selected in %s, and %s has none yet", strings.Join(required, " or "), report.Quote(r.into)),
			"check the sources and patterns or, if they may be empty, use "+r.terms.Spell(option.AllowEmpty))
	}
}
