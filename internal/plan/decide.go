package plan

import (
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

// decide plans one name.
func (p *planner) decide(w *work.Worker, v *visit, both pair) Node {
	want, have := both.want, both.found()
	if want == nil || want.Dir != nil && !want.Dir.Given(w) {
		if have.Type == fsys.Missing || v.focus != nil {
			return Node{}
		}
		node, _ := p.stale(w, v, have)
		return node
	}
	if refusal := p.reserved(v, want.Name, have); refusal != nil {
		p.log.Refuse(refusal)
		return Node{}
	}
	v.keepState.notePresent(have)
	if have.Type != fsys.Missing && (have.Type == fsys.Directory) != (want.Type == fsys.Directory) {
		return p.changeKind(w, v, want, have)
	}
	return p.wanted(w, v, want, have)
}

// wanted plans an entry where nothing of the other kind is in the way.
func (p *planner) wanted(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) (node Node) {
	if want.Dir != nil {
		node = p.wantedDir(w, v, want, have)
	} else {
		node = p.wantedFile(w, v, want, have)
	}
	if node.Name == "" {
		return node // It could not be planned.
	}
	if have.Type != fsys.Missing && have.Name != want.Name {
		node.Op, node.Old = Update, &Old{Name: have.Name}
	}
	if node.Op&Visible == 0 {
		v.unchanged.Add(1)
	}
	return node
}

// changeKind plans a directory in the place of something else, or the reverse.
func (p *planner) changeKind(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) Node {
	if v.focus != nil {
		return Node{}
	}
	blocker, kept := p.stale(w, v, have)
	if kept.keeps() {
		if kept.kind != unreadable {
			p.log.Refuse(inTheWay(v.Ref.Label(have.Name), have.Type, want.Type, kept))
		}
		return Node{}
	}
	node := p.wanted(w, v, want, fsys.Entry{})
	if blocker.Op != 0 {
		node.Old = &Old{Blocker: &blocker}
	}
	return node
}

func (p *planner) wantedDir(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) Node {
	info, ok := p.statDir(w, v, have)
	if !ok {
		return Node{}
	}
	if want.Dir.Reads(w, info.ID) {
		label := v.Ref.Label(have.Name)
		p.log.Refuse(report.Refuse(report.ErrOverlap, label,
			fmt.Sprintf("%q and %q are one directory, so the sync would delete from its source", label, want.Dir.Label(w)), "exclude it"))
		return Node{}
	}
	below := v.enter(want.Name, info)
	below.wanted, below.keepState = want.Dir, p.stateBelow(&v.keepState, want.Name, have)
	node := Node{Name: want.Name, Type: fsys.Directory, Dir: below.Dir}
	why := isRight
	switch perm, mirrored := want.Dir.Perm(w); {
	case below.isNew():
		node.Op, below.Perm, why = Create, perm, isAbsent
	case !mirrored || perm == info.Perm || v.volume.FixedModes || info.Mount && p.hasFixedModes(w, below):
	case info.Foreign:
		p.foreignDirs.Add(1)
	default:
		node.Op, below.Perm, why = Metadata, perm, modeDiffers
	}
	if v.isTraced(want.Name) {
		p.Trace.record(v, node, want.Dir.Label(w), string(why))
	}
	p.directory(w, below)
	return node
}

func (p *planner) hasFixedModes(w *work.Worker, v *visit) bool {
	dir, err := w.Dest.Enter(v.Ref)
	return err == nil && dir.Volume().FixedModes
}

// statDir describes a directory of the destination, or gives the zero Info if there is none.
func (p *planner) statDir(w *work.Worker, v *visit, have fsys.Entry) (fsys.Info, bool) {
	if have.Type == fsys.Missing {
		return fsys.Info{}, true
	}
	info, err := w.Dest.Stat(v.Ref, have.Name)
	if err == nil && info.Type != fsys.Directory {
		err = fsys.ErrReplaced
	}
	if err != nil {
		p.log.Fail("read", v.Ref.Label(have.Name), err)
		return fsys.Info{}, false
	}
	// A bind mount, or an fs.FS, can put a source here without its path showing it.
	for _, root := range p.sources.Roots {
		if root.LiesIn(info.ID) {
			p.log.Refuse(root.InsideDest())
			return fsys.Info{}, false
		}
	}
	info.Mount = info.Mount || info.ID.Device != v.ID.Device
	return info, true
}
