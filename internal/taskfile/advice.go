package taskfile

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/pkg/treesync"
)

// This file guesses what was meant by an unknown key or name.

func unknownTask(name string, known []string) error {
	if near := Closest(name, known); near != "" {
		return fmt.Errorf("no task is named %q; did you mean %q? The tasks are: %s", name, near, strings.Join(known, ", "))
	}
	return fmt.Errorf("no task is named %q; the tasks are: %s", name, strings.Join(known, ", "))
}

// synonyms lists, for a key, the words of Gradle and of other tools for it, folded.
// The first that is valid in the place is offered.
var synonyms = []struct{ key, words string }{
	{"into", "to dest destination target"},
	{"from", "src source sources"},
	{"path", "src source from"},
	{"match", "from pattern"},
	{"to", "with"},
	{"include", "pattern"},
	{"exclude", "ignore"},
	{"preserve", "keep protect"},
	{"filePermissions", "mode permissions"},
	{"chown", "owner"},
	{"matching", "filesmatching"},
	{"duplicates", "duplicatesstrategy"},
	{"unpack", "untar tartree ziptree extract"},
	{"strip", "stripcomponents"},
	{"eol", "lineendings"},
	{"dependsOn", "depends deps needs"},
	{"exec", "command run dolast"},
	{"vars", "variables env"},
	{"default", "value"},
}

// missingFeatures says what to do about the words, folded, for which there is no one key.
var missingFeatures = map[string]string{
	"filter":      `to choose files, use "include" and "exclude"; to change their text, "tokens", "expand", "replace" or "eol"`,
	"eachfile":    `use "matching", "rename" or "flatten"`,
	"description": "write it as a comment, after a #",
	"comment":     "write it as a comment, after a #",
	"watch":       "use the flag --watch",
	"dryrun":      "use the flag --dry-run",
	"strict":      "use the flag --strict",
}

// adviseOnKey gives the way out for a key that is not one of the valid ones.
func adviseOnKey(unknown entry, valid []string) string {
	key := unknown.key.Value
	synonym := synonymAmong(key, valid)
	sourceKeys := sourceObject(new(treesync.Source)).keys()
	sourceSynonym := synonymAmong(key, sourceKeys)
	near := Closest(key, valid)
	switch {
	case synonym != "":
		return fmt.Sprintf("did you mean %q?", synonym)
	case isTaskKey(key):
		return "it is a key of a task, so check its indentation"
	case slices.Contains(sourceKeys, key):
		return `it is a key of a source, so put it beside a "path" under "from"`
	case key == "vars":
		return `it belongs at the top level, beside "tasks"`
	case missingFeatures[option.Fold(key)] != "":
		return missingFeatures[option.Fold(key)]
	case sourceSynonym != "" && slices.Contains(valid, "from"):
		return fmt.Sprintf(`a source takes %q, beside its "path" under "from"`, sourceSynonym)
	case strings.Contains(key, ":"):
		return "put a space after the colon"
	case unknown.inBraces && isAbsent(unknown.node):
		return "YAML reads { } as a map and splits it at commas, so " + adviceQuote
	case near != "":
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "the keys there are: " + strings.Join(slices.Sorted(slices.Values(valid)), ", ")
}

// synonymAmong returns the valid key that means the same as a word, or "". It also knows the
// flags: by spelling alone, "no-delete" would lead to its opposite.
func synonymAmong(word string, valid []string) string {
	forFlag := option.KeyFor(word)
	if key, _, _ := strings.Cut(forFlag, ":"); slices.Contains(valid, key) {
		return forFlag
	}
	for _, synonym := range synonyms {
		if slices.Contains(valid, synonym.key) && slices.Contains(strings.Fields(synonym.words), option.Fold(word)) {
			return synonym.key
		}
	}
	return ""
}

func isTaskKey(key string) bool {
	return slices.Contains(taskObject(new(treesync.Task), new(treesync.Source)).keys(), key)
}

// Closest returns the spelling that a word is most likely a typing mistake for, or "".
// Case, '-' and '_' do not count, and the first wins a tie.
func Closest(word string, among []string) string {
	sortedLetters := func(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }
	typed := option.Fold(word)
	closest, least := "", math.MaxInt
	for _, candidate := range among {
		meant := option.Fold(candidate)
		distance := levenshtein.ComputeDistance(typed, meant)
		// Two swapped letters are two edits, which in a short word could also make another word.
		isSwap := distance == 2 && sortedLetters(typed) == sortedLetters(meant)
		isTypo := distance <= max(1, len(meant)/4) || isSwap
		if isTypo && distance < least {
			closest, least = candidate, distance
		}
	}
	return closest
}
