package taskfile

import (
	"strings"

	"github.com/treesync/treesync/pkg/treesync"
)

// The keys of a task file. A test checks that docs/treesync.schema.json has the same.

func topLevelObject(file *fileState, tasks *[]treesync.Task) object {
	return object{
		place: "at the top level",
		fields: []field{
			optional("vars", &file.vars, readVars),
			required("tasks", tasks, readTaskMap),
		},
		first: "vars",
		// Editors read $schema, and x- keys can hold anchors.
		ignores: func(key string) bool { return key == "$schema" || strings.HasPrefix(key, "x-") },
	}
}

func variableObject(definition *variableDefinition) object {
	return object{place: "in a variable", fields: []field{
		optional("env", &definition.env, readEnvName),
		optional("default", &definition.fallback, keepValue),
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
		optional("defaultExcludes", &spec.DefaultExcludes, readChoice),
		optional("compare", &spec.Compare, readChoice),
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
		optional("ignoreFile", &spec.IgnoreFiles, listOf(readPath)),
		optional("backupDir", &spec.BackupDir, readPath),
		optional("trash", &spec.NoTrash, readNegated),
		optional("force", &spec.Force, readBool),
		optional("exec", &spec.Exec.Line, readCommand),
		optional("restart", &spec.Restart, readBool),
	}, sharedFields(shared)...)}
}

func sourceObject(source *treesync.Source) object {
	// Either key turns unpacking on, whatever the other says.
	readUnpack := func(v value) (bool, error) {
		unpacks, err := readBool(v)
		return unpacks || source.Unpack, err
	}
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
		optional("eol", &rule.EOL, readChoice),
		optional("filePermissions", &rule.FileMode, readMode),
	}}
}

func rewriteObject(rule *rewriteRule, place string, readTo reader[string]) object {
	return object{place: place, fields: []field{
		required("match", &rule.Match, readRegexp),
		required("to", &rule.To, readTo),
	}}
}

// sharedFields are the keys of both a task and a source.
func sharedFields(s *treesync.Source) []field {
	return []field{
		optional("include", &s.Include, listOf(readSourceInclude)),
		optional("exclude", &s.Exclude, listOf(readPattern)),
		optional("rename", &s.Rename, listOf(readRename)),
		optional("expand", &s.Expand, readReplacements),
		optional("tokens", &s.Tokens, readReplacements),
		optional("replace", &s.Replace, listOf(readReplace)),
		optional("eol", &s.EOL, readChoice),
		optional("filePermissions", &s.FileMode, readMode),
		optional("dirPermissions", &s.DirMode, readMode),
		optional("matching", &s.Matching, listOf(readMatching)),
		optional("includeEmptyDirs", &s.NoEmptyDirs, pointerTo(readNegated)),
		optional("caseSensitive", &s.IgnoreCase, pointerTo(readNegated)),
		optional("symlinks", &s.Symlinks, readChoice),
		optional("duplicates", &s.Duplicates, readChoice),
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
