package taskfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// parse turns text into a tree that is safe to walk: it is finite, repeats no
// key, and has lost nothing that was written.
func parse(text string) (*yaml.Node, error) {
	if err := checkCharacters(text); err != nil {
		return nil, err
	}
	parseTree := parseYAML
	if json.Valid([]byte(text)) {
		parseTree = parseJSON
	}
	root, err := parseTree(text)
	if err != nil {
		return nil, err
	}
	if err := checkExpansion(root); err != nil {
		return nil, err
	}
	return root, walk(root, checkKeys)
}

// checkCharacters does what the YAML library does without naming the line. It
// also refuses the line breaks that YAML knows and editors do not show.
func checkCharacters(text string) error {
	line := 1
	for i, char := range text {
		switch {
		case char == '\n':
			line++
		case char == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			return errorAt(line, "the byte 0x%02X is not UTF-8 (Latin-1, perhaps); save the file as UTF-8", text[i])
		case char != '\t' && isUnprintable(char):
			return errorAt(line, "the line holds the invisible character %U; remove it", char)
		}
	}
	return nil
}

func isUnprintable(char rune) bool {
	return unicode.IsControl(char) || unicode.In(char, unicode.Zl, unicode.Zp) || char == '\ufeff'
}

// versionHeader matches a "%YAML 1.2" line, and the comments above it.
var versionHeader = regexp.MustCompile(`\A((?:[ \t]*(?:#.*)?\n)*%YAML[ \t]+1\.)2\b`)

func parseYAML(text string) (*yaml.Node, error) {
	// The YAML library refuses any version but 1.1. They differ in how plain values
	// are typed, which does not matter where each is read as text.
	text = versionHeader.ReplaceAllString(text, "${1}1")
	documents, err := decodeDocuments(text)
	switch {
	case err != nil:
		return nil, explainSyntaxError(text, err)
	case len(documents) == 0:
		return nil, errorAt(1, `the file is empty; start it with "tasks:"`)
	case len(documents) > 1:
		return nil, errorAt(documents[1].Line, `a second YAML document starts here; remove the "---" and list all tasks under one "tasks:"`)
	}
	root := documents[0].Content[0]
	return root, checkSpelling(text, root)
}

// decodeDocuments returns the documents that are not empty.
func decodeDocuments(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		document := new(yaml.Node)
		err := decoder.Decode(document)
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, err
		case !isAbsent(document.Content[0]):
			documents = append(documents, document)
		}
	}
}

// checkKeys refuses a repeated key, which would hide the earlier value.
func checkKeys(node *yaml.Node) error {
	lines := map[string]int{}
	for key := range pairs(node) {
		name := resolve(key)
		if name.Kind != yaml.ScalarNode {
			return errorAt(key.Line, "a list or map stands where a key belongs; %s", adviceQuote)
		}
		if first, repeated := lines[name.Value]; repeated {
			return errorAt(key.Line, "%.60q is repeated (first on line %d); join the two, or remove one", name.Value, first)
		}
		lines[name.Value] = key.Line
	}
	return nil
}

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

// parseJSON builds the tree that YAML would, for text that is valid JSON. The
// YAML library rejects some of that: \/, surrogate pairs, a leading tab.
func parseJSON(text string) (*yaml.Node, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	reader := jsonReader{text: text, decoder: decoder, line: 1}
	return reader.node()
}

type jsonReader struct {
	text    string
	decoder *json.Decoder
	// line is the line at offset, which is the end of the last token.
	line, offset int
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	end := int(r.decoder.InputOffset())
	r.line += strings.Count(r.text[r.offset:end], "\n")
	r.offset = end
	return token, err
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		node.Content, err = r.children()
	case string:
		node.Style, node.Value = yaml.DoubleQuotedStyle, token
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}

// children reads up to and including the closing bracket.
func (r *jsonReader) children() ([]*yaml.Node, error) {
	var children []*yaml.Node
	for r.decoder.More() {
		child, err := r.node()
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	_, err := r.token()
	return children, err
}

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
