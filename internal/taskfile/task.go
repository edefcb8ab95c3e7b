package taskfile

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/transform"
	"github.com/treesync/treesync/pkg/treesync"
)

func readTopLevel(v value) ([]treesync.Task, error) {
	var tasks []treesync.Task
	if err := topLevelObject(v.file, &tasks).read(v); err != nil {
		return nil, err
	}
	if v.file.vars == nil {
		return tasks, checkSetNames(v.file.set, nil)
	}
	return tasks, nil
}

func readTaskMap(v value) ([]treesync.Task, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, v.errorf(`is empty; add a task with "from" and "into"`)
	}
	for _, entry := range entries {
		v.file.taskNames = append(v.file.taskNames, entry.key.Value)
	}
	tasks := make([]treesync.Task, len(entries))
	for i, entry := range entries {
		tasks[i], err = readTask(entry)
		if err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

func readTask(e entry) (treesync.Task, error) {
	task := treesync.Task{Name: e.key.Value}
	body := value{node: e.node, name: "task " + e.name, line: e.key.Line, file: e.file}
	switch {
	case strings.TrimSpace(task.Name) == "", strings.ContainsFunc(task.Name, isUnprintable):
		return treesync.Task{}, body.errorf("has a name that cannot be typed; give it another")
	case isTaskKey(task.Name) && body.node.Kind != yaml.MappingNode:
		return treesync.Task{}, errorAt(body.line, "%s stands where the name of a task belongs; indent it below one", e.name)
	}
	var shared treesync.Source
	keys := taskObject(&task, &shared)
	if entries, _ := body.entries(); len(entries) == 1 && entries[0].key.Value == "dependsOn" {
		keys.fields = slices.DeleteFunc(keys.fields, func(f field) bool { return f.required })
	}
	if err := keys.read(body); err != nil {
		return treesync.Task{}, err
	}
	task.Mistake, e.file.mistake = e.file.mistake, nil
	if task.Spec.From == nil && len(task.DependsOn) > 0 {
		return task, nil
	}
	applyShared(&task.Spec, shared)
	task.Spec.ExecEnv = e.file.environment()
	if task.Spec.Restart && task.Spec.Exec.Line == "" {
		return treesync.Task{}, body.errorf(`has "restart", but no command to restart; add "exec"`)
	}
	checked := task.Spec
	checked.Terms = treesync.TermsKeys
	if err := checked.Validate(); err != nil {
		return treesync.Task{}, errorAt(body.line, "%v", err)
	}
	return task, nil
}

func readDependency(v value) (string, error) {
	name, err := readString(v)
	if err != nil {
		return "", err
	}
	if !slices.Contains(v.file.taskNames, name) {
		return "", errorAt(v.line, "%v", unknownTask(name, v.file.taskNames))
	}
	return name, nil
}

func readSources(v value) ([]treesync.Source, error) {
	sources, err := listOf(readSource)(v)
	if err == nil && len(sources) == 0 {
		return nil, v.errorf("is empty; name at least one source")
	}
	return sources, err
}

func readSource(v value) (from treesync.Source, err error) {
	if v.node.Kind == yaml.MappingNode {
		err = sourceObject(&from).read(v)
	} else {
		from.Path, err = readPath(v)
	}
	return from, err
}

func readSourceInto(v value) (string, error) {
	into, err := readPathOrEmpty(v)
	if err != nil {
		return "", err
	}
	_, err = source.CleanPath(strings.ReplaceAll(into, `\`, "/"))
	return into, v.badIf(err)
}

func readSourceName(v value) (string, error) {
	name, err := readPath(v)
	if err != nil {
		return "", err
	}
	return name, v.badIf(source.CheckName(name))
}

func readPreserve(v value) (filter treesync.Filter, err error) {
	if v.node.Kind == yaml.MappingNode {
		err = preserveObject(&filter).read(v)
	} else {
		filter.Include, err = listOf(readPattern)(v)
	}
	return filter, err
}

func readMatching(v value) (rule treesync.Matching, err error) {
	err = matchingObject(&rule).read(v)
	return rule, err
}

// readFiles never returns nil, which would select everything.
func readFiles(v value) ([]string, error) {
	files, err := listOf(func(item value) (string, error) {
		file, err := readPath(item)
		if slices.Contains(pathtree.Split(path.Clean(filepath.ToSlash(file))), "..") {
			return "", item.errorf("is %.80q, which is not inside its source; list paths relative to the source", file)
		}
		return file, err
	})(v)
	return append([]string{}, files...), err
}

func readChmod(v value) (string, error) {
	mode, err := readString(v)
	if err != nil {
		return "", err
	}
	if _, err := option.ParseModeChanges(mode); err != nil {
		return "", v.badIf(fmt.Errorf("%w; for a number, use filePermissions and dirPermissions", err))
	}
	return mode, nil
}

// readCommand pastes no value into the command, where the shell would run it as
// code. The shell finds the variables in its environment.
func readCommand(v value) (string, error) {
	line, err := readNonBlank(v)
	if v.file.vars != nil {
		line = strings.ReplaceAll(line, "$${", "${")
	}
	return line, err
}

// safeguards are the keys that keep files. Indented too far below "expand" or
// "tokens", one would become a name to replace, and its files would be deleted.
var safeguards = []string{"preserve", "keepExcluded", "delete", "maxDelete", "backupDir", "defaultExcludes"}

// readReplacements reads "expand" or "tokens".
func readReplacements(v value) (map[string]string, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	replacements := make(map[string]string, len(entries))
	for _, entry := range entries {
		switch {
		case isPlain(entry.key) && slices.Contains(safeguards, entry.key.Value):
			return nil, errorAt(entry.key.Line, "%s stands inside %s; indent it less if it is the task's key, or quote it if it is a name to replace", entry.name, v.name)
		case isAbsent(entry.node) && entry.inBraces:
			return nil, entry.errorf("has no value; %s", adviceBraces)
		}
		filled, err := readSubstituted(entry.value, plainText)
		if err != nil {
			return nil, err
		}
		replacements[entry.key.Value] = filled.text
	}
	return replacements, nil
}

func readPattern(v value) (string, error) {
	if err := v.expect(yaml.ScalarNode); err != nil {
		return "", err
	}
	written, err := readName(v)
	if err != nil {
		return "", err
	}
	filled, err := v.substitute(written, patternText)
	if err != nil {
		return "", err
	}
	if err := filled.checkSegments(v); err != nil {
		return "", err
	}
	if _, err := v.file.patterns.Parse(filled.text, glob.Dialect{}); errors.Is(err, glob.ErrTooMany) {
		return "", errorAt(v.line, "%v; use fewer, or wildcards in place of braces", err)
	} else if err != nil {
		return "", v.errorf("is the bad pattern %.80q: %v; correct or remove it", filled.text, err)
	}
	return filled.text, nil
}

// readSourceInclude minds that an include that ends in a wildcard leaves out a directory's
// contents. The brackets that quote a variable's value, as in [[]id], must not count as one.
func readSourceInclude(v value) (string, error) {
	pattern, err := readPattern(v)
	if endsInWildcard(pattern) && !endsInWildcard(v.node.Value) {
		pattern += "/"
	}
	return pattern, err
}

func endsInWildcard(pattern string) bool {
	last := path.Base(strings.ReplaceAll(pattern, `\`, "/"))
	return strings.ContainsAny(last, "*?[")
}

// rewriteRule is the {match, to} of "rename" and "replace".
type rewriteRule struct{ Match, To string }

func readRename(v value) (treesync.Rename, error) {
	rule, err := readRewriteRule(v, `in "rename"`, readRenameTo, transform.ParseRename)
	return treesync.Rename(rule), err
}

func readReplace(v value) (treesync.Replace, error) {
	rule, err := readRewriteRule(v, `in "replace"`, readReplaceTo, transform.ParseReplace)
	return treesync.Replace(rule), err
}

func readRewriteRule[T any](v value, place string, readTo reader[string], parse func(match, to string) (T, error)) (rule rewriteRule, err error) {
	if err := rewriteObject(&rule, place, readTo).read(v); err != nil {
		return rule, err
	}
	if err := checkGroups(v, rule); err != nil {
		return rule, err
	}
	if _, err := parse(rule.Match, rule.To); err != nil {
		return rule, errorAt(v.line, "bad replacement of %#q by %#q %s: %v; correct the rule, whose match is a regular expression", rule.Match, rule.To, place, err)
	}
	return rule, nil
}

// readRegexp admits a blank, unlike readString: a space is worth renaming.
func readRegexp(v value) (string, error) {
	if v.node.Value == "" {
		return readString(v)
	}
	filled, err := readSubstituted(v, regexpText)
	if err != nil {
		return "", err
	}
	if filled.uses != nil && filled.text == emptyGroup {
		return "", v.errorf("is the variable %q, which is empty, so it would match everywhere; give the variable a value", filled.uses[0].name)
	}
	return filled.text, nil
}

// emptyGroup is what an empty value becomes in a regular expression.
const emptyGroup = "(?:)"

func readReplaceTo(v value) (string, error) {
	filled, err := readSubstituted(v, replacementText)
	return filled.text, err
}

func readRenameTo(v value) (string, error) {
	filled, err := readSubstituted(v, replacementText)
	if err != nil {
		return "", err
	}
	if strings.Contains(v.node.Value, "/") {
		return filled.text, filled.checkSegments(v)
	}
	return filled.text, filled.checkPrintable(v)
}

// checkGroups refuses a ${name} that could be both a group and a variable, or is neither.
func checkGroups(v value, rule rewriteRule) error {
	match, err := regexp.Compile(rule.Match)
	if err != nil {
		return nil //nolint:nilerr // The rule's parser words this refusal.
	}
	for _, group := range match.SubexpNames() {
		if _, isVariable := v.file.vars[group]; isVariable {
			return v.errorf("has a group named %q, as a variable is; rename one of them", group)
		}
	}
	for _, written := range referenceOrEscape.FindAllString(rule.To, -1) {
		name, isName := referredName(written)
		if isName && variableName.MatchString(name) && match.SubexpIndex(name) < 0 {
			return v.errorf(`uses %s, but there is no group %q and no such variable (a plain $ is \$); %s`,
				written, name, adviseOnVariable(name, v.file.variableNames()))
		}
	}
	return nil
}
