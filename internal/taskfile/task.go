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

// The keys of a task file. A test checks that docs/treesync.schema.json has the same.

// topLevelObject only finds the values, since the tasks need the variables wherever those stand.
func topLevelObject(vars, tasks **value) object {
	keep := func(v value) *value { return &v }
	return object{
		place:  "at the top level",
		fields: []field{optional("vars", vars, keep), required("tasks", tasks, keep)},
		// Editors read $schema, and x- keys can hold anchors.
		ignores: func(key string) bool { return key == "$schema" || strings.HasPrefix(key, "x-") },
	}
}

func variableObject(definition *variableDefinition) object {
	return object{place: "in a variable", fields: []field{
		optional("env", &definition.env, readEnvName),
		optional("default", &definition.fallback, pointerTo(readFallback)),
	}}
}

// taskObject reads the keys that a task shares with its sources into shared.
func taskObject(task *treesync.Task, shared *treesync.Source) object {
	spec := &task.Spec
	return object{place: "in a task", fields: append([]field{
		required("into", &spec.Into, readPath),
		required("from", &spec.From, readSources),
		optional("dependsOn", &task.DependsOn, listOf(readDependency)),
		optional("preserve", &spec.Preserve, readPreserve),
		optional("keepExcluded", &spec.KeepExcluded, readBool),
		optional("defaultExcludes", &spec.DefaultExcludes, oneOf[treesync.DefaultExcludes](option.DefaultExcludeList)),
		optional("compare", &spec.Compare, oneOf[treesync.Compare](option.CompareBy)),
		optional("delete", &spec.NoDelete, readNegated),
		optional("deleteFirst", &spec.DeleteFirst, readBool),
		optional("allowEmpty", &spec.AllowEmpty, readBool),
		optional("maxDelete", &spec.MaxDelete, pointerTo(readCount)),
		optional("times", &spec.NoTimes, readNegated),
		optional("perms", &spec.NoPerms, readNegated),
		optional("chmod", &spec.Chmod, readChmod),
		optional("chown", &spec.Chown, readString),
		optional("fsync", &spec.Fsync, readBool),
		optional("gitignore", &spec.Gitignore, readBool),
		optional("git", &spec.Git, readBool),
		optional("ignore", &spec.Ignore, listOf(readIgnoreRule)),
		optional("ignoreFile", &spec.IgnoreFiles, listOf(readPath)),
		optional("backupDir", &spec.BackupDir, readPath),
		optional("trash", &spec.NoTrash, readNegated),
		optional("allOrNothing", &spec.AllOrNothing, readBool),
		optional("pack", &spec.Pack, readPack),
		optional("prefix", &spec.Prefix, readPath),
		{key: "mtime", read: func(v value) { spec.ModTime, spec.SourceModTimes = readModTime(v) }},
		optional("allow", &spec.Allow, listOf(oneOf[treesync.Mistake](option.Allow))),
		optional("force", &spec.Force, readBool),
		optional("exec", &spec.Exec.Line, readCommand),
		optional("restart", &spec.Restart, readBool),
		optional("stopSignal", &spec.StopSignal, readNonBlank),
	}, sharedFields(shared)...)}
}

func sourceObject(source *treesync.Source) object {
	// Either key turns unpacking on, whatever the other says.
	readUnpack := func(v value) bool { return readBool(v) || source.Unpack }
	return object{place: "in a source", fields: append([]field{
		required("path", &source.Path, readPath),
		optional("into", &source.Into, readSourceInto),
		optional("optional", &source.Optional, readBool),
		optional("files", &source.Files, readFiles),
		optional("unpack", &source.Unpack, readUnpack),
		optional("unzip", &source.Unpack, readUnpack),
		optional("strip", &source.Strip, readCount),
		optional("name", &source.Name, readSourceName),
		optional("flatten", &source.Flatten, readBool),
	}, sharedFields(source)...)}
}

func preserveObject(filter *treesync.Filter) object {
	return object{place: `in "preserve"`, fields: []field{
		optional("include", &filter.Include, listOf(readPattern)),
		optional("exclude", &filter.Exclude, listOf(readPattern)),
	}}
}

func matchingObject(rule *treesync.Matching) object {
	return object{place: `in "matching"`, fields: []field{
		optional("include", &rule.Include, listOf(readPattern)),
		optional("exclude", &rule.Exclude, listOf(readPattern)),
		optional("rename", &rule.Rename, listOf(readRename)),
		optional("expand", &rule.Expand, readReplacements),
		optional("tokens", &rule.Tokens, readReplacements),
		optional("replace", &rule.Replace, listOf(readReplace)),
		optional("eol", &rule.EOL, oneOf[treesync.EOL](option.LineEnding)),
		optional("filePermissions", &rule.FileMode, readMode),
	}}
}

func rewriteObject(rule *rewriteRule, place string, readTo reader[string]) object {
	return object{place: place, fields: []field{
		required("match", &rule.Match, readRegexp),
		required("to", &rule.To, readTo),
	}}
}

// sharedFields returns the keys of both a task and a source.
func sharedFields(s *treesync.Source) []field {
	return []field{
		optional("include", &s.Include, listOf(readSourceInclude)),
		optional("exclude", &s.Exclude, listOf(readPattern)),
		optional("rename", &s.Rename, listOf(readRename)),
		optional("expand", &s.Expand, readReplacements),
		optional("tokens", &s.Tokens, readReplacements),
		optional("replace", &s.Replace, listOf(readReplace)),
		optional("eol", &s.EOL, oneOf[treesync.EOL](option.LineEnding)),
		optional("filePermissions", &s.FileMode, readMode),
		optional("dirPermissions", &s.DirMode, readMode),
		optional("matching", &s.Matching, listOf(readMatching)),
		optional("includeEmptyDirs", &s.NoEmptyDirs, pointerTo(readNegated)),
		optional("caseSensitive", &s.IgnoreCase, pointerTo(readNegated)),
		optional("symlinks", &s.Symlinks, oneOf[treesync.Symlinks](option.SymlinkRule)),
		optional("duplicates", &s.Duplicates, oneOf[treesync.Duplicates](option.DuplicateRule)),
	}
}

// applyShared moves the values of sharedFields to where a spec keeps them.
func applyShared(spec *treesync.Spec, s treesync.Source) {
	spec.Include, spec.Exclude = s.Include, s.Exclude
	spec.Expand, spec.Tokens = s.Expand, s.Tokens
	spec.Replace, spec.EOL = s.Replace, s.EOL
	spec.FileMode, spec.DirMode = s.FileMode, s.DirMode
	spec.Rename, spec.Matching = s.Rename, s.Matching
	spec.NoEmptyDirs = s.NoEmptyDirs != nil && *s.NoEmptyDirs
	spec.IgnoreCase = s.IgnoreCase != nil && *s.IgnoreCase
	spec.Symlinks, spec.Duplicates = s.Symlinks, s.Duplicates
}

// readTopLevel returns the tasks of a file, or the first thing that is wrong with it.
func readTopLevel(root *yaml.Node, set map[string]string) ([]treesync.Task, error) {
	file := &fileState{set: set}
	var vars, tasks *value
	topLevelObject(&vars, &tasks).read(value{file: file}.child("the file", root))
	if file.err != nil {
		return nil, file.err
	}
	if vars != nil {
		readVars(*vars)
	} else {
		file.checkSetNames(nil)
	}
	read := readTasks(*tasks)
	return read, file.err
}

func readTasks(v value) (tasks []treesync.Task) {
	entries := v.entries()
	if len(entries) == 0 {
		v.failf(`is empty; add a task with "from" and "into"`)
	}
	v.file.taskNames = keysOf(entries)
	for _, entry := range entries {
		tasks = append(tasks, readTask(entry))
	}
	return tasks
}

// readTask reads and validates one task. One with only "dependsOn" needs no "from" or "into".
func readTask(e entry) treesync.Task {
	task := treesync.Task{Name: e.key.Value}
	body := value{node: e.node, name: "task " + e.name, line: e.key.Line, file: e.file}
	switch {
	case strings.TrimSpace(task.Name) == "", strings.ContainsFunc(task.Name, isUnprintable):
		body.failf("has a name that cannot be typed; give it another")
	case body.node.Kind != yaml.MappingNode && isTaskKey(task.Name):
		e.file.fail(errorAt(body.line, "%s stands where the name of a task belongs; indent it below one", e.name))
	}
	var shared treesync.Source
	keys := taskObject(&task, &shared)
	if slices.Equal(keysOf(body.entries()), []string{"dependsOn"}) {
		keys.fields = slices.DeleteFunc(keys.fields, func(f field) bool { return f.required })
	}
	keys.read(body)
	task.Mistake = e.file.mistake
	e.file.mistake = nil
	hasNoSync := task.Spec.From == nil && len(task.DependsOn) > 0
	if e.file.err != nil || hasNoSync {
		return task
	}
	applyShared(&task.Spec, shared)
	task.Spec.ExecEnv = e.file.environment()
	if task.Spec.Restart && task.Spec.Exec.Line == "" {
		body.failf(`has "restart", but no command to restart; add "exec"`)
	}
	checked := task.Spec
	checked.Terms = treesync.TermsKeys
	if err := checked.Validate(); err != nil {
		e.file.fail(errorAt(body.line, "%v", err))
	}
	return task
}

func readDependency(v value) string {
	name := readString(v)
	if !slices.Contains(v.file.taskNames, name) {
		v.file.fail(errorAt(v.line, "%v", unknownTask(name, v.file.taskNames)))
	}
	return name
}

func readSources(v value) []treesync.Source {
	sources := listOf(readSource)(v)
	if len(sources) == 0 {
		v.failf("is empty; name at least one source")
	}
	return sources
}

// readSource takes a path alone for {path: ...}.
func readSource(v value) (from treesync.Source) {
	if v.node.Kind != yaml.MappingNode {
		return treesync.Source{Path: readPath(v)}
	}
	sourceObject(&from).read(v)
	return from
}

func readSourceInto(v value) string {
	into := readPathOrEmpty(v)
	_, err := source.CleanPath(strings.ReplaceAll(into, `\`, "/"))
	v.check(err)
	return into
}

func readSourceName(v value) string {
	name := readPath(v)
	v.check(source.CheckName(name))
	return name
}

// readPreserve takes a list alone for {include: ...}.
func readPreserve(v value) (filter treesync.Filter) {
	if v.node.Kind != yaml.MappingNode {
		return treesync.Filter{Include: listOf(readPattern)(v)}
	}
	preserveObject(&filter).read(v)
	return filter
}

func readMatching(v value) (rule treesync.Matching) {
	matchingObject(&rule).read(v)
	return rule
}

// readFiles never returns nil, which would select everything.
func readFiles(v value) []string { return append([]string{}, listOf(readListedFile)(v)...) }

func readListedFile(v value) string {
	file := readPath(v)
	if slices.Contains(pathtree.Split(path.Clean(filepath.ToSlash(file))), "..") {
		v.failf("is %.80q, which is not inside its source; list paths relative to the source", file)
	}
	return file
}

func readChmod(v value) string {
	mode := readString(v)
	if _, err := option.ParseModeChanges(mode); err != nil {
		v.check(fmt.Errorf("%w; for a number, use filePermissions and dirPermissions", err))
	}
	return mode
}

// readCommand pastes no value into the command, where the shell would run it as
// code. The shell finds the variables in its environment.
func readCommand(v value) string {
	if v.file.vars == nil {
		return readNonBlank(v)
	}
	return strings.ReplaceAll(readNonBlank(v), "$${", "${")
}

// safeguards are the keys that keep files. Indented too far below "expand" or
// "tokens", one would become a name to replace, and its files would be deleted.
var safeguards = []string{"preserve", "keepExcluded", "delete", "maxDelete", "backupDir", "defaultExcludes"}

// readReplacements reads "expand" or "tokens".
func readReplacements(v value) map[string]string {
	replacements := map[string]string{}
	for _, entry := range v.entries() {
		switch {
		case isPlain(entry.key) && slices.Contains(safeguards, entry.key.Value):
			v.file.fail(errorAt(entry.key.Line, "%s stands inside %s; indent it less if it is the task's key, or quote it if it is a name to replace", entry.name, v.name))
		case isAbsent(entry.node) && entry.inBraces:
			entry.failf("has no value; %s", adviceBraces)
		}
		replacements[entry.key.Value] = entry.substitute(readWritten(entry.value), plainText).text
	}
	return replacements
}

func readPattern(v value) string {
	v.expect(yaml.ScalarNode)
	filled := v.substitute(readName(v), patternText)
	filled.checkSegments(v)
	_, err := v.file.patterns.Parse(filled.text, glob.Dialect{})
	if errors.Is(err, glob.ErrTooMany) {
		v.file.fail(errorAt(v.line, "%v; use fewer, or wildcards in place of braces", err))
	} else if err != nil {
		v.failf("is the bad pattern %.80q: %v; correct or remove it", filled.text, err)
	}
	return filled.text
}

// readIgnoreRule reads one line of Git's syntax.
func readIgnoreRule(v value) string {
	v.expect(yaml.ScalarNode)
	filled := v.substitute(readName(v), ignoreRuleText)
	filled.checkSegments(v)
	// The task's rules are counted towards the limit when it is validated.
	if _, err := glob.ParseIgnoreRules([]string{filled.text}, false, new(glob.Budget)); err != nil {
		v.failf("is the bad rule %v; correct or remove it", err)
	}
	return filled.text
}

// readSourceInclude adds a slash where a pattern only seems to end in a wildcard, which
// would leave out a directory's contents: the brackets in [[]id] quote a variable's value.
func readSourceInclude(v value) string {
	pattern := readPattern(v)
	if endsInWildcard(pattern) && !endsInWildcard(v.node.Value) {
		pattern += "/"
	}
	return pattern
}

func endsInWildcard(pattern string) bool {
	last := path.Base(strings.ReplaceAll(pattern, `\`, "/"))
	return strings.ContainsAny(last, "*?[")
}

// rewriteRule is the {match, to} of "rename" and "replace".
type rewriteRule struct{ Match, To string }

func readRename(v value) treesync.Rename {
	return treesync.Rename(readRewriteRule(v, `in "rename"`, readRenameTo, transform.ParseRename))
}

func readReplace(v value) treesync.Replace {
	readTo := func(to value) string { return to.substitute(readWritten(to), replacementText).text }
	return treesync.Replace(readRewriteRule(v, `in "replace"`, readTo, transform.ParseReplace))
}

// readRewriteRule checks the rule with parse, so that an error has its line. The place is for messages.
func readRewriteRule[T any](v value, place string, readTo reader[string], parse func(match, to string) (T, error)) (rule rewriteRule) {
	rewriteObject(&rule, place, readTo).read(v)
	if match, err := regexp.Compile(rule.Match); err == nil { // Otherwise parse words the refusal.
		checkGroups(v, match, rule.To)
	}
	if _, err := parse(rule.Match, rule.To); err != nil {
		v.file.fail(errorAt(v.line, "bad replacement of %#q by %#q %s: %v; correct the rule, whose match is a regular expression", rule.Match, rule.To, place, err))
	}
	return rule
}

// emptyGroup is what an empty value becomes in a regular expression.
const emptyGroup = "(?:)"

// readRegexp admits a blank, unlike readString: a space is worth renaming.
func readRegexp(v value) string {
	if v.node.Value == "" {
		return readNonBlank(v)
	}
	filled := v.substitute(readWritten(v), regexpText)
	if filled.uses != nil && filled.text == emptyGroup {
		v.failf("is the variable %q, which is empty, so it would match everywhere; give the variable a value", filled.uses[0].name)
	}
	return filled.text
}

// readRenameTo checks a "to" with a slash as a path, since it makes directories.
func readRenameTo(v value) string {
	filled := v.substitute(readWritten(v), replacementText)
	if strings.Contains(v.node.Value, "/") {
		filled.checkSegments(v)
	} else {
		filled.checkPrintable(v)
	}
	return filled.text
}

// checkGroups refuses a ${name} that could be both a group and a variable, or is neither.
func checkGroups(v value, match *regexp.Regexp, to string) {
	for _, group := range match.SubexpNames() {
		if _, isVariable := v.file.vars[group]; isVariable {
			v.failf("has a group named %q, as a variable is; rename one of them", group)
		}
	}
	for _, written := range referenceOrEscape.FindAllString(to, -1) {
		name, isName := referredName(written)
		if isName && variableName.MatchString(name) && match.SubexpIndex(name) < 0 {
			v.failf(`uses %s, but there is no group %q and no such variable (a plain $ is \$); %s`, written, name, adviseOnVariable(name, v.file.variableNames()))
			return
		}
	}
}
