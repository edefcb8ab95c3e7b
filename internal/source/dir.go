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

// Dir is a directory of the wanted tree: a chain of layers, one for each
// directory of a source that lands there, in the order of the sources. A layer
// that only a rule makes (into, or a rename with a slash) has no Ref.
//
// One goroutine at a time may use a Dir and all that is below it, until Read
// has handed the subdirectories out.
type Dir struct {
	next    *Dir
	filters Filters
	// scope has the names that matter here. That of the first layer is the directory's.
	scope pathtree.Scope
	self  *identity.Dir // known once loaded
	// strip is how many leading directories the paths of this layer lose.
	strip int
	// parentDevice tells a mount point where the system does not.
	parentDevice uint64

	// explicit layers give the directory even if nothing is in it.
	explicit bool
	// ownsPerm layers give it their permissions, which are known once loaded.
	ownsPerm bool

	// isLanding marks a layer that stands for all of a source where that lands. Loading
	// it puts the source's own layers behind it.
	isLanding bool
	// isPartial says that only the names in the scope were looked up.
	isPartial bool

	loaded  bool
	entries []Entry
}

type Entry struct {
	Name string
	Type fsys.Type
	// Dir is set for a directory, and File for anything else.
	Dir  *Dir
	File File
}

func (d *Dir) root() *Root { return d.filters.root }

// load reads one layer, once. It may change d.next.
func (d *Dir) load(w *work.Worker) {
	if d.loaded {
		return
	}
	d.loaded = true
	if d.isLanding {
		d.next = chain(append(d.root().landingLayers(w, d.scope), d.next))
		return
	}
	d.entries = d.root().renameAll(d.scan(w))
}

// Given reports whether any source really gives the directory: it is selected itself,
// or something in it is, in the scope or outside. What has to be read to tell is kept for Read.
func (d *Dir) Given(w *work.Worker) bool {
	if d != nil && d.scope != nil && d.givesWithin(w, d.scope) {
		return true
	}
	return d.firstGiving(w) != nil
}

// givesWithin is Given as far as the scope shows, which mostly spares a look outside it.
func (d *Dir) givesWithin(w *work.Worker, scope pathtree.Scope) bool {
	isGiven := func(e Entry) bool {
		return scope.Has(e.Name) && (e.Dir == nil || e.Dir.givesWithin(w, scope[e.Name]))
	}
	for layer := d; layer != nil && w.Err() == nil; layer = layer.next {
		layer.load(w)
		if layer.explicit || slices.ContainsFunc(layer.entries, isGiven) {
			layer.explicit = true
			return true
		}
	}
	return false
}

// holdsFile reports whether there is a file or link at any depth. It keeps nothing for Read.
func (d *Dir) holdsFile(w *work.Worker) bool {
	for layer := d; layer != nil && w.Err() == nil; layer = layer.next {
		layer.load(w)
		entries := layer.entries
		layer.entries = nil
		if slices.ContainsFunc(entries, isFile) || slices.ContainsFunc(entries, func(e Entry) bool { return e.Dir.holdsFile(w) }) {
			return true
		}
	}
	return false
}

func isFile(e Entry) bool { return e.Dir == nil }

func (d *Dir) firstGiving(w *work.Worker) *Dir {
	for d != nil && !d.gives(w) {
		d = d.next
	}
	return d
}

func (d *Dir) gives(w *work.Worker) bool {
	if w.Err() != nil {
		return false
	}
	d.load(w)
	d.explicit = d.explicit ||
		slices.ContainsFunc(d.entries, isFile) ||
		slices.ContainsFunc(d.entries, func(e Entry) bool { return e.Dir.Given(w) }) ||
		(d.isPartial && d.unscoped().gives(w))
	if !d.explicit {
		d.entries = nil
	}
	return d.explicit
}

// unscoped returns an unread copy of a layer, without its scope.
func (d *Dir) unscoped() *Dir {
	return &Dir{filters: d.filters, strip: d.strip, parentDevice: d.parentDevice}
}

// Perm returns the permissions of the first layer that has any. If none has, an
// existing directory keeps its own.
func (d *Dir) Perm(w *work.Worker) (perm fs.FileMode, mirrored bool) {
	layer := d.firstWithPerm(w)
	if layer == nil {
		return 0o755, false
	}
	if chosen := layer.root().DirPerm; chosen != 0 {
		return chosen, true
	}
	return layer.filters.perm(w, layer.self.Info.Perm), true
}

// hasChosenPerm reports whether a rule gives the directory its permissions.
func (d *Dir) hasChosenPerm(w *work.Worker) bool {
	layer := d.firstWithPerm(w)
	return layer != nil && layer.root().DirPerm != 0
}

// firstWithPerm returns the layer that the permissions come from, or nil.
func (d *Dir) firstWithPerm(w *work.Worker) *Dir {
	for layer := d; layer != nil && w.Err() == nil; layer = layer.next {
		layer.load(w)
		hasPerm := layer.ownsPerm || layer.root().DirPerm != 0
		if hasPerm && layer.gives(w) {
			return layer
		}
	}
	return nil
}

// TopPerm returns the permissions of the first directory source that lands at the
// destination's root, and those that the source chooses. Either may be zero.
func (t *Tree) TopPerm(w *work.Worker) (own, chosen fs.FileMode) {
	for _, root := range t.Roots {
		if root.Into == "" && root.File == "" {
			return root.Filters.perm(w, root.Filters.Ref.At.Info.Perm), root.DirPerm
		}
	}
	return 0, 0
}

func (f *Filters) perm(w *work.Worker, perm fs.FileMode) fs.FileMode {
	if f.Ref.At == nil && f.NothingSelectable() { // It must not be opened.
		return w.Source.ACL(f.Ref.Parent, f.Ref.Name, perm).Narrow(perm)
	}
	return w.Source.ACL(f.Ref, ".", perm).Narrow(perm)
}

// Reads reports whether one of the layers is a given directory of the destination.
func (d *Dir) Reads(w *work.Worker, dest *identity.Dir) bool {
	for ; d != nil; d = d.next {
		d.load(w)
		if d.self != nil && identity.ProbeSame(d.self, dest, identity.ByLooks) {
			return true
		}
	}
	return false
}

func (d *Dir) Label(w *work.Worker) string {
	d = d.firstGiving(w)
	if d.filters.Ref == nil {
		return d.root().Label
	}
	return d.filters.Ref.Label("")
}

// Read returns the entries in the scope, sorted, one for each name; at is where they
// land. It may be called once for each Dir.
func (d *Dir) Read(w *work.Worker, at *fsys.DirRef) []Entry {
	var entries []Entry
	for layer := d; layer != nil; layer = layer.next {
		layer.load(w)
		if entries == nil {
			entries = layer.entries
		} else {
			entries = append(entries, layer.entries...)
		}
		layer.entries = nil
	}
	if d != nil && d.scope != nil {
		entries = d.keepScope(entries)
	}
	byName := func(a, b Entry) int { return strings.Compare(a.Name, b.Name) }
	if !slices.IsSortedFunc(entries, byName) {
		slices.SortStableFunc(entries, byName)
	}
	merged := entries[:0]
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].Name == entries[0].Name {
			n++
		}
		merged, entries = append(merged, mergeRivals(w, at, entries[:n])), entries[n:]
	}
	return merged
}

// keepScope drops the entries outside the scope, and passes it on to the subdirectories.
func (d *Dir) keepScope(entries []Entry) []Entry {
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return !d.scope.Has(e.Name) })
	for _, entry := range entries {
		if entry.Dir != nil {
			entry.Dir.scope = d.scope[entry.Name]
		}
	}
	return entries
}

func mergeRivals(w *work.Worker, at *fsys.DirRef, rivals []Entry) Entry {
	var file, dir Entry
	tail := &dir.Dir
	for _, rival := range rivals {
		if rival.Dir != nil {
			for *tail != nil {
				tail = &(*tail).next
			}
			*tail, dir.Name, dir.Type = rival.Dir, rival.Name, rival.Type
			continue
		}
		rival.File.root.noteSelected()
		if file.Type == fsys.Missing {
			file = rival
		} else {
			file = contest(w, at, file, rival)
		}
	}
	if file.Type == fsys.Missing {
		return dir
	}
	if dir.Dir.Given(w) {
		file.File.root.tree.Log.Refuse(report.Refuse(report.ErrDuplicate, at.PathOf(file.Name),
			fmt.Sprintf("%s is given as a file by %s and as a directory by %s", report.Quote(at.PathOf(file.Name)), report.Quote(file.File.Label()), report.Quote(dir.Dir.Label(w))),
			"exclude or rename one of them"))
	}
	return file
}

// contest decides between two files by the rule of the later one's source.
func contest(w *work.Worker, at *fsys.DirRef, earlier, later Entry) Entry {
	root, target := later.File.root, at.PathOf(later.Name)
	winner, loser := earlier, later
	if root.Duplicates.LastWins() {
		winner, loser = later, earlier
	}
	if earlier.File.sameAs(w, later.File) {
		return winner
	}
	both := fmt.Sprintf("%s is given by both %s and %s", report.Quote(target), report.Quote(earlier.File.Label()), report.Quote(later.File.Label()))
	switch {
	case root.Duplicates == option.DuplicatesWarn:
		root.tree.Log.Warn(report.Duplicate, target, both+"; the last is used")
	case !root.Duplicates.FirstWins() && !root.Duplicates.LastWins():
		terms := root.tree.Log.Terms
		advice := "choose with " + terms.Set(option.DuplicateRule, "first") + " or last"
		if terms != option.TermsFlags { // A flag applies to all sources, and would exclude both.
			advice = "exclude it in one source, or " + advice
		}
		root.tree.Log.Refuse(report.Refuse(report.ErrDuplicate, target, both, advice))
	}
	if root.tree.OnOmit != nil {
		root.tree.OnOmit(Omission{Target: target, Label: loser.File.Label(), Reason: "the rule for duplicates, which prefers " + winner.File.Label()})
	}
	return winner
}

const notIncluded = because("the include patterns, none of which matches it")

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

// Omission is an entry of a source that does not reach the destination.
type Omission struct {
	// Target is where it would have landed, and Label where it is.
	Target, Label string
	Reason        string
}

// because is a reason for an omission that needs no working out.
type because string

func (b because) String() string { return string(b) }

// omit tells Inputs.OnOmit of an entry.
func (r *Root) omit(dir *fsys.DirRef, name string, isDir bool, reason fmt.Stringer) {
	if r.tree.OnOmit == nil {
		return
	}
	if target, lands := r.Target(dir.PathOf(name), isDir); lands {
		r.tree.OnOmit(Omission{Target: target, Label: dir.Label(name), Reason: reason.String()})
		return
	}
	if !isDir || dir.Depth >= fsys.MaxDepth {
		return
	}
	// A directory that is stripped or flattened lands nowhere, but what is in it would.
	var cursor fsys.Cursor
	below := dir.Child(name)
	entries, _ := cursor.List(below) // It is left out in any case.
	cursor.Close()
	for _, entry := range entries {
		r.omit(below, entry.Name, entry.Type == fsys.Directory, reason)
	}
}
