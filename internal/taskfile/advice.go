package taskfile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/pkg/treesync"
)

// synonyms maps the words of the command line and of Gradle, folded, to what a
// task file says. By spelling alone, "no-delete" would lead to its opposite.
var synonyms = map[string]string{
	"nodelete":           "delete: false",
	"notimes":            "times: false",
	"noemptydirs":        "includeEmptyDirs: false",
	"ignorecase":         "caseSensitive: false",
	"preserveexclude":    "preserve: {exclude: ...}",
	"filemode":           "filePermissions",
	"mode":               "filePermissions",
	"dirmode":            "dirPermissions",
	"filesmatching":      "matching",
	"duplicatesstrategy": "duplicates",
	"keep":               "preserve",
	"protect":            "preserve",
	"to":                 "into",
	"dest":               "into",
	"destination":        "into",
	"src":                "from",
	"source":             "from",
	"sources":            "from",
	"from":               "path",
}

// adviseOnKey gives the way out for a key of parent that is not a valid one.
func adviseOnKey(unknown entry, parent value, valid []string) string {
	key := unknown.key.Value
	if meant, ok := synonyms[fold(key)]; ok {
		if meantKey, _, _ := strings.Cut(meant, ":"); slices.Contains(valid, meantKey) {
			return fmt.Sprintf("did you mean %q?", meant)
		}
	}
	switch {
	case isTaskKey(key):
		return "it is a key of a task, so check its indentation"
	case slices.Contains(sourceObject(new(treesync.Source)).keys(), key):
		return `it is a key of a source, so put it beside a "path" under "from"`
	case strings.Contains(key, ":"):
		return "put a space after the colon"
	case parent.node.Style&yaml.FlowStyle != 0 && isAbsent(unknown.node):
		return "YAML reads { } as a map and splits it at commas, so " + adviceQuote
	}
	return fmt.Sprintf("did you mean %q?", Nearest(key, valid))
}

func isTaskKey(key string) bool {
	return slices.Contains(taskObject(new(Task), new(treesync.Source)).keys(), key)
}
