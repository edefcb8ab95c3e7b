package plan

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
)

func (p *planner) decide(w *work.Worker, v *visit, both pair) Node {
	want, have := both.want, both.found()
	isWanted := want != nil && (want.Dir == nil || want.Dir.Given(w))
	if !isWanted {
		return p.unwanted(w, v, have)
	}
	if refusal := p.reserved(v, want.Name, have); refusal != nil {
		p.log.Refuse(refusal)
		return Node{}
	}
	isDir, mustBeDir := have.Type == fsys.Directory, want.Type == fsys.Directory
	if have.Type != fsys.Missing && isDir != mustBeDir {
		return p.changeKind(w, v, want, have)
	}
	return p.wanted(w, v, want, have)
}

func (p *planner) unwanted(w *work.Worker, v *visit, have fsys.Entry) Node {
	if have.Type == fsys.Missing {
		return Node{}
	}
	if p.Limits.NoRemovals {
		if kept, _ := p.Keep.reasonToKeep(&v.keep, have); !kept.keeps() || have.Type == fsys.Directory {
			p.postponed.Add(1)
		}
		return Node{}
	}
	node, _ := p.stale(w, v, &v.keep, have)
	return node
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

func (p *planner) changeKind(w *work.Worker, v *visit, want *source.Entry, have fsys.Entry) Node {
	if p.Limits.NoRemovals {
		p.postponed.Add(1)
		return Node{}
	}
	rules := v.keep
	rules.noDelete = rules.noDelete && !p.Keep.ChangesKind
	blocker, kept := p.stale(w, v, &rules, have)
	if kept.keeps() {
		if kept.kind != unreadable {
			p.log.Refuse(p.inTheWay(v.Ref.Label(have.Name), have.Type, want.Type, kept))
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
	below := v.enter(w, want.Name, info)
	isSource := !below.IsNew() && want.Dir.Reads(w, &below.self)
	below.wanted, below.ObeysUmask = want.Dir, p.Attributes.NoPerms
	below.keep = p.Keep.stateBelow(w, &v.keep, want.Name, have)
	node := Node{Name: want.Name, Type: fsys.Directory, Dir: below.Dir}
	var why reason
	perm, isMirrored := want.Dir.Perm(w)
	node.Op, why = p.dirOp(w, below, perm, isMirrored)
	if v.isTraced(want.Name) {
		p.Trace.record(v, node, want.Dir.Label(w), string(why))
	}
	below.op = node.Op
	p.directory(w, below)
	if isSource && (!p.Keep.NoDelete || node.Involves(Visible)) {
		p.log.Refuse(oneDirectory(v.Ref.Label(have.Name), want.Dir.Label(w)))
	}
	return node
}

// dirOp decides what a wanted directory itself needs, and sets the mode that it is
// to have. Unless perm is mirrored, an existing one starts from its own.
func (p *planner) dirOp(w *work.Worker, v *visit, perm fs.FileMode, isMirrored bool) (Op, reason) {
	if !isMirrored && !v.IsNew() {
		perm = v.OldPerm
	}
	found := v.self.Info
	wish := p.Attributes.Wish(&fsys.Info{Type: fsys.Directory, Perm: perm}, &found)
	if v.Ref.Parent == nil {
		wish.Perm |= cmp.Or(v.OldPerm, fs.ModePerm) & 0o700 // The root's owner loses nothing.
	}
	v.DropsACL = isMirrored && p.Attributes.BarsACL(wish.Perm)
	if v.IsNew() {
		v.Perm = wish.Perm
		return Create, isAbsent
	}
	if v.DropsACL {
		found.ACL = w.Dest.ACL(v.Ref, ".", found.Perm)
	}
	gap := p.gap(wish, &found, v.Volume, v.Key)
	if !gap.Any() {
		return 0, isRight
	}
	v.Perm = wish.Perm
	if gap.Mode {
		return Metadata, modeDiffers
	}
	return Metadata, ownerDiffers
}

// rootOp is dirOp for the destination's root. Only a new one mirrors a source.
func (p *planner) rootOp(w *work.Worker, v *visit) Op {
	own, chosen := p.sources.TopPerm(w)
	perm := cmp.Or(chosen, p.Attributes.DirPerm)
	if v.IsNew() {
		perm = cmp.Or(perm, own)
		v.ObeysUmask = v.ObeysUmask || perm == 0
	}
	op, _ := p.dirOp(w, v, cmp.Or(perm, fs.ModePerm), perm != 0)
	return op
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
	info.Mount = info.Mount || info.ID.Device != v.ID.Device
	return info, true
}

// reserved refuses a wanted name that would land on something of the sync's own,
// or, on a volume that folds case, on a name that is never touched.
func (p *planner) reserved(v *visit, name string, have fsys.Entry) *report.Refusal {
	if v.keep.backup.Ends(name) {
		label := v.Ref.Label(name)
		return report.Refuse(report.ErrOverlap, label,
			fmt.Sprintf("a source gives %s, which is the backup directory", report.Quote(label)), "exclude it, or keep the backups elsewhere")
	}
	if have.Type == fsys.Missing || have.Name == name {
		return nil
	}
	if p.Keep.DefaultExcludes.Match(have.Name) != "" || v.keep.protected[have.Name] != nil {
		label := v.Ref.Label(have.Name)
		return report.Refuse(report.ErrInTheWay, label,
			fmt.Sprintf("a source gives %s, which this volume takes for %s", report.Quote(v.Ref.Label(name)), report.Quote(label)), "exclude or rename it")
	}
	return nil
}

func (p *planner) inTheWay(label string, have, want fsys.Type, kept keepReason) *report.Refusal {
	nouns := map[fsys.Type]string{fsys.File: "a file", fsys.Directory: "a directory", fsys.Symlink: "a link", fsys.Other: "a special file"}
	advice := "move it away, or stop preserving it"
	if kept.kind == byNoDelete {
		advice = "move it away, drop " + p.log.Terms.Spell(option.NoDelete) + ", or let " + p.log.Terms.Spell(option.Force) + " replace it"
	}
	return report.Refuse(report.ErrInTheWay, label,
		fmt.Sprintf("%s is %s and must become %s, but %v", report.Quote(label), nouns[have], nouns[want], kept), advice)
}
