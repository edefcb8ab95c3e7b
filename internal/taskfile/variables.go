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

// This file reads "vars", and replaces ${name} in values.

// maxVariable bounds a value, in bytes. It must fit the environment of "exec".
const maxVariable = 64 << 10

// variableName is what every shell accepts in its environment.
var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// variable is a name under "vars", with its final value.
type variable struct {
	name, text string
	// empty names this variable if it is blank, or else a blank one that its text was made of.
	empty string
	// leadsOut names a variable that its text was made of, and that leads out of its place there.
	leadsOut string
}

// variableDefinition is the long form of a variable: {env: NAME, default: TEXT}.
type variableDefinition struct {
	env string
	// fallback is what the file itself gives, or nil.
	fallback *variable
}

// readVars defines the variables in order, so that each may use those above it.
func readVars(v value) {
	entries := v.entries()
	v.file.vars = map[string]variable{}
	v.file.checkSetNames(keysOf(entries)) // First, since a misspelt name is why its variable has no value.
	for _, entry := range entries {
		v.file.vars[entry.key.Value] = readVariable(entry)
	}
}

// checkSetNames refuses a value that is set for a variable which the file lacks.
func (f *fileState) checkSetNames(known []string) {
	for _, name := range slices.Sorted(maps.Keys(f.set)) {
		if !slices.Contains(known, name) {
			f.fail(fmt.Errorf("cannot set %q, since the file has no such variable; %s", name, adviseOnVariable(name, known)))
		}
	}
}

// readVariable takes the first that there is of: the value that is set, the environment's, the file's.
func readVariable(e entry) (defined variable) {
	name := e.key.Value
	body := value{node: e.node, name: "the variable " + e.name, line: e.key.Line, file: e.file}
	var definition variableDefinition
	switch {
	case isAbsent(e.node) && e.inBraces:
		body.failf("has no value; %s", adviceBraces)
	case !variableName.MatchString(name):
		body.failf("has a name that no shell accepts; use letters, digits and _, and start with a letter")
	case e.node.Kind == yaml.MappingNode:
		variableObject(&definition).read(body)
	case !isAbsent(e.node) && e.node.ShortTag() != "!!null":
		definition.fallback = new(readFallback(body))
	}

	given, isGiven := e.file.set[name]
	if !isGiven && definition.env != "" {
		given, isGiven = os.LookupEnv(definition.env)
	}
	switch {
	case isGiven:
		defined.text = given
	case definition.fallback != nil:
		defined = *definition.fallback
	case definition.env != "":
		body.failf("has no value; set %s in the environment, use --set %s=VALUE, or give it a default", definition.env, name)
	default:
		body.failf("has no value; give it one, or use --set %s=VALUE", name)
	}
	if len(defined.text) > maxVariable {
		body.failf("is longer than the limit of %d KiB; keep such text in a file", maxVariable>>10)
	}
	defined.name = name
	if strings.TrimSpace(defined.text) == "" {
		defined.empty = name
	}
	return defined
}

// readEnvName catches "env: $HOME", which would name no variable and so always give the default.
func readEnvName(v value) string {
	name := readWritten(v)
	if name == "" || strings.ContainsAny(name, "$%{}= \t") {
		v.failf("is %.80q; give the bare name of an environment variable, such as APP_VERSION", name)
	}
	return name
}

// readFallback reads the text that the file gives a variable. It notes what would
// make the text a bad path, so that putting one variable into another hides nothing.
func readFallback(v value) variable {
	v.expect(yaml.ScalarNode)
	filled := v.substitute(v.node.Value, plainText)
	defined := variable{text: filled.text}
	for _, use := range filled.uses {
		defined.empty = cmp.Or(defined.empty, use.empty)
		defined.leadsOut = cmp.Or(defined.leadsOut, use.leadingOut())
	}
	return defined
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
	near := Closest(name, known)
	if near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return `define it under "vars" first`
}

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

// substitute replaces each ${name} in the written text. In a file without "vars" it
// changes nothing, and notes a likely mistake.
func (v value) substitute(written string, kind textKind) (result substitution) {
	pattern := reference
	if kind.hasEscapes {
		pattern = referenceOrEscape
	}
	if v.file.vars == nil {
		v.noteLackOfVars(pattern.FindAllString(written, -1), kind)
		return substitution{text: written}
	}
	done := 0
	for _, at := range pattern.FindAllStringIndex(written, -1) {
		if v.file.err != nil {
			return substitution{}
		}
		result.text += written[done:at[0]]
		done = at[1]
		v.appendReference(&result, written[at[0]:at[1]], kind)
		v.file.work += len(result.text)
		if v.file.work > maxSubstitutionWork {
			v.failf("makes the file too large, with its variables written out; use fewer or shorter ones")
		}
	}
	result.text += written[done:]
	return result
}

// maxSubstitutionWork bounds the bytes that are copied to fill in one file's values.
const maxSubstitutionWork = 8 * maxText

// appendReference adds to the result what one reference or escape stands for.
func (v value) appendReference(result *substitution, written string, kind textKind) {
	name, isName := referredName(written)
	found, isKnown := v.file.vars[name]
	switch {
	case written == "$${":
		found.text = "${"
	case strings.HasPrefix(written, `\`), isName && !isKnown && kind.hasGroups:
		result.text += written
		return
	case !isName:
		v.failf("has a ${ that is never closed; add the }, or write $${ for a plain ${")
	case !isKnown:
		v.failf("uses the unknown variable %.60q (a plain ${ is written $${); %s", name, adviseOnVariable(name, v.file.variableNames()))
	}
	start := len(result.text)
	text, err := kind.append(result.text, found.text)
	if err != nil {
		v.failf("has %s %v", written, err)
		return
	}
	result.text = text
	if isKnown {
		result.uses = append(result.uses, variableUse{variable: found, start: start, end: len(text)})
	}
}

// referredName returns the name in ${name}, and whether the text has that form.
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
				Allow:  treesync.MistakePlaceholder,
				Reason: treesync.ErrLikelyMistake,
				Cause:  fmt.Sprintf(`%s on line %d is not replaced, since the task file has no "vars"`, written, v.line),
				Advice: fmt.Sprintf(`define it there, or add "vars: {}" and write $%s to keep it`, written),
			}
		}
	}
}

// leadingOut names the variable that makes this use lead to or above the directory
// before it, as ".." does in out/${name}. At the start of a path, any value is fine.
func (u variableUse) leadingOut() string {
	below := path.Clean("./" + strings.ReplaceAll(u.text, `\`, "/"))
	leadsBack := below == "." || below == ".." || strings.HasPrefix(below, "../")
	if u.start > 0 && u.empty != u.name && leadsBack {
		return u.name
	}
	return u.leadsOut
}

// checkInPath refuses a value that is empty, or leads out of its place.
func (u variableUse) checkInPath(v value) {
	if u.empty != "" {
		v.failf("uses the variable %q, which is empty, so it would mean another path; give the variable a value", u.empty)
	} else if name := u.leadingOut(); name != "" {
		v.failf("uses the variable %q, whose value %.80q leads out of its place in the path; give a name there", name, v.file.vars[name].text)
	}
}

// checkPath refuses the values that would aim a path at a wider directory than was written.
func (s substitution) checkPath(v value) {
	for _, use := range s.uses {
		use.checkInPath(v)
	}
	s.checkPrintable(v)
}

// checkSegments refuses a value that leaves a segment with no name in it, as an
// empty one does in ${dir}/** or *${suffix}. A pattern would then match far more.
func (s substitution) checkSegments(v value) {
	isNameless := func(segment string) bool { return strings.Trim(segment, "*?.{,} ") == "" }
	for _, use := range s.uses {
		start := strings.LastIndexAny(s.text[:use.start], `/\`) + 1
		after, _, _ := strings.Cut(strings.ReplaceAll(s.text[use.end:], `\`, "/"), "/")
		if slices.ContainsFunc(strings.Split(s.text[start:use.end]+after, "/"), isNameless) {
			use.checkInPath(v)
		}
	}
	s.checkPrintable(v)
}

// checkPrintable catches the line ending that stays on a value which was read from a file.
func (s substitution) checkPrintable(v value) {
	for _, use := range s.uses {
		if strings.ContainsFunc(use.text, isUnprintable) {
			v.failf("uses the variable %q, whose value %.80q holds a control character; remove it", use.name, use.text)
		}
	}
}
