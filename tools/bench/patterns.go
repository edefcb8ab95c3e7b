//go:build linux

package main

import (
	"slices"
	"strings"
)

// patternFlags gives 50 patterns, half of them starting with "**/". They select
// every generated file, so the work stays the same and only matching is measured.
func patternFlags() []string {
	var flags []string
	add := func(flag, patterns string) {
		for pattern := range strings.FieldsSeq(patterns) {
			flags = append(flags, flag+"="+pattern)
		}
	}
	for _, extension := range slices.Compact(slices.Clone(extensions)) {
		add("--include", "**/*."+extension)
	}
	add("--include", "LICENSE README* docs/** assets/fonts/*.woff2")
	add("--exclude", `**/*.log **/*.tmp **/*.map **/*~ **/*.{bak,orig} **/.DS_Store **/node_modules/ **/testdata/**
		**/*_test.go build/ coverage/ tmp/** .idea .env* *.lock out/*.jar docs/drafts/ vendor/**/*.md
		scripts/*.sh target/ */generated/**`)
	add("--preserve", `**/.keep **/*.local **/cache/** **/*.sw[op] uploads/ logs/*.log data/** CNAME .well-known/
		config/local.* run/*.pid media/**/*.jpg robots.txt`)
	return flags
}
