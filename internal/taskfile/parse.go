package taskfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"regexp"
	"sort"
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
	maxNodes = 100_000
	maxText  = 8 << 20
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

const (
	adviceQuote = "if it is a pattern or a path, quote it, as in '**/*.log'"
	// adviceBraces is for a key without a value in { }, which is how YAML reads both {a:1} and the 2 of {a: 1,2}.
	adviceBraces = "put a space after each colon, quote a value that holds a comma, and write '' for an empty one"
)

var (
	libraryPrefix  = regexp.MustCompile(`^yaml: (line \d+: )?`)
	quotedOrRemark = regexp.MustCompile(`'[^']*'|"(\\.|[^"\\])*"|(^|\s)#.*`)
	slashComment   = regexp.MustCompile(`(?m)^[ \t]*/[/*] `)
	// leadingSymbol finds a value that starts with one of YAML's own symbols.
	leadingSymbol = regexp.MustCompile("(?:^|[-:]\\s|[\\[,])\\s*([*!&@%`|>?])")
	// innerSymbol finds glob syntax that touches text, as in [id].js or [a?].
	innerSymbol = regexp.MustCompile(`[\]}][^\s,\]}]|[^\s,:\[{][\[{?]`)
)

// explainSyntaxError words an error of the YAML library for someone who was
// thinking of globs, not of YAML.
func explainSyntaxError(text string, err error) error {
	problem := libraryPrefix.ReplaceAllString(err.Error(), "")
	number, line := locateSyntaxError(text)
	bare := quotedOrRemark.ReplaceAllString(line, " ")
	symbol := leadingSymbol.FindStringSubmatch(bare)
	tabbed := strings.HasPrefix(strings.TrimLeft(line, " -"), "\t")
	line = strings.TrimSpace(line)
	says := func(words string) bool { return strings.Contains(problem, words) }

	switch {
	case says("tab character"), tabbed && says("cannot start any token"):
		return errorAt(number, "the line is indented with a tab, which YAML forbids; use spaces")
	case strings.Contains(text, ":\u00a0"):
		before, _, _ := strings.Cut(text, ":\u00a0")
		return errorAt(strings.Count(before, "\n")+1, "a no-break space (U+00A0) follows the colon; type an ordinary one")
	case strings.HasPrefix(line, "```"):
		return errorAt(number, "the line is a Markdown code fence; remove it")
	case slashComment.MatchString(text):
		before := text[:slashComment.FindStringIndex(text)[0]]
		return errorAt(strings.Count(before, "\n")+1, "JSON has no comments, and YAML's start with #; remove the line")
	case says("escape"), says("hexdecimal"):
		return errorAt(number, "a backslash in double quotes starts an escape; use single quotes, or double the backslash")
	case says("end of stream"):
		return errorAt(number, "a quote is never closed; close it")
	case says("unknown anchor"):
		return errorAt(number, "%#.80q holds an alias, but no anchor of that name comes before it; %s", line, adviceQuote)
	case strings.Contains(bare, "${"):
		return errorAt(number, "YAML cannot read %#.80q, as the braces of ${ } are syntax to it inside [ ] or { }; quote the value", line)
	case symbol != nil:
		return errorAt(number, "YAML cannot read %#.80q, as a leading %s is syntax to it; %s", line, symbol[1], adviceQuote)
	case innerSymbol.MatchString(bare):
		return errorAt(number, "YAML cannot read %#.80q, as brackets, braces and ? are syntax to it; %s", line, adviceQuote)
	}
	return errorAt(number, "YAML cannot read %#.80q (%s); check the indentation, quotes, colons and commas here and just above", line, problem)
}

// locateSyntaxError finds the first line at which the text fails as the whole
// does. The library names the start of the enclosing block, or no line at all.
func locateSyntaxError(text string) (number int, line string) {
	lines := strings.SplitAfter(text, "\n")
	failure := func(count int) string {
		// The library words an error differently if its block starts on line 1.
		if _, err := decodeDocuments("\n" + strings.Join(lines[:count], "")); err != nil {
			return err.Error()
		}
		return ""
	}
	whole := failure(len(lines))
	index := sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })
	return index + 1, lines[index]
}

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
	offsets := characterOffsets(text)
	used := map[*yaml.Node]bool{}
	_ = walk(root, func(node *yaml.Node) error {
		used[node.Alias] = true
		return nil
	})
	return walk(root, func(node *yaml.Node) error {
		var written string // From the start of the node to the end of the file.
		if node.Line <= len(offsets) && node.Column <= len(offsets[node.Line-1]) {
			written = text[offsets[node.Line-1][node.Column-1]:]
		}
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

// characterOffsets returns where each character starts, line by line. The columns of
// nodes count characters, not bytes.
func characterOffsets(text string) [][]int {
	offsets := [][]int{nil}
	for offset, char := range text {
		offsets[len(offsets)-1] = append(offsets[len(offsets)-1], offset)
		if char == '\n' {
			offsets = append(offsets, nil)
		}
	}
	return offsets
}
