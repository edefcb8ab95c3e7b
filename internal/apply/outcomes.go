package apply

import (
	"sync/atomic"

	"github.com/treesync/treesync/internal/plan"
)

// Outcomes says what became of each node of a plan.
type Outcomes struct {
	// states is indexed by Node.Index. One goroutine at a time works on a node.
	states []state
	// unchanged counts the nodes for which the volume stored nothing new, and postponed
	// the files that were still being written.
	unchanged, postponed atomic.Int64
	isTakenBack          bool
}

// state is the flags below, and above them the size of the file that was written.
type state uint64

const (
	done state = 1 << iota
	// rewritten marks a Metadata whose file had changed since the plan, and was copied after all.
	rewritten
	// timeOnly marks a Metadata that changed nothing but the time.
	timeOnly
	// linked marks both nodes of a move, once the new name leads to the old file.
	linked
	// entered marks an existing directory that is ready to be written in, and barred one that never will be.
	entered
	barred

	sizeShift = 8
)

func newOutcomes(p *plan.Plan) *Outcomes { return &Outcomes{states: make([]state, p.Len)} }

// Outcome is what was done for one node.
type Outcome struct {
	// Op is zero if nothing was.
	Op plan.Op
	// TimeOnly and Moved are as for a plan.Node, and Size counts the bytes written.
	TimeOnly, Moved bool
	Size            int64
}

// Of returns the outcome of a node.
func (o *Outcomes) Of(node *plan.Node) Outcome {
	s := o.states[node.Index]
	if s&done == 0 {
		return Outcome{}
	}
	outcome := Outcome{Op: node.Op, TimeOnly: s&timeOnly != 0, Moved: s&linked != 0, Size: int64(s >> sizeShift)}
	if s&rewritten != 0 {
		outcome.Op = plan.Update
	}
	return outcome
}

// IsTakenBack reports whether a run that is all or nothing has ended with nothing.
func (o *Outcomes) IsTakenBack() bool { return o.isTakenBack }

// Unchanged counts the planned changes of metadata that the volume turned out to ignore.
func (o *Outcomes) Unchanged() int { return int(o.unchanged.Load()) }

// Postponed counts the files that were left to a later run, since they kept changing.
func (o *Outcomes) Postponed() int { return int(o.postponed.Load()) }

func (o *Outcomes) has(node *plan.Node, flags state) bool { return o.states[node.Index]&flags != 0 }

func (o *Outcomes) set(node *plan.Node, flags state) { o.states[node.Index] |= flags }

func (o *Outcomes) setSize(node *plan.Node, size int64) {
	const flags = 1<<sizeShift - 1
	o.states[node.Index] = o.states[node.Index]&flags | state(size)<<sizeShift
}

// reset is for a node whose work has been taken back.
func (o *Outcomes) reset(node *plan.Node) {
	o.states[node.Index] = 0
	if from := node.Move(); from != nil {
		o.states[from.Node.Index] &^= linked
	}
}
