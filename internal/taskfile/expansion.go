package taskfile

import (
	"cmp"

	"go.yaml.in/yaml/v3"
)

// The limits on a task file with each alias written out in full. A few lines
// of aliases can stand for billions of values.
const (
	// MaxNodes counts keys, values, lists and maps.
	MaxNodes = 100_000
	// MaxText counts the bytes of keys and values.
	MaxText = 8 << 20
)

// checkExpansion refuses a tree that its aliases make endless or huge, so that
// the code that reads it can follow aliases freely.
func checkExpansion(root *yaml.Node) error {
	return (&expansion{open: map[*yaml.Node]bool{}}).add(root, nil)
}

type expansion struct {
	nodes, text int
	// open holds the nodes on the way from the root to the current one.
	open map[*yaml.Node]bool
}

// add counts a node and all below it. via is the outermost alias that led
// there, if any; an error names its line.
func (e *expansion) add(node, via *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		if e.open[node.Alias] {
			return errorAt(node.Line, "the alias *%s stands inside its own anchor; move it out", node.Value)
		}
		return e.add(node.Alias, cmp.Or(via, node))
	}
	e.nodes++
	e.text += len(node.Value)
	if e.nodes > MaxNodes || e.text > MaxText {
		return errorAt(cmp.Or(via, node).Line,
			"with its aliases written out, the file passes the limit of %d values or %d MiB of text; use fewer aliases, or split the file",
			MaxNodes, MaxText>>20)
	}
	e.open[node] = true
	defer delete(e.open, node)
	for _, child := range node.Content {
		if err := e.add(child, via); err != nil {
			return err
		}
	}
	return nil
}
