package taskfile

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// properties matches what may come before a value without loss: an anchor,
	// and the tags that YAML-writing tools add.
	properties = regexp.MustCompile(`^(?:(?:&[\w-]+|!!(?:str|int|float|bool|seq|map|merge)\b)(?:\s+(?:#.*)?)*)*`)
	// quotedOnOneLine admits a line break only behind a backslash.
	quotedOnOneLine = regexp.MustCompile(`^(?:'(?:''|[^'\n])*'(?:[^']|$)|"(?:\\(?s:.)|[^"\\\n])*")`)
	// escapedSpace matches up to a \_, which unlike the \t of "dir\temp" leaves
	// no control character behind to give it away.
	escapedSpace = regexp.MustCompile(`^"(?:\\[^_]|[^"\\])*\\_`)
)

// checkSpelling compares the tree with the text, and refuses the places where
// YAML dropped or joined something without a word.
func checkSpelling(text string, root *yaml.Node) error {
	source := newSourceText(text)
	used := map[*yaml.Node]bool{}
	_ = walk(root, func(node *yaml.Node) error {
		used[node.Alias] = true
		return nil
	})
	return walk(root, func(node *yaml.Node) error {
		written := source.from(node)
		written = written[len(properties.FindString(written)):]
		switch {
		case strings.HasPrefix(written, "!"):
			return errorAt(node.Line, "YAML reads a leading ! as a tag, and drops it; quote the value if ! is part of a name, or use \"exclude\" to negate")
		case node.Kind != yaml.ScalarNode:
			return nil
		case node.Anchor != "" && !used[node]:
			return errorAt(node.Line, "YAML reads &%s as an anchor, and no alias uses it; remove it or, %s", node.Anchor, adviceQuote)
		case spansLines(node, written):
			return errorAt(node.Line, "YAML joins this line and the next into %.80q; check the indentation and quotes, or start a long text with |", node.Value)
		case escapedSpace.MatchString(written):
			return errorAt(node.Line, `YAML reads \_ in double quotes as a space; use single quotes, or / for the backslash`)
		}
		return nil
	})
}

// spansLines reports whether text runs on into the next line without a | or >
// to ask for it: two list items become one if the second is indented too far.
func spansLines(node *yaml.Node, written string) bool {
	if isPlain(node) {
		return !strings.HasPrefix(written, node.Value)
	}
	return !isBlock(node) && !quotedOnOneLine.MatchString(written)
}

// sourceText finds nodes in the text. Their columns count characters, not bytes.
type sourceText struct {
	text string
	// offsets holds the offset of each character, line by line.
	offsets [][]int
}

func newSourceText(text string) sourceText {
	var offsets [][]int
	var line []int
	for offset, char := range text {
		line = append(line, offset)
		if char == '\n' {
			offsets = append(offsets, line)
			line = nil
		}
	}
	return sourceText{text, append(offsets, line)}
}

// from returns the text from the start of a node to the end of the file.
func (s sourceText) from(node *yaml.Node) string {
	if node.Line > len(s.offsets) || node.Column > len(s.offsets[node.Line-1]) {
		return ""
	}
	return s.text[s.offsets[node.Line-1][node.Column-1]:]
}
