package taskfile

import (
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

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
