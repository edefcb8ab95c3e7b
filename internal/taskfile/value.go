package taskfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/internal/glob"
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
}

// reader turns a value into a T, or says what is wrong with it.
type reader[T any] func(value) (T, error)

func rootValue(root *yaml.Node, set map[string]string) value {
	return value{file: &fileState{set: set}}.child("the file", root)
}

// child returns the value of another node of the same file.
func (v value) child(name string, node *yaml.Node) value {
	return value{node: resolve(node), name: name, line: node.Line, file: v.file}
}

// errorf makes an error whose sentence starts with the value's name.
func (v value) errorf(format string, args ...any) error {
	return errorAt(v.line, "%s %s", v.name, fmt.Sprintf(format, args...))
}

// badIf gives a parser's error, if there is one, the value's name and line.
func (v value) badIf(err error) error {
	if err == nil {
		return nil
	}
	return errorAt(v.line, "bad value for %s: %v", v.name, err)
}

// expect refuses a value of another kind, and a missing one.
func (v value) expect(kind yaml.Kind) error {
	switch {
	case isAbsent(v.node):
		return v.errorf("has no value; give one (check the indentation below, and quote a leading #), or remove the line")
	case v.node.ShortTag() == "!!null":
		return v.errorf("is %s, which to YAML means no value; give one, or quote it if it is meant as text", v.node.Value)
	case v.node.Kind == kind:
		return nil
	case kind == yaml.MappingNode:
		return v.errorf(`is %s, not a map; write "key: value" lines below it, with a space after each colon`, kindNames[v.node.Kind])
	}
	return v.errorf("is %s, not a single value; check the indentation or, %s", kindNames[v.node.Kind], adviceQuote)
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

func listOf[T any](read reader[T]) reader[[]T] {
	return func(v value) ([]T, error) {
		var list []T
		for _, item := range v.items() {
			element, err := read(item)
			if err != nil {
				return nil, err
			}
			list = append(list, element)
		}
		return list, nil
	}
}

// entry is a key of a map, and its value.
type entry struct {
	key *yaml.Node
	value
	// inBraces says that the map is written in { }, which YAML splits at commas.
	inBraces bool
}

// entries returns the entries of a map in order, with its << merges applied.
func (v value) entries() ([]entry, error) {
	return appendEntries(nil, v, map[string]bool{})
}

// appendEntries follows YAML: a map's own keys beat those it merges, and an
// earlier merge beats a later one. taken holds the keys that have a value already.
func appendEntries(entries []entry, v value, taken map[string]bool) ([]entry, error) {
	if err := v.expect(yaml.MappingNode); err != nil {
		return nil, err
	}
	won := map[*yaml.Node]bool{}
	for key := range pairs(v.node) {
		name := resolve(key).Value
		if !taken[name] {
			taken[name] = true
			won[key] = true
		}
	}
	for key, node := range pairs(v.node) {
		child := v.child(fmt.Sprintf("%.60q", resolve(key).Value), node)
		if key.Tag != "!!merge" {
			if won[key] {
				entries = append(entries, entry{key: resolve(key), value: child, inBraces: v.node.Style&yaml.FlowStyle != 0})
			}
			continue
		}
		for _, merged := range child.items() {
			var err error
			entries, err = appendEntries(entries, merged, taken)
			if err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

// field ties a key to the place where its value goes.
type field struct {
	key      string
	read     func(value) error
	required bool
}

func optional[T any](key string, target *T, read reader[T]) field {
	return field{key: key, read: func(v value) (err error) {
		*target, err = read(v)
		return err
	}}
}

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
	// first is a key that is read before the others, wherever it stands.
	first string
	// ignores, unless nil, picks further keys that are allowed and not read.
	ignores func(key string) bool
}

func (o object) read(v value) error {
	entries, err := v.entries()
	if err != nil {
		return err
	}
	keys := o.keys()
	if o.first != "" {
		entries = moveToFront(entries, o.first)
	}
	given := map[string]bool{}
	for _, entry := range entries {
		key := entry.key.Value
		if o.ignores != nil && o.ignores(key) {
			continue
		}
		index := slices.Index(keys, key)
		if index < 0 {
			return errorAt(entry.key.Line, "unknown key %.60q %s; %s", key, o.place, adviseOnKey(entry, keys))
		}
		if err := o.fields[index].read(entry.value); err != nil {
			return err
		}
		given[key] = true
	}
	for _, field := range o.fields {
		if field.required && !given[field.key] {
			return v.errorf("has no %q; add it", field.key)
		}
	}
	return nil
}

func (o object) keys() []string {
	keys := make([]string, len(o.fields))
	for i, field := range o.fields {
		keys[i] = field.key
	}
	return keys
}

func moveToFront(entries []entry, key string) []entry {
	at := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == key })
	if at < 0 {
		return entries
	}
	return slices.Concat(entries[at:at+1], entries[:at], entries[at+1:])
}
