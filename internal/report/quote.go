package report

import (
	"path/filepath"
	"strconv"
	"strings"
)

// Quote returns a path as a message shows it. That is %q, except that the separators
// of a Windows path stay single where there is no escape to confuse them with.
func Quote(path string) string { return quote(path, filepath.Separator) }

func quote(path string, separator rune) string {
	isPlain := strconv.CanBackquote(path) && !strings.ContainsFunc(path, func(r rune) bool { return r == '"' || !strconv.IsPrint(r) })
	if separator == '\\' && isPlain {
		return `"` + path + `"`
	}
	return strconv.Quote(path)
}
