package taskfile

import (
	"io/fs"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/internal/option"
)

// readWritten returns a value's text as written, so that 1.10 stays 1.10. It may be empty.
func readWritten(v value) (string, error) {
	if isAbsent(v.node) {
		return "", nil
	}
	return v.node.Value, v.expect(yaml.ScalarNode)
}

// readNonBlank is readWritten for a value that must say something.
func readNonBlank(v value) (string, error) {
	if err := v.expect(yaml.ScalarNode); err != nil {
		return "", err
	}
	if strings.TrimSpace(v.node.Value) == "" {
		return "", v.errorf("is blank; give it a value")
	}
	return v.node.Value, nil
}

// readSubstituted is readWritten with the variables put in.
func readSubstituted(v value, kind textKind) (substitution, error) {
	written, err := readWritten(v)
	if err != nil {
		return substitution{}, err
	}
	return v.substitute(written, kind)
}

// readString is readNonBlank with the variables put in.
func readString(v value) (string, error) {
	written, err := readNonBlank(v)
	if err != nil {
		return "", err
	}
	filled, err := v.substitute(written, plainText)
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(filled.text) == "" {
		return "", v.errorf("is blank, since the variable %q is; give the variable a value", filled.uses[0].name)
	}
	return filled.text, nil
}

// readName reads a path or a pattern, as written. Nearly any text is a valid one, so
// a slip would not fail later: it would match nothing, and so preserve nothing.
func readName(v value) (string, error) {
	text, err := readWritten(v)
	switch {
	case err != nil:
		return "", err
	case isBlock(v.node):
		return "", v.errorf("is a block of text after | or >; write it on one line, or several as a list")
	case strings.ContainsFunc(text, isUnprintable):
		return "", v.errorf("holds a control character: %.80q; a backslash in double quotes starts an escape, so write / instead", text)
	case !isPlain(v.node):
		return text, nil
	case strings.Contains(text, ", "):
		return "", v.errorf("is the one name %.80q; write a list in [ ], or quote it if the comma is part of the name", text)
	case strings.HasPrefix(text, "-"):
		return "", v.errorf("is the name %.80q; put a space after the - of a list item, or quote it if the - is part of the name", text)
	case strings.HasPrefix(text, "/* "), strings.HasPrefix(text, "// "):
		return "", v.errorf("is the name %.80q; start a comment with #", text)
	case strings.Trim(text, strayEnds) != text:
		return "", v.errorf("starts or ends with a stray character: %.80q; remove it, or put the name in straight quotes", text)
	}
	return text, nil
}

// strayEnds is what half-finished edits, and text pasted from a web page, leave
// around a name: commas, quotes that YAML does not take as such, odd spaces.
const strayEnds = ",'\"‘’“”\u00a0\u200b"

func readPathOrEmpty(v value) (string, error) {
	written, err := readName(v)
	if err != nil {
		return "", err
	}
	filled, err := v.substitute(written, plainText)
	if err != nil {
		return "", err
	}
	path := filled.text
	if path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
		return "", v.errorf("is %.80q, but ~ is not expanded; write the path in full, or relative to this file", path)
	}
	return path, filled.checkPath(v)
}

func readPath(v value) (string, error) {
	if _, err := readNonBlank(v); err != nil {
		return "", err
	}
	return readPathOrEmpty(v)
}

// readParsed reads a string, and adds the line to an error from parse.
func readParsed[T any](v value, parse func(string) (T, error)) (parsed T, err error) {
	text, err := readString(v)
	if err != nil {
		return parsed, err
	}
	parsed, err = parse(text)
	return parsed, v.badIf(err)
}

func readChoice[T option.Choice[T]](v value) (T, error) { return readParsed(v, option.Parse[T]) }

func readMode(v value) (fs.FileMode, error) { return readParsed(v, option.ParseMode) }

func readCount(v value) (int, error) {
	text, err := readString(v)
	if err != nil {
		return 0, err
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return 0, v.errorf("is %.80q; give a whole number, 0 or more", text)
	}
	return count, nil
}

func readBool(v value) (bool, error) {
	text, err := readString(v)
	if err != nil {
		return false, err
	}
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, v.errorf("is %.80q; give true or false", text)
}

// readNegated is for keys such as "delete", which the library spells NoDelete.
func readNegated(v value) (bool, error) {
	b, err := readBool(v)
	return !b, err
}

func pointerTo[T any](read reader[T]) reader[*T] {
	return func(v value) (*T, error) {
		result, err := read(v)
		return &result, err
	}
}
