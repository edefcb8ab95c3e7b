package taskfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"regexp"
	"strconv"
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
	if json.Valid([]byte(text)) {
		text = respellJSON(text)
	}
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	size := expansion{open: map[*yaml.Node]bool{}}
	if err := size.add(root, nil); err != nil {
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

// parseYAML returns the root of the one document in a text.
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
	// maxNodes counts keys, values, lists and maps.
	maxNodes = 100_000
	// maxText counts the bytes of keys and values.
	maxText = 8 << 20
)

// expansion refuses a tree that its aliases make endless or huge, so that the code
// that reads it can follow aliases freely.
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
	if e.nodes > maxNodes || e.text > maxText {
		return errorAt(cmp.Or(via, node).Line,
			"with its aliases written out, the file passes the limit of %d values or %d MiB of text; use fewer aliases, or split the file",
			maxNodes, maxText>>20)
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

// jsonString matches a string and, if it is a key, its colon.
var jsonString = regexp.MustCompile(`("(?:\\.|[^"\\])*")(\s*:)?`)

// respellJSON keeps the lines and the meaning of valid JSON, but leaves out what the YAML
// library rejects: \/, surrogate pairs, a leading tab, a key that is far from its colon.
func respellJSON(text string) string {
	return jsonString.ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(written string) string {
		parts := jsonString.FindStringSubmatch(written)
		var decoded string
		_ = json.Unmarshal([]byte(parts[1]), &decoded) // The whole is valid.
		if parts[2] != "" {
			return "? " + strconv.Quote(decoded) + parts[2] + " "
		}
		return strconv.Quote(decoded)
	})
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
