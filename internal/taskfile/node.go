package taskfile

import (
	"iter"

	"go.yaml.in/yaml/v3"
)

// walk visits the nodes as they are written, without following aliases.
func walk(node *yaml.Node, visit func(*yaml.Node) error) error {
	if err := visit(node); err != nil {
		return err
	}
	for _, child := range node.Content {
		if err := walk(child, visit); err != nil {
			return err
		}
	}
	return nil
}

// pairs yields the keys and values of a map, and nothing for another node.
func pairs(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

// resolve returns what an alias stands for, or the node itself.
func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// isPlain reports whether a node is text without quotes.
func isPlain(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style&^yaml.TaggedStyle == 0
}

// isBlock reports whether a node is text below a | or a >.
func isBlock(node *yaml.Node) bool { return node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

// isAbsent reports whether nothing is written where a value could be.
func isAbsent(node *yaml.Node) bool { return isPlain(node) && node.Value == "" }
