package taskfile

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the spelling closest to word, or "" if there is none to
// choose from. Case, '-' and '_' do not count, and the first wins a tie.
func Nearest(word string, among []string) string {
	word = fold(word)
	nearest, least := "", math.MaxInt
	for _, candidate := range among {
		if distance := levenshtein.ComputeDistance(word, fold(candidate)); distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

var dropSeparators = strings.NewReplacer("-", "", "_", "")

func fold(word string) string { return strings.ToLower(dropSeparators.Replace(word)) }
