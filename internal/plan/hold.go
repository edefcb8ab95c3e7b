package plan

import "slices"

// Drop takes some copies and deletions out of the plan, so that their entries stay as they are.
// A stale directory that holds one stays too, and a new one that held nothing else is not made.
func (p *Plan) Drop(isDropped func(*Node) bool) { p.dropIn(p.Root, isDropped) }

// dropIn reports whether it dropped anything, at any depth.
func (p *Plan) dropIn(dir *Dir, isDropped func(*Node) bool) (hasDropped bool) {
	dir.Below = 0
	for i := range dir.Nodes {
		node := &dir.Nodes[i]
		if p.dropAt(node, isDropped) {
			hasDropped = true
		}
		dir.Below |= node.Op
		if node.Dir != nil {
			dir.Below |= node.Dir.Below
		}
	}
	dir.Nodes = slices.DeleteFunc(dir.Nodes, func(node Node) bool { return !node.Involves(Visible | Sweep) })
	return hasDropped
}

// dropAt is dropIn for one node. It leaves the zero Node where nothing is left to do.
func (p *Plan) dropAt(node *Node, isDropped func(*Node) bool) (hasDropped bool) {
	blocker := node.Blocker()
	if isDropped(node) || (blocker != nil && p.dropAt(blocker, isDropped)) {
		if node.Op == Delete {
			p.Preserved++
		}
		*node = Node{}
		return true
	}
	if node.Dir == nil || !p.dropIn(node.Dir, isDropped) {
		return false
	}
	if node.Op == Delete {
		node.Op = 0
	} else if node.Op == Create && len(node.Dir.Nodes) == 0 {
		*node = Node{}
	}
	return true
}
