package taskfile

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads "vars". substitute.go puts the values in their places.

// maxVariable bounds a value, in bytes. It must fit the environment of "exec".
const maxVariable = 64 << 10

// variableName is what every shell accepts in its environment.
var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// variable is a name under "vars", with its final value.
type variable struct {
	name, text string
	// empty names this variable if it is blank, or else a blank one that its text was made of.
	empty string
	// climbs names a variable in its text that would be refused there in a path.
	climbs string
}

// variableDefinition is the long form of a variable: {env: NAME, default: TEXT}.
type variableDefinition struct {
	env string
	// fallback is the text that the file gives, or nil.
	fallback *value
}

// readVars defines the variables in order, so that each may use those above it.
func readVars(v value) (map[string]variable, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	v.file.vars = map[string]variable{}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.key.Value)
	}
	// First, since a misspelt name is why its variable has no value.
	if err := checkSetNames(v.file.set, names); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		defined, err := readVariable(entry)
		if err != nil {
			return nil, err
		}
		v.file.vars[defined.name] = defined
	}
	return v.file.vars, nil
}

func checkSetNames(set map[string]string, known []string) error {
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("cannot set %q, since the file has no such variable; %s", name, adviseOnVariable(name, known))
		}
	}
	return nil
}

func readVariable(e entry) (variable, error) {
	name := e.key.Value
	body := value{node: e.node, name: "the variable " + e.name, line: e.key.Line, file: e.file}
	switch {
	case isAbsent(e.node) && e.inBraces:
		return variable{}, body.errorf("has no value; %s", adviceBraces)
	case !variableName.MatchString(name):
		return variable{}, body.errorf("has a name that no shell accepts; use letters, digits and _, and start with a letter")
	}
	definition, err := readDefinition(body)
	if err != nil {
		return variable{}, err
	}
	var defined variable
	if definition.fallback != nil {
		defined, err = readFallback(*definition.fallback)
		if err != nil {
			return variable{}, err
		}
	}

	given, isGiven := e.file.set[name]
	if !isGiven && definition.env != "" {
		given, isGiven = os.LookupEnv(definition.env)
	}
	switch {
	case isGiven:
		defined = variable{text: given}
	case definition.fallback == nil && definition.env != "":
		return variable{}, body.errorf("has no value; set %s in the environment, use --set %s=VALUE, or give it a default", definition.env, name)
	case definition.fallback == nil:
		return variable{}, body.errorf("has no value; give it one, or use --set %s=VALUE", name)
	}
	if len(defined.text) > maxVariable {
		return variable{}, body.errorf("is longer than the limit of %d KiB; keep such text in a file", maxVariable>>10)
	}
	defined.name = name
	if strings.TrimSpace(defined.text) == "" {
		defined.empty = name
	}
	return defined, nil
}

func readDefinition(v value) (definition variableDefinition, err error) {
	switch {
	case v.node.Kind == yaml.MappingNode:
		err = variableObject(&definition).read(v)
	case !isAbsent(v.node) && v.node.ShortTag() != "!!null":
		definition.fallback = &v
	}
	return definition, err
}

// readEnvName catches "env: $HOME", which would name no variable and so always give the default.
func readEnvName(v value) (string, error) {
	name, err := readWritten(v)
	if err != nil {
		return "", err
	}
	if name == "" || strings.ContainsAny(name, "$%{}= \t") {
		return "", v.errorf("is %.80q; give the bare name of an environment variable, such as APP_VERSION", name)
	}
	return name, nil
}

func keepValue(v value) (*value, error) { return &v, v.expect(yaml.ScalarNode) }

// readFallback reads the text that the file gives a variable. It notes what would
// make the text a bad path, so that a detour through a second variable hides nothing.
func readFallback(v value) (variable, error) {
	written, err := readWritten(v)
	if err != nil {
		return variable{}, err
	}
	filled, err := v.substitute(written, plainText)
	if err != nil {
		return variable{}, err
	}
	defined := variable{text: filled.text}
	for _, use := range filled.uses {
		defined.empty = cmp.Or(defined.empty, use.empty)
		defined.climbs = cmp.Or(defined.climbs, use.climber())
	}
	return defined, nil
}

func (f *fileState) variableNames() []string { return slices.Sorted(maps.Keys(f.vars)) }

// environment returns the variables as "exec" gets them.
func (f *fileState) environment() []string {
	var entries []string
	for _, name := range f.variableNames() {
		entries = append(entries, name+"="+f.vars[name].text)
	}
	return entries
}

func adviseOnVariable(name string, known []string) string {
	near := closest(name, known)
	if near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return `define it under "vars" first`
}
