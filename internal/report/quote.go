package report

import (
	"path/filepath"
	"strconv"
	"strings"
)

// Readable returns a finished message as people are to see it. Messages quote
// paths with %q, which doubles each backslash; on Windows, this undoes that.
// Call it once, where the message leaves the library or the command.
func Readable(message string) string {
	if filepath.Separator != '\\' {
		return message
	}
	return withSingleBackslashes(message)
}

// withSingleBackslashes leaves text outside quotes alone. So it does a quoted text
// with other escapes, where a single backslash could be read in two ways.
func withSingleBackslashes(message string) string {
	var out strings.Builder
	for {
		start := strings.IndexByte(message, '"')
		if start < 0 {
			return out.String() + message
		}
		quoted, err := strconv.QuotedPrefix(message[start:])
		if err != nil {
			quoted = `"`
		}
		out.WriteString(message[:start])
		message = message[start+len(quoted):]

		hasOtherEscapes := strings.Contains(strings.ReplaceAll(quoted, `\\`, ""), `\`)
		if !hasOtherEscapes {
			quoted = strings.ReplaceAll(quoted, `\\`, `\`)
		}
		out.WriteString(quoted)
	}
}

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
