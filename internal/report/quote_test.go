package report

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestQuotedPathsAreShownAsTheyWereGiven(t *testing.T) {
	for _, path := range []string{`C:\new\temp`, `C:\`, `\\server\share\`, `\\?\C:\x41`, `a\\b`, `é\ü`, ``} {
		message := fmt.Sprintf("copy %s: %q is in %q; see %s", path, path, path, path)
		want := fmt.Sprintf(`copy %s: "%s" is in "%s"; see %s`, path, path, path, path)
		require.Equal(t, want, withSingleBackslashes(message))
	}
}

func TestOtherEscapesStayUnambiguous(t *testing.T) {
	for _, message := range []string{`"a\\b\n"`, `"say \"a\\b\""`, `one " and \\server`} {
		require.Equal(t, message, withSingleBackslashes(message))
	}
}
