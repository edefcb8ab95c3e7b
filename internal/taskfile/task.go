package taskfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/pkg/treesync"
)

func readTopLevel(v value) (tasks []Task, err error) {
	err = topLevelObject(&tasks).read(v)
	return tasks, err
}

func readTaskMap(v value) ([]Task, error) {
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
	tasks := make([]Task, len(entries))
	for i, entry := range entries {
		if tasks[i], err = readTask(entry); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

func readTask(e entry) (Task, error) {
	task := Task{Name: e.key.Value}
	body := value{node: e.node, name: "task " + e.name, line: e.key.Line, file: e.file}
	switch {
	case strings.TrimSpace(task.Name) == "", strings.ContainsFunc(task.Name, isUnprintable):
		return Task{}, body.errorf("has a name that cannot be typed; give it another")
	case isTaskKey(task.Name) && body.node.Kind != yaml.MappingNode:
		return Task{}, errorAt(body.line, "%s stands where the name of a task belongs; indent it below one", e.name)
	}
	var shared treesync.Source
	if err := taskObject(&task, &shared).read(body); err != nil {
		return Task{}, err
	}
	applyShared(&task.Spec, shared)
	return task, validate(body, task.Spec)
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

func readSource(v value) (source treesync.Source, err error) {
	if v.node.Kind == yaml.MappingNode {
		err = sourceObject(&source).read(v)
	} else {
		source.Path, err = readPath(v)
	}
	return source, err
}

func readSourceInto(v value) (string, error) {
	into, err := readPathOrEmpty(v)
	if err != nil {
		return "", err
	}
	return into, validatePart(v, treesync.Spec{From: []treesync.Source{{Path: "from", Into: into}}})
}

func readPreserve(v value) (filter treesync.Filter, err error) {
	if v.node.Kind == yaml.MappingNode {
		err = preserveObject(&filter).read(v)
	} else {
		filter.Include, err = readIncludes(forPreserve)(v)
	}
	return filter, err
}

func readMatching(v value) (rule treesync.Matching, err error) {
	err = matchingObject(&rule).read(v)
	return rule, err
}

func readRename(v value) (rule treesync.Rename, err error) {
	if err := renameObject(&rule).read(v); err != nil {
		return rule, err
	}
	return rule, validatePart(v, treesync.Spec{Rename: []treesync.Rename{rule}})
}

// readRegexp admits a blank, unlike readString: a space is worth renaming.
func readRegexp(v value) (string, error) {
	if v.node.Value == "" {
		return readString(v)
	}
	return readStringOrEmpty(v)
}

// safeguards are the keys that keep files. Indented too far below "expand" or
// "tokens", one would become a variable, and its files would be deleted.
var safeguards = []string{"preserve", "delete", "maxDelete", "backupDir", "defaultExcludes"}

func readVariables(v value) (map[string]string, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	variables := make(map[string]string, len(entries))
	for _, entry := range entries {
		switch {
		case isPlain(entry.key) && slices.Contains(safeguards, entry.key.Value):
			return nil, errorAt(entry.key.Line, "%s stands inside %s; indent it less if it is the task's key, or quote it if it is a variable", entry.name, v.name)
		case isAbsent(entry.node) && v.node.Style&yaml.FlowStyle != 0:
			// So YAML reads both {a:1} and the 2 of {a: 1,2}.
			return nil, entry.errorf("has no value; put a space after each colon, quote a value that holds a comma, and write '' for an empty one")
		}
		if variables[entry.key.Value], err = readStringOrEmpty(entry.value); err != nil {
			return nil, err
		}
	}
	return variables, nil
}
