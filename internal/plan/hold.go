package plan

// Drop takes some copies and deletions out of the plan, so that their entries stay as they are.
// A stale directory that holds one stays too, and a new one that held nothing else is not made.
func (p *Plan) Drop(isDropped func(*Node) bool) {
	if p.dropIn(p.Root, isDropped) {
		p.HasDropped = true
		p.undoHalfMoves()
	}
}

// dropIn reports whether it dropped anything, at any depth. The nodes keep their
// places, since those of a move point to each other.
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
	return hasDropped
}

// dropAt is dropIn for one node. It leaves just the name where nothing is left to do.
func (p *Plan) dropAt(node *Node, isDropped func(*Node) bool) (hasDropped bool) {
	blocker := node.Blocker()
	if isDropped(node) || (blocker != nil && p.dropAt(blocker, isDropped)) {
		if node.Op == Delete {
			p.Preserved++
		}
		*node = Node{Name: node.Name}
		return true
	}
	if node.Dir == nil || !p.dropIn(node.Dir, isDropped) {
		return false
	}
	if node.Op == Delete {
		node.Op = 0
	} else if node.Op == Create && node.Dir.Below == 0 {
		*node = Node{Name: node.Name}
	}
	return true
}

// undoHalfMoves makes a plain copy or deletion of each move that has lost its other half.
func (p *Plan) undoHalfMoves() {
	for _, node := range p.All() {
		node.Moved = false
	}
	for _, node := range p.All() {
		switch from := node.Move(); {
		case from == nil:
		case from.Node.Op == Delete:
			node.Moved, from.Node.Moved = true, true
		default:
			node.Size, node.Detail = node.Detail.Dest.Size, nil
		}
	}
}
