package taskfile

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/pkg/treesync"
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

// This file replaces ${name} in values. quoting.go knows each kind of value's syntax.

var (
	// reference matches $${ and ${name}, or the start of one that is never closed.
	reference = regexp.MustCompile(`\$\$\{|\$\{[^{}]*\}?`)
	// referenceOrEscape also matches a backslash and what it escapes, which is passed over.
	referenceOrEscape = regexp.MustCompile(`\\(?s:.)|` + reference.String())
)

// substitution is a value with its variables put in.
type substitution struct {
	text string
	uses []variableUse
}

// variableUse is a variable, and the part of the text that it became.
type variableUse struct {
	variable
	start, end int
}

// substitute replaces each ${name} in the written text. In a file without "vars"
// it changes nothing, and notes a hint.
func (v value) substitute(written string, kind textKind) (substitution, error) {
	pattern := reference
	if kind.hasEscapes {
		pattern = referenceOrEscape
	}
	if v.file.vars == nil {
		v.noteLackOfVars(pattern.FindAllString(written, -1), kind)
		return substitution{text: written}, nil
	}

	var result substitution
	done := 0
	for _, at := range pattern.FindAllStringIndex(written, -1) {
		result.text += written[done:at[0]]
		done = at[1]
		if err := v.appendReference(&result, written[at[0]:at[1]], kind); err != nil {
			return substitution{}, err
		}
		v.file.work += len(result.text)
		if v.file.work > maxSubstitutionWork {
			return substitution{}, v.errorf("makes the file too large, with its variables written out; use fewer or shorter ones")
		}
	}
	result.text += written[done:]
	return result, nil
}

// maxSubstitutionWork bounds the bytes that are copied to fill in one file's values.
const maxSubstitutionWork = 8 * MaxText

func (v value) appendReference(result *substitution, written string, kind textKind) error {
	name, isName := referredName(written)
	found, isKnown := v.file.vars[name]
	switch {
	case written == "$${":
		found.text = "${"
	case strings.HasPrefix(written, `\`), isName && !isKnown && kind.hasGroups:
		result.text += written
		return nil
	case !isName:
		return v.errorf("has a ${ that is never closed; add the }, or write $${ for a plain ${")
	case !isKnown:
		return v.errorf("uses the unknown variable %.60q (a plain ${ is written $${); %s", name, adviseOnVariable(name, v.file.variableNames()))
	}
	start := len(result.text)
	text, err := kind.append(result.text, found.text)
	if err != nil {
		return v.errorf("has %s %v", written, err)
	}
	result.text = text
	if isKnown {
		result.uses = append(result.uses, variableUse{variable: found, start: start, end: len(text)})
	}
	return nil
}

func referredName(written string) (name string, isName bool) {
	inner, opens := strings.CutPrefix(written, "${")
	name, closes := strings.CutSuffix(inner, "}")
	return name, opens && closes
}

// noteLackOfVars notes a ${name} in a file that would have to have "vars" to replace it.
func (v value) noteLackOfVars(references []string, kind textKind) {
	for _, written := range references {
		name, isName := referredName(written)
		if isName && !kind.hasGroups && variableName.MatchString(name) && v.file.mistake == nil {
			v.file.mistake = &treesync.RefusalError{
				Reason: treesync.ErrLikelyMistake,
				Cause:  fmt.Sprintf(`%s on line %d is not replaced, since the task file has no "vars"`, written, v.line),
				Advice: fmt.Sprintf(`define it there, or add "vars: {}" and write $%s to keep it`, written),
			}
		}
	}
}

// climber names the variable that makes this use lead to or above the directory
// before it, as ".." does in out/${name}. At the start of a path, any value is fine.
func (u variableUse) climber() string {
	below := path.Clean("./" + strings.ReplaceAll(u.text, `\`, "/"))
	leadsBack := below == "." || below == ".." || strings.HasPrefix(below, "../")
	if u.start > 0 && u.empty != u.name && leadsBack {
		return u.name
	}
	return u.climbs
}

func (u variableUse) checkInPath(v value) error {
	climber := u.climber()
	switch {
	case u.empty != "":
		return v.errorf("uses the variable %q, which is empty, so it would mean another path; give the variable a value", u.empty)
	case climber != "":
		return v.errorf("uses the variable %q, whose value %.80q leads out of its place in the path; give a name there", climber, v.file.vars[climber].text)
	}
	return nil
}

// checkPath refuses the values that would aim a path at a wider directory than was written.
func (s substitution) checkPath(v value) error {
	for _, use := range s.uses {
		if err := use.checkInPath(v); err != nil {
			return err
		}
	}
	return s.checkPrintable(v)
}

// checkSegments refuses a value that leaves a segment with no name in it, as an
// empty one does in ${dir}/** or *${suffix}. A pattern would then match far more.
func (s substitution) checkSegments(v value) error {
	for _, use := range s.uses {
		start := strings.LastIndexAny(s.text[:use.start], `/\`) + 1
		after, _, _ := strings.Cut(strings.ReplaceAll(s.text[use.end:], `\`, "/"), "/")
		touched := strings.Split(s.text[start:use.end]+after, "/")
		if !slices.ContainsFunc(touched, isNameless) {
			continue
		}
		if err := use.checkInPath(v); err != nil {
			return err
		}
	}
	return s.checkPrintable(v)
}

func isNameless(segment string) bool { return strings.Trim(segment, "*?.{,} ") == "" }

// checkPrintable catches the line ending that stays on a value which was read from a file.
func (s substitution) checkPrintable(v value) error {
	for _, use := range s.uses {
		if strings.ContainsFunc(use.text, isUnprintable) {
			return v.errorf("uses the variable %q, whose value %.80q holds a control character; remove it", use.name, use.text)
		}
	}
	return nil
}
