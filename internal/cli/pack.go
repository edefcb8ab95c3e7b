package cli

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/pkg/treesync"
)

// This file reads the options of an archive that is a destination.

func packValue(target *treesync.Pack) parsedValue {
	value := choiceValue(target, option.PackAs)
	value.placeholder = "FORMAT"
	return value
}

func isFormat(text string) bool { return option.PackAs.Check(text) == nil }

func modTimeValue(spec *treesync.Spec) parsedValue {
	return parsedValue{placeholder: "TIME", choices: []string{"source"}, set: func(text string) (err error) {
		spec.ModTime, spec.SourceModTimes, err = option.ParseModTime(text)
		return err
	}}
}

// buildDate returns the time in SOURCE_DATE_EPOCH, or zero if there is none. A bad
// value is an error only if one of the tasks would use it.
func buildDate(tasks []treesync.Task) (time.Time, error) {
	text := os.Getenv("SOURCE_DATE_EPOCH")
	if text == "" {
		return time.Time{}, nil
	}
	date, err := option.ParseEpoch(text)
	usesIt := func(task treesync.Task) bool {
		return task.Spec.Pack != "" && task.Spec.ModTime.IsZero() && !task.Spec.SourceModTimes
	}
	if err != nil && slices.ContainsFunc(tasks, usesIt) {
		return time.Time{}, fmt.Errorf("bad SOURCE_DATE_EPOCH: %w; correct it, or unset it", err)
	}
	return date, nil
}
