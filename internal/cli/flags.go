package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/option"
)

// parsedValue is a flag that is checked as it is read.
type parsedValue struct {
	placeholder string
	set         func(string) error
	// choices are offered by the shell's completion. Nil offers file names.
	choices []string
}

// noChoices makes the shell's completion offer nothing.
var noChoices = []string{}

func (v parsedValue) Set(text string) error { return v.set(text) }
func (v parsedValue) Type() string          { return v.placeholder }
func (parsedValue) String() string          { return "" }

// parsed is a flag whose value goes through parse into target.
func parsed[T any](target *T, placeholder string, parse func(string) (T, error), choices []string) parsedValue {
	return parsedValue{placeholder: placeholder, choices: choices, set: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

// choiceValue is a flag whose value is one of an option's choices.
func choiceValue[T ~string](target *T, name option.Name) parsedValue {
	return parsed(target, "HOW", func(text string) (T, error) { return T(text), name.Check(text) }, name.Choices())
}

// choicesValue is a repeatable flag whose every value is one of an option's choices.
func choicesValue[T ~string](target *[]T, placeholder string, name option.Name) parsedValue {
	value := repeated(target, placeholder, func(text string) (T, error) { return T(text), name.Check(text) })
	value.choices = name.Choices()
	return value
}

// patternsValue never splits at commas, which belong to the pattern.
func patternsValue(target *[]string) parsedValue {
	return repeated(target, "GLOB", func(text string) (string, error) { return text, nil })
}

// repeated is a flag that adds to a list each time it is given.
func repeated[T any](target *[]T, placeholder string, parse func(string) (T, error)) parsedValue {
	return parsed(target, placeholder, func(text string) ([]T, error) {
		item, err := parse(text)
		return append(*target, item), err
	}, nil)
}

// textValue is a flag whose value may be anything but blank.
func textValue(target *string, placeholder string) parsedValue {
	return parsed(target, placeholder, parseText, nil)
}

// parseText refuses a blank, which is usually a shell variable that was not set.
func parseText(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it is blank; give a value, or drop the flag")
	}
	return text, nil
}

// chmodValue joins the modes of a flag that is given several times, as rsync does.
func chmodValue(target *string) parsedValue {
	return parsed(target, "MODE", func(text string) (string, error) {
		mode, err := parseText(text)
		if *target != "" {
			mode = *target + "," + mode
		}
		return mode, err
	}, []string{"u+w", "u=rwX,go=rX", "go-rwx"})
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return 0, errors.New("give a whole number, 0 or more")
	}
	return count, nil
}

func parseLimit(text string) (*int, error) {
	count, err := parseCount(text)
	return &count, err
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, errors.New("give a duration with its unit, such as 50ms or 2s")
	}
	return duration, nil
}
