//go:build unix

package shell

import "testing"

func needOwnGroup(t *testing.T) {
	if inForeground() {
		t.Skip("in a terminal, a command has no group of its own")
	}
}
