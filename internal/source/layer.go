package source

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/work"
)

// layer is one source's share of a Dir: mostly a directory of that source. One that only
// a rule makes (into, or a rename with a slash) has no filters.Ref.
type layer struct {
	next    *layer
	filters Filters
	// scope has the only names that need to be looked up.
	scope pathtree.Scope
	// strip is how many leading directories the paths of this layer lose.
	strip int
	// parentDevice tells a mount point where the system does not.
	parentDevice uint64
	// ownsPerm says that the directory takes its permissions from self.
	ownsPerm bool
	// isLanding marks a layer that stands for a whole source, in the directory where that
	// lands. Loading it puts the source's own layers behind it.
	isLanding bool

	// isGiven says that the layer is known to give the directory. It starts true for one
	// that is selected itself, which loading may yet disprove.
	isGiven bool

	// isLoaded says that the fields from here on are set.
	isLoaded bool
	// isPartial says that only the names in the scope were looked up.
	isPartial bool
	self      *identity.DirView
	// entries are the selected ones, under their new names.
	entries []Entry
}

func (l *layer) root() *Root { return l.filters.root }

// chain joins chains of layers, any of which may be nil.
func chain(chains ...*layer) *layer {
	var head *layer
	tail := &head
	for _, first := range chains {
		for *tail != nil {
			tail = &(*tail).next
		}
		*tail = first
	}
	return head
}

// load reads the layer, unless it has been read. It may change l.next.
func (l *layer) load(w *work.Worker) {
	if l.isLoaded {
		return
	}
	l.isLoaded = true
	if l.isLanding {
		own := chain(l.root().landingLayers(w, l.scope)...)
		l.next = chain(own, l.next)
		return
	}
	l.entries = l.root().renameAll(l.scan(w))
}

// takeEntries hands the entries over, so that they do not live as long as the layer.
func (l *layer) takeEntries() []Entry {
	entries := l.entries
	l.entries = nil
	return entries
}

// gives reports whether a loaded layer gives its directory. If not, it drops what it has read.
func (l *layer) gives(w *work.Worker) bool {
	l.isGiven = l.isGiven ||
		slices.ContainsFunc(l.entries, Entry.isFile) ||
		slices.ContainsFunc(l.entries, func(e Entry) bool { return e.Dir.HasContent(w) }) ||
		(l.isPartial && l.givesOutsideScope(w))
	if !l.isGiven {
		l.entries = nil
	}
	return l.isGiven
}

// givesOutsideScope reads the directory again, whole.
func (l *layer) givesOutsideScope(w *work.Worker) bool {
	whole := &layer{filters: l.filters, strip: l.strip, parentDevice: l.parentDevice}
	whole.load(w)
	return whole.gives(w)
}

// scan returns the selected entries under their own names. A directory that
// cannot be read gives nothing, and the log says why.
func (l *layer) scan(w *work.Worker) []Entry {
	root, ref := l.root(), l.filters.Ref
	listing, err := l.list(w)
	if err != nil {
		l.isGiven = false
		if rules, ok := errors.AsType[*RulesError](err); ok {
			root.tree.Log.Fail("read", ref.Label(GitignoreName), rules.Err)
		} else {
			root.tree.failToRead(ref, "", err)
		}
		return nil
	}
	entries := make([]Entry, 0, len(listing))
	shared := &origin{root: root, dir: ref, recipe: &root.Recipe}
	if root.File != "" {
		shared = shared.withTarget(root.At)
	}
	for _, found := range listing {
		if entry, ok := l.choose(found, shared); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

// list identifies the directory and returns its entries, or none if it is not to be read.
//
// Accepted race: a directory is identified before it is opened, so one that is swapped for
// the destination in between is read. The sources are not guarded against their own writers.
func (l *layer) list(w *work.Worker) (listing []fsys.Entry, err error) {
	ref, root := l.filters.Ref, l.root()
	if root.File != "" { // The directory that holds it is no part of the source.
		return l.filters.List(&w.Source)
	}
	l.self, err = l.filters.Identify(w)
	if err != nil {
		return nil, err
	}
	switch {
	case root.tree.IsOutput(l.self):
		l.isGiven = false
		if ref.Parent != nil {
			root.omit(ref.Parent, ref.Name, true, because("being the destination, the backup directory, the cache or the trash"))
		}
		return nil, nil
	case l.filters.NothingSelectable() && !root.tree.leadsToOutput(l.self):
		return nil, nil
	case ref.Depth > fsys.MaxDepth:
		return nil, TooDeep(root.Label)
	}
	l.noteIfIndirect()
	if l.canPick() {
		l.isPartial = true
		return l.filters.pick(&w.Source, maps.Keys(l.scope))
	}
	listing, err = l.filters.List(&w.Source)
	switch {
	case err != nil:
		return nil, err
	case l.filters.listed != nil:
		l.refuseMissing(listing)
	case root.tree.onlyLeadsToOutput(l.self, listing):
		l.isGiven = false
	}
	return listing, nil
}

// canPick reports whether looking up the names in the scope tells as much as a listing would.
func (l *layer) canPick() bool {
	root := l.root()
	if l.scope == nil || root.renamesFiles() { // Any file may be renamed to one of them.
		return false
	}
	if l.isGiven && root.tree.leadsToOutput(l.self) { // It may hold nothing else.
		return false
	}
	// After a rename from "a" to "A", a volume that folds case would find both.
	folded := map[string]bool{}
	for name := range l.scope {
		folded[glob.FoldCase(glob.Compose(name))] = true
	}
	return len(folded) == len(l.scope)
}

// refuseMissing refuses each path in the source's list of files that the directory lacks.
func (l *layer) refuseMissing(entries []fsys.Entry) {
	missing := maps.Clone(l.filters.listed)
	for _, entry := range entries {
		isFollowed := entry.Type == fsys.Symlink && l.root().Symlinks == option.SymlinksFollow
		if entry.Type == fsys.Directory || isFollowed || missing.Ends(entry.Name) {
			delete(missing, entry.Name)
		}
	}
	for name, below := range missing {
		listed := path.Join(name, below.First())
		label := l.filters.Ref.Label(listed)
		cause := fmt.Sprintf("the listed file %s does not exist", report.Quote(label))
		l.root().tree.Log.Refuse(report.Refuse(report.ErrSourceMissing, label, cause, adviseOnListed(listed)))
	}
}

// adviseOnListed gives the likeliest reason why a listed path is not found.
func adviseOnListed(listed string) string {
	switch {
	case strings.Contains(listed, "\r"):
		return "it holds a carriage return (CR), so end the list's lines with LF or CRLF"
	case len(listed) > 1 && strings.HasPrefix(listed, `"`) && strings.HasSuffix(listed, `"`):
		return "it is in quotes, as Git prints an unusual name, so give Git -z when you make the list"
	case strings.Contains(listed, `\`):
		return "a backslash counts as part of the name, so write / between names"
	case strings.TrimSpace(listed) != listed:
		return "it starts or ends with a space, which counts as part of the name, so take that out of the list"
	}
	return "list paths relative to the source, that lead through no link"
}

// TooDeep returns the refusal for a tree that passes the limit of depth.
func TooDeep(root string) *report.Refusal {
	return report.Refuse(report.ErrLimit, root,
		fmt.Sprintf("%s is deeper than the limit of %d directories", report.Quote(root), fsys.MaxDepth),
		"exclude or preserve the deep part")
}

// choose applies the filters to one entry, and reports whether it stays.
func (l *layer) choose(found fsys.Entry, from *origin) (Entry, bool) {
	root := l.root()
	if root.dotted != nil && !l.hasStripOf(found.Name) {
		return Entry{}, false
	}
	if root.tree.isArchive(l.self, found.Name) {
		root.omit(l.filters.Ref, found.Name, false, because("being the archive itself"))
		return Entry{}, false
	}
	step := l.filters.Step(found)
	isDir := step.Type == fsys.Directory
	if !step.Excluded.Excludes() && found.Type != fsys.Directory && l.filters.git.omits(found.Name) {
		step.Excluded.Other = "Git, which neither tracks it nor would add it"
		root.noteUnlisted()
	}
	if step.Excluded.Excludes() {
		if root.tree.OnOmit != nil { // Spares an allocation for each entry.
			root.omit(l.filters.Ref, found.Name, isDir, step.Excluded)
		}
		return Entry{}, false
	}
	isFollowed := step.Target != nil || step.Err != nil
	switch {
	case isFollowed && !l.mayFollow(&step):
		return Entry{}, false
	case isDir:
		return l.chooseDir(&step)
	case isFollowed:
		from = from.withTarget(step.Target)
	}
	return l.chooseFile(step.Entry, step.Included, from)
}

// chooseDir takes a subdirectory that is included, or in which something may be.
func (l *layer) chooseDir(step *Step) (Entry, bool) {
	root, name := l.root(), step.Name
	below := &layer{
		filters:      step.Below,
		scope:        l.scope[name],
		strip:        l.strip,
		parentDevice: l.self.Info.ID.Device,
		ownsPerm:     true,
		isGiven:      step.Included && !root.NoEmptyDirs && !l.filters.isExcludedButEntered(name),
	}
	if below.filters.NothingSelectable() {
		var reason fmt.Stringer = notIncluded
		if pattern := below.filters.exclude.Total(); pattern != nil {
			reason = Exclusion{Pattern: pattern}
		}
		root.omit(l.filters.Ref, name, true, reason)
		if !step.Included {
			return Entry{}, false
		}
	}
	return dirEntry(name, below), true
}

// chooseFile takes a file or link that nothing excludes, if it is included and can be copied.
func (l *layer) chooseFile(found fsys.Entry, included bool, from *origin) (Entry, bool) {
	ref, root := l.filters.Ref, l.root()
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
		if recipe := l.filters.recipe(found.Name); recipe != nil {
			from = from.withRecipe(recipe)
		}
		return Entry{Name: found.Name, Type: found.Type, File: File{origin: from, name: found.Name}}, true
	}
	return Entry{}, false
}

// failToRead reports an entry that could not be read. One that has merely vanished is a warning.
func (t *Tree) failToRead(ref *fsys.DirRef, name string, err error) {
	label := ref.Label(name)
	_, isRefusal := errors.AsType[*report.Refusal](err) // It may hold a hook's error about another file.
	if errors.Is(err, fs.ErrNotExist) && !isRefusal {
		t.Log.Warn(report.Skipped, label, fmt.Sprintf("skipped %s: it vanished during the run", report.Quote(label)))
		return
	}
	t.Log.Fail("read", label, err)
}
