package taskfile

import (
	"encoding/json"
	"errors"
	"io"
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
