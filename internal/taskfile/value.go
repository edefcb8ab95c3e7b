package taskfile

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/pkg/treesync"
)

// value is a node to be read, with what an error needs to point at it.
type value struct {
	// node is never an alias.
	node *yaml.Node
	// name is what messages call the value, such as `an item of "include"`.
	name string
	line int
	file *fileState
}

// fileState is what the reader of one value needs to know of the whole file.
type fileState struct {
	taskNames []string
	// patterns limits those of all tasks together.
	patterns glob.Budget
	// set holds the values that outrank the file's own.
	set map[string]string
	// vars is nil in a file without "vars".
	vars map[string]variable
	// mistake is the first likely one in the task that is being read.
	mistake *treesync.RefusalError
	// work counts the bytes that substitution has copied.
	work int
	// err is the first thing that is wrong with the file. What the readers return after it is not used.
	err error
}

// fail notes an error, unless there is an earlier one.
func (f *fileState) fail(err error) { f.err = cmp.Or(f.err, err) }

// reader turns a value into a T, or notes what is wrong with it.
type reader[T any] func(value) T

// child returns the value of another node of the same file.
func (v value) child(name string, node *yaml.Node) value {
	return value{node: resolve(node), name: name, line: node.Line, file: v.file}
}

// failf notes an error whose sentence starts with the value's name.
func (v value) failf(format string, args ...any) {
	v.file.fail(errorAt(v.line, "%s %s", v.name, fmt.Sprintf(format, args...)))
}

// check gives a parser's error, if there is one, the value's name and line.
func (v value) check(err error) {
	if err != nil {
		v.file.fail(errorAt(v.line, "bad value for %s: %v", v.name, err))
	}
}

// expect refuses a value of another kind, and a missing one.
func (v value) expect(kind yaml.Kind) {
	switch {
	case isAbsent(v.node):
		v.failf("has no value; give one (check the indentation below, and quote a leading #), or remove the line")
	case v.node.ShortTag() == "!!null":
		v.failf("is %s, which to YAML means no value; give one, or quote it if it is meant as text", v.node.Value)
	case v.node.Kind == kind:
	case kind == yaml.MappingNode:
		v.failf(`is %s, not a map; write "key: value" lines below it, with a space after each colon`, kindNames[v.node.Kind])
	default:
		v.failf("is %s, not a single value; check the indentation or, %s", kindNames[v.node.Kind], adviceQuote)
	}
}

var kindNames = map[yaml.Kind]string{
	yaml.ScalarNode:   "a single value",
	yaml.SequenceNode: "a list",
	yaml.MappingNode:  "a map",
}

// items returns the items of a list, or the value itself as a list of one. An
// alias of a list is spliced in, since YAML has no merge for lists.
func (v value) items() []value {
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	return v.appendItems(nil, v.node, "an item of "+v.name)
}

func (v value) appendItems(items []value, list *yaml.Node, name string) []value {
	for _, item := range list.Content {
		if item.Kind == yaml.AliasNode && item.Alias.Kind == yaml.SequenceNode {
			items = v.appendItems(items, item.Alias, name)
		} else {
			items = append(items, v.child(name, item))
		}
	}
	return items
}

// listOf reads a list, or a single value as a list of one.
func listOf[T any](read reader[T]) reader[[]T] {
	return func(v value) (list []T) {
		for _, item := range v.items() {
			if v.file.err == nil {
				list = append(list, read(item))
			}
		}
		return list
	}
}

func pointerTo[T any](read reader[T]) reader[*T] {
	return func(v value) *T { return new(read(v)) }
}

// entry is a key of a map, and its value.
type entry struct {
	key *yaml.Node
	value
	// inBraces says that the map is written in { }, which YAML splits at commas.
	inBraces bool
}

// entries returns the entries of a map in order, with its << merges applied.
func (v value) entries() []entry { return appendEntries(nil, v, map[string]bool{}) }

func keysOf(entries []entry) (keys []string) {
	for _, e := range entries {
		keys = append(keys, e.key.Value)
	}
	return keys
}

// appendEntries follows YAML: a map's own keys beat those it merges, and an
// earlier merge beats a later one. taken holds the keys that have a value already.
func appendEntries(entries []entry, v value, taken map[string]bool) []entry {
	v.expect(yaml.MappingNode)
	// won marks the keys that get their value from this map.
	won := map[*yaml.Node]bool{}
	for key := range pairs(v.node) {
		name := resolve(key).Value
		won[key] = !taken[name]
		taken[name] = true
	}
	for key, node := range pairs(v.node) {
		child := v.child(fmt.Sprintf("%.60q", resolve(key).Value), node)
		if key.Tag == "!!merge" {
			for _, merged := range child.items() {
				entries = appendEntries(entries, merged, taken)
			}
		} else if won[key] {
			entries = append(entries, entry{key: resolve(key), value: child, inBraces: v.node.Style&yaml.FlowStyle != 0})
		}
	}
	return entries
}

// field ties a key to the place where its value goes.
type field struct {
	key      string
	read     func(value)
	required bool
}

// optional returns a field that stores what read makes of its value in target.
func optional[T any](key string, target *T, read reader[T]) field {
	return field{key: key, read: func(v value) { *target = read(v) }}
}

// required is optional for a key that must be there.
func required[T any](key string, target *T, read reader[T]) field {
	f := optional(key, target, read)
	f.required = true
	return f
}

// object is a map with a fixed set of keys.
type object struct {
	// place completes "unknown key ... ".
	place  string
	fields []field
	// ignores, unless nil, picks further keys that are allowed and not read.
	ignores func(key string) bool
}

// read reads each entry of a map into its field, and refuses unknown and missing keys.
func (o object) read(v value) {
	keys := o.keys()
	given := map[string]bool{}
	for _, entry := range v.entries() {
		key := entry.key.Value
		given[key] = true
		index := slices.Index(keys, key)
		switch {
		case v.file.err != nil, o.ignores != nil && o.ignores(key):
		case index < 0:
			v.file.fail(errorAt(entry.key.Line, "unknown key %.60q %s; %s", key, o.place, adviseOnKey(entry, keys)))
		default:
			o.fields[index].read(entry.value)
		}
	}
	for _, field := range o.fields {
		if field.required && !given[field.key] {
			v.failf("has no %q; add it", field.key)
		}
	}
}

func (o object) keys() []string {
	keys := make([]string, len(o.fields))
	for i, field := range o.fields {
		keys[i] = field.key
	}
	return keys
}

// readWritten returns a value's text as written, so that 1.10 stays 1.10. It may be empty.
func readWritten(v value) string {
	if !isAbsent(v.node) {
		v.expect(yaml.ScalarNode)
	}
	return v.node.Value
}

// readNonBlank is readWritten for a value that must say something.
func readNonBlank(v value) string {
	v.expect(yaml.ScalarNode)
	if strings.TrimSpace(v.node.Value) == "" {
		v.failf("is blank; give it a value")
	}
	return v.node.Value
}

// readString is readNonBlank with the variables put in.
func readString(v value) string {
	filled := v.substitute(readNonBlank(v), plainText)
	if filled.uses != nil && strings.TrimSpace(filled.text) == "" {
		v.failf("is blank, since the variable %q is; give the variable a value", filled.uses[0].name)
	}
	return filled.text
}

// readName reads a path or a pattern, as written. Nearly any text is a valid one, so
// a slip would not fail later: it would match nothing, and so preserve nothing.
func readName(v value) string {
	text := readWritten(v)
	switch {
	case isBlock(v.node):
		v.failf("is a block of text after | or >; write it on one line, or several as a list")
	case strings.ContainsFunc(text, isUnprintable):
		v.failf("holds a control character: %.80q; a backslash in double quotes starts an escape, so write / instead", text)
	case !isPlain(v.node):
	case strings.Contains(text, ", "):
		v.failf("is the one name %.80q; write a list in [ ], or quote it if the comma is part of the name", text)
	case strings.HasPrefix(text, "-"):
		v.failf("is the name %.80q; put a space after the - of a list item, or quote it if the - is part of the name", text)
	case strings.HasPrefix(text, "/* "), strings.HasPrefix(text, "// "):
		v.failf("is the name %.80q; start a comment with #", text)
	case strings.Trim(text, strayEnds) != text:
		v.failf("starts or ends with a stray character: %.80q; remove it, or put the name in straight quotes", text)
	}
	return text
}

// strayEnds is what half-finished edits, and text pasted from a web page, leave
// around a name: commas, quotes that YAML does not take as such, odd spaces.
const strayEnds = ",'\"‘’“”\u00a0\u200b"

// readPathOrEmpty reads a path, with the variables put in.
func readPathOrEmpty(v value) string {
	filled := v.substitute(readName(v), plainText)
	path := filled.text
	if path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
		v.failf("is %.80q, but ~ is not expanded; write the path in full, or relative to this file", path)
	}
	filled.checkPath(v)
	return path
}

func readPath(v value) string {
	readNonBlank(v)
	return readPathOrEmpty(v)
}

// oneOf reads one of the words that an option takes.
func oneOf[T ~string](name option.Name) reader[T] {
	return func(v value) T {
		text := readString(v)
		v.check(name.Check(text))
		return T(text)
	}
}

func readMode(v value) fs.FileMode {
	mode, err := option.ParseMode(readString(v))
	v.check(err)
	return mode
}

func readCount(v value) int {
	text := readString(v)
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		v.failf("is %.80q; give a whole number, 0 or more", text)
	}
	return count
}

var (
	trueWords  = []string{"true", "yes", "on"}
	falseWords = []string{"false", "no", "off"}
)

func readBool(v value) bool {
	text := readString(v)
	isTrue := slices.Contains(trueWords, strings.ToLower(text))
	if !isTrue && !slices.Contains(falseWords, strings.ToLower(text)) {
		v.failf("is %.80q; give true or false", text)
	}
	return isTrue
}

// readNegated is for keys such as "delete", which the library spells NoDelete.
func readNegated(v value) bool { return !readBool(v) }
