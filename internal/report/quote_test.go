package report

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWindowsPathsAreShownAsTheyWereGiven(t *testing.T) {
	for _, path := range []string{`C:\new\temp`, `C:\`, `\\server\share\`, `\\?\C:\x41`, `a\\b`, `é\ü`, ``} {
		assert.Equal(t, `"`+path+`"`, quote(path, '\\'))
		assert.Equal(t, strconv.Quote(path), quote(path, '/'))
	}
}

func TestOtherEscapesStayUnambiguous(t *testing.T) {
	for _, path := range []string{"a\\b\n", `say "a\b"`, "a\\\xff"} {
		assert.Equal(t, strconv.Quote(path), quote(path, '\\'))
	}
}
