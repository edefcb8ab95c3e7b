package option

import (
	"slices"
	"strings"
)

// Mistake is the name of a likely mistake, by which it can be allowed.
type Mistake string

// The likely mistakes. Package treesync says what each is.
const (
	MassDelete   Mistake = "mass-delete"
	Reverse      Mistake = "reverse"
	Unmounted    Mistake = "unmounted"
	SingleFile   Mistake = "single-file"
	Empty        Mistake = "empty"
	OpensPrivate Mistake = "opens-private"
	OddName      Mistake = "odd-name"
	NearMiss     Mistake = "near-miss"
	IgnoreRules  Mistake = "ignore-rules"
	GitGap       Mistake = "git-gap"
	Placeholder  Mistake = "placeholder"
	TypeChange   Mistake = "type-change"
)

// Allowed is the likely mistakes that a user means.
type Allowed struct {
	Names []Mistake
	// All is what forcing a run says.
	All bool
}

// Has reports whether a likely mistake is meant.
func (a Allowed) Has(name Mistake) bool { return a.All || slices.Contains(a.Names, name) }

// Allowing returns the option that lets some likely mistakes through, and after it the one for all.
func (t Terms) Allowing(names ...Mistake) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	flags := "--allow " + strings.Join(words, " --allow ")
	switch t {
	case TermsFlags:
		return flags + " (--force allows all)"
	case TermsKeys:
		return flags + ", or allow: [" + strings.Join(words, ", ") + "] in the task (--force allows all)"
	}
	return t.Add(Allow, words...) + " (Spec.Force allows all)"
}
