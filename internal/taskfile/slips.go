package taskfile

import (
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file explains the slips that YAML rejects, and refuses those that it would read as
// something else.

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
