package taskfile

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/treesync/treesync/pkg/treesync"
)

// synonyms maps the words of the command line, of Gradle and of other tools,
// folded, to what a task file says. The first that is valid in the place is
// offered. By spelling alone, "no-delete" would lead to its opposite.
var synonyms = map[string][]string{
	"nodelete":           {"delete: false"},
	"notimes":            {"times: false"},
	"notrash":            {"trash: false"},
	"noperms":            {"perms: false"},
	"noemptydirs":        {"includeEmptyDirs: false"},
	"ignorecase":         {"caseSensitive: false"},
	"preserveexclude":    {"preserve: {exclude: ...}"},
	"filemode":           {"filePermissions"},
	"mode":               {"filePermissions"},
	"permissions":        {"filePermissions"},
	"dirmode":            {"dirPermissions"},
	"owner":              {"chown"},
	"filesmatching":      {"matching"},
	"filesfrom":          {"files"},
	"duplicatesstrategy": {"duplicates"},
	"keep":               {"preserve"},
	"protect":            {"preserve"},
	"ignore":             {"exclude"},
	"to":                 {"into"},
	"dest":               {"into"},
	"destination":        {"into"},
	"target":             {"into"},
	"src":                {"from", "path"},
	"source":             {"from", "path"},
	"sources":            {"from"},
	"from":               {"path", "match"},
	"pattern":            {"match", "include"},
	"with":               {"to"},
	"untar":              {"unpack"},
	"tartree":            {"unpack"},
	"ziptree":            {"unpack"},
	"extract":            {"unpack"},
	"stripcomponents":    {"strip"},
	"lineendings":        {"eol"},
	"depends":            {"dependsOn"},
	"deps":               {"dependsOn"},
	"needs":              {"dependsOn"},
	"command":            {"exec"},
	"run":                {"exec"},
	"dolast":             {"exec"},
	"variables":          {"vars"},
	"env":                {"vars"},
	"value":              {"default"},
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
	near := closest(key, valid)
	switch {
	case synonym != "":
		return fmt.Sprintf("did you mean %q?", synonym)
	case isTaskKey(key):
		return "it is a key of a task, so check its indentation"
	case slices.Contains(sourceKeys, key):
		return `it is a key of a source, so put it beside a "path" under "from"`
	case key == "vars":
		return `it belongs at the top level, beside "tasks"`
	case missingFeatures[fold(key)] != "":
		return missingFeatures[fold(key)]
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

func synonymAmong(word string, valid []string) string {
	for _, meant := range synonyms[fold(word)] {
		key, _, _ := strings.Cut(meant, ":")
		if slices.Contains(valid, key) {
			return meant
		}
	}
	return ""
}

func isTaskKey(key string) bool {
	return slices.Contains(taskObject(new(treesync.Task), new(treesync.Source)).keys(), key)
}

// KeyFor returns how a task or a source says what a flag does, or "" if neither can.
func KeyFor(flag string) string {
	keys := slices.Concat(taskObject(new(treesync.Task), new(treesync.Source)).keys(), sourceObject(new(treesync.Source)).keys())
	if i := slices.IndexFunc(keys, func(key string) bool { return fold(key) == fold(flag) }); i >= 0 {
		return keys[i]
	}
	return synonymAmong(flag, keys)
}

// Nearest returns the spelling closest to word, or "" if there is none to
// choose from. Case, '-' and '_' do not count, and the first wins a tie.
func Nearest(word string, among []string) string {
	nearest, least := "", math.MaxInt
	for _, candidate := range among {
		distance := levenshtein.ComputeDistance(fold(word), fold(candidate))
		if distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

// closest is Nearest among the spellings that the word could be a typing mistake for.
func closest(word string, among []string) string {
	return Nearest(word, slices.DeleteFunc(slices.Clone(among), func(candidate string) bool {
		return !isTypo(fold(word), fold(candidate))
	}))
}

func isTypo(typed, meant string) bool {
	distance := levenshtein.ComputeDistance(typed, meant)
	// Two swapped letters are two edits, which in a short word could also make another word.
	isSwap := distance == 2 && sortedLetters(typed) == sortedLetters(meant)
	return distance <= max(1, len(meant)/4) || isSwap
}

func sortedLetters(word string) string {
	letters := []rune(word)
	slices.Sort(letters)
	return string(letters)
}

var dropSeparators = strings.NewReplacer("-", "", "_", "")

func fold(word string) string { return strings.ToLower(dropSeparators.Replace(word)) }
