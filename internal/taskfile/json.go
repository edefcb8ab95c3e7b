package taskfile

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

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
