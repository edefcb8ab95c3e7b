package taskfile

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/treesync/treesync/pkg/treesync"
)

// The keys of a task file. A test holds docs/treesync.schema.json to them.

func topLevelObject(tasks *[]Task) object {
	return object{
		place:  "at the top level",
		fields: []field{required("tasks", tasks, readTaskMap)},
		// Editors read $schema, and x- keys are homes for anchors.
		ignores: func(key string) bool { return key == "$schema" || strings.HasPrefix(key, "x-") },
	}
}

// taskObject reads the keys that a task shares with its sources into shared.
func taskObject(task *Task, shared *treesync.Source) object {
	spec := &task.Spec
	return object{place: "in a task", fields: append([]field{
		required("into", &spec.Into, readPath),
		required("from", &spec.From, readSources),
		optional("dependsOn", &task.DependsOn, listOf(readDependency)),
		optional("preserve", &spec.Preserve, readPreserve),
		optional("defaultExcludes", &spec.DefaultExcludes, readChoice),
		optional("compare", &spec.Compare, readChoice),
		optional("delete", &spec.NoDelete, readNegated),
		optional("deleteFirst", &spec.DeleteFirst, readBool),
		optional("allowEmpty", &spec.AllowEmpty, readBool),
		optional("maxDelete", &spec.MaxDelete, pointerTo(readCount)),
		optional("times", &spec.NoTimes, readNegated),
		optional("fsync", &spec.Fsync, readBool),
		optional("gitignore", &spec.Gitignore, readBool),
		optional("ignoreFile", &spec.IgnoreFile, readPath),
		optional("backupDir", &spec.BackupDir, readPath),
		optional("exec", &spec.Exec.Line, readString),
	}, sharedFields(shared)...)}
}

func sourceObject(source *treesync.Source) object {
	return object{place: "in a source", fields: append([]field{
		required("path", &source.Path, readPath),
		optional("into", &source.Into, readSourceInto),
		optional("optional", &source.Optional, readBool),
		optional("unzip", &source.Unzip, readBool),
		optional("strip", &source.Strip, readCount),
		optional("flatten", &source.Flatten, readBool),
	}, sharedFields(source)...)}
}

func preserveObject(filter *treesync.Filter) object {
	return object{place: `in "preserve"`, fields: filterFields(forPreserve, &filter.Include, &filter.Exclude)}
}

func matchingObject(rule *treesync.Matching) object {
	return object{place: `in "matching"`, fields: slices.Concat(
		filterFields(forMatching, &rule.Include, &rule.Exclude),
		fileFields(&rule.Expand, &rule.Tokens, &rule.FileMode),
	)}
}

func renameObject(rule *treesync.Rename) object {
	return object{place: `in "rename"`, fields: []field{
		required("match", &rule.Match, readRegexp),
		required("to", &rule.To, readStringOrEmpty),
	}}
}

// sharedFields are the keys of both a task and a source.
func sharedFields(s *treesync.Source) []field {
	return slices.Concat(
		filterFields(forCopying, &s.Include, &s.Exclude),
		fileFields(&s.Expand, &s.Tokens, &s.FileMode),
		[]field{
			optional("dirPermissions", &s.DirMode, readMode),
			optional("rename", &s.Rename, listOf(readRename)),
			optional("matching", &s.Matching, listOf(readMatching)),
			optional("includeEmptyDirs", &s.NoEmptyDirs, pointerTo(readNegated)),
			optional("caseSensitive", &s.IgnoreCase, pointerTo(readNegated)),
			optional("symlinks", &s.Symlinks, readChoice),
			optional("duplicates", &s.Duplicates, readChoice),
		},
	)
}

// applyShared moves the values of sharedFields to where a spec keeps them.
func applyShared(spec *treesync.Spec, s treesync.Source) {
	spec.Include, spec.Exclude = s.Include, s.Exclude
	spec.Expand, spec.Tokens = s.Expand, s.Tokens
	spec.FileMode, spec.DirMode = s.FileMode, s.DirMode
	spec.Rename, spec.Matching = s.Rename, s.Matching
	spec.NoEmptyDirs = s.NoEmptyDirs != nil && *s.NoEmptyDirs
	spec.IgnoreCase = s.IgnoreCase != nil && *s.IgnoreCase
	spec.Symlinks, spec.Duplicates = s.Symlinks, s.Duplicates
}

func filterFields(use filterUse, include, exclude *[]string) []field {
	return []field{
		optional("include", include, readIncludes(use)),
		optional("exclude", exclude, readExcludes(use)),
	}
}

func fileFields(expand, tokens *map[string]string, mode *fs.FileMode) []field {
	return []field{
		optional("expand", expand, readVariables),
		optional("tokens", tokens, readVariables),
		optional("filePermissions", mode, readMode),
	}
}
