package source

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// This file reads one layer: it lists a directory of a source, and chooses among the entries.

// scan returns the selected entries under their own names. A directory that
// cannot be read gives nothing, and the log says why.
func (d *Dir) scan(w *work.Worker) []Entry {
	listing, err := d.list(w)
	if err != nil {
		d.explicit = false
		if rules, ok := errors.AsType[*RulesError](err); ok {
			d.root().tree.Log.Fail("read", d.filters.Ref.Label(GitignoreName), rules.Err)
		} else {
			d.root().tree.fail("read", d.filters.Ref, "", err)
		}
		return nil
	}
	entries := make([]Entry, 0, len(listing))
	shared := &origin{root: d.root(), dir: d.filters.Ref, recipe: &d.root().Recipe}
	if d.root().File != "" {
		shared = shared.withTarget(d.root().At)
	}
	for _, found := range listing {
		if entry, ok := d.choose(found, shared); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (d *Dir) list(w *work.Worker) (listing []fsys.Entry, err error) {
	ref, root := d.filters.Ref, d.root()
	if root.File != "" { // The directory that holds it is no part of the source.
		return d.filters.List(&w.Source)
	}
	d.self, err = d.filters.Identify(w)
	if err != nil {
		return nil, err
	}
	switch {
	case root.tree.IsOutput(d.self):
		d.explicit = false
		if ref.Parent != nil {
			root.omit(ref.Parent, ref.Name, true, because("being the destination, the backup directory, the cache or the trash"))
		}
		return nil, nil
	case d.filters.NothingSelectable() && !root.tree.onlyLeadsToOutput(d.self, nil):
		return nil, nil
	case ref.Depth > fsys.MaxDepth:
		return nil, TooDeep(root.Label)
	}
	d.noteDetour()
	if d.canPick() {
		d.isPartial = true
		return d.filters.pick(&w.Source, maps.Keys(d.scope))
	}
	listing, err = d.filters.List(&w.Source)
	switch {
	case err != nil:
		return nil, err
	case d.filters.listed != nil:
		d.refuseMissing(listing)
	case root.tree.onlyLeadsToOutput(d.self, listing):
		d.explicit = false
	}
	return listing, nil
}

// canPick reports whether looking up the names in the scope tells as much as a listing would.
func (d *Dir) canPick() bool {
	root := d.root()
	if d.scope == nil || root.renamesFiles() { // Any file may be renamed to one of them.
		return false
	}
	if d.explicit && root.tree.onlyLeadsToOutput(d.self, nil) { // It may hold nothing else.
		return false
	}
	// After a rename from "a" to "A", a volume that folds case would find both.
	folded := map[string]bool{}
	for name := range d.scope {
		folded[glob.FoldCase(glob.Compose(name))] = true
	}
	return len(folded) == len(d.scope)
}

// refuseMissing refuses each path in the source's list of files that the directory lacks.
func (d *Dir) refuseMissing(entries []fsys.Entry) {
	missing := maps.Clone(d.filters.listed)
	for _, entry := range entries {
		isFollowed := entry.Type == fsys.Symlink && d.root().Symlinks == option.SymlinksFollow
		if entry.Type == fsys.Directory || isFollowed || missing.Ends(entry.Name) {
			delete(missing, entry.Name)
		}
	}
	for name, below := range missing {
		listed := path.Join(name, below.First())
		label, advice := d.filters.Ref.Label(listed), "list paths relative to the source, that lead through no link"
		switch {
		case strings.Contains(listed, "\r"):
			advice = "it holds a carriage return (CR), so end the list's lines with LF or CRLF"
		case len(listed) > 1 && strings.HasPrefix(listed, `"`) && strings.HasSuffix(listed, `"`):
			advice = "it is in quotes, as Git prints an unusual name, so give Git -z when you make the list"
		case strings.Contains(listed, `\`):
			advice = "a backslash counts as part of the name, so write / between names"
		case strings.TrimSpace(listed) != listed:
			advice = "it starts or ends with a space, which counts as part of the name, so take that out of the list"
		}
		d.root().tree.Log.Refuse(report.Refuse(report.ErrSourceMissing, label, fmt.Sprintf("the listed file %s does not exist", report.Quote(label)), advice))
	}
}

func TooDeep(root string) *report.Refusal {
	return report.Refuse(report.ErrLimit, root,
		fmt.Sprintf("%s is deeper than the limit of %d directories", report.Quote(root), fsys.MaxDepth),
		"exclude or preserve the deep part")
}

func (d *Dir) choose(found fsys.Entry, from *origin) (Entry, bool) {
	root := d.root()
	if root.dotted != nil && !d.hasStripOf(found.Name) {
		return Entry{}, false
	}
	if root.tree.isArchive(d.self, found.Name) {
		root.omit(d.filters.Ref, found.Name, false, because("being the archive itself"))
		return Entry{}, false
	}
	step := d.filters.Step(found)
	isDir := step.Type == fsys.Directory
	if !step.Excluded.Excludes() && found.Type != fsys.Directory && d.filters.git.omits(found.Name) {
		step.Excluded.Other = "Git, which neither tracks it nor would add it"
		root.noteUnlisted()
	}
	if step.Excluded.Excludes() {
		if root.tree.OnOmit != nil { // Spares an allocation for each entry.
			root.omit(d.filters.Ref, found.Name, isDir, step.Excluded)
		}
		return Entry{}, false
	}
	isFollowed := step.Target != nil || step.Err != nil
	switch {
	case isFollowed && !d.mayFollow(&step):
		return Entry{}, false
	case isDir:
		return d.chooseDir(&step)
	case isFollowed:
		from = from.withTarget(step.Target)
	}
	return d.chooseFile(step.Entry, step.Included, from)
}

// chooseDir takes a subdirectory that is included, or in which something may be.
func (d *Dir) chooseDir(step *Step) (Entry, bool) {
	root, name := d.root(), step.Name
	explicit := step.Included && !root.NoEmptyDirs && !d.filters.isExcludedButEntered(name)
	below := &Dir{filters: step.Below, strip: d.strip, explicit: explicit, ownsPerm: true, parentDevice: d.self.Info.ID.Device}
	if below.filters.NothingSelectable() {
		var reason fmt.Stringer = notIncluded
		if pattern := below.filters.exclude.Total(); pattern != nil {
			reason = Exclusion{Pattern: pattern}
		}
		root.omit(d.filters.Ref, name, true, reason)
		if !step.Included {
			return Entry{}, false
		}
	}
	below.scope = d.scope[name]
	return Entry{Name: name, Type: fsys.Directory, Dir: below}, true
}

func (d *Dir) chooseFile(found fsys.Entry, included bool, from *origin) (Entry, bool) {
	ref, root := d.filters.Ref, d.root()
	switch {
	case !included:
		root.omit(ref, found.Name, false, notIncluded)
	case found.Type == fsys.Symlink && root.Symlinks == option.SymlinksSkip:
		root.omit(ref, found.Name, false, because(root.tree.Log.Terms.Set(option.SymlinkRule, "skip")))
	case found.Type == fsys.Other:
		label := ref.Label(found.Name)
		root.omit(ref, found.Name, false, because("its type: it is a FIFO, socket or device"))
		root.tree.Log.Warn(report.Skipped, label, fmt.Sprintf("skipped %s: it is a FIFO, socket or device", report.Quote(label)))
	default:
		if recipe := d.filters.recipe(found.Name); recipe != nil {
			from = from.withRecipe(recipe)
		}
		return Entry{Name: found.Name, Type: found.Type, File: File{origin: from, name: found.Name}}, true
	}
	return Entry{}, false
}

// fail reports an entry that could not be read. One that has merely vanished is a warning.
func (t *Tree) fail(op string, ref *fsys.DirRef, name string, err error) {
	label := ref.Label(name)
	_, isRefusal := errors.AsType[*report.Refusal](err) // It may hold a hook's error about another file.
	if errors.Is(err, fs.ErrNotExist) && !isRefusal {
		t.Log.Warn(report.Skipped, label, fmt.Sprintf("skipped %s: it vanished during the run", report.Quote(label)))
		return
	}
	t.Log.Fail(op, label, err)
}
