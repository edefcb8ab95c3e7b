package shell

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Signal is the name of a signal, without "SIG". The zero Signal is TERM.
type Signal string

// SignalNames are the signals that can ask a server to end. The list is the same on
// every system, so that one task file serves all; Windows has no signals, and ignores it.
var SignalNames = []string{"TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "WINCH", "ALRM", "ABRT", "KILL"}

// ParseSignal reads a name such as "HUP", "hup" or "SIGHUP". No name gives the zero Signal.
func ParseSignal(name string) (Signal, error) {
	short := strings.TrimPrefix(strings.ToUpper(name), "SIG")
	if name != "" && !slices.Contains(SignalNames, short) {
		return "", fmt.Errorf("expected one of %s", strings.Join(SignalNames, ", "))
	}
	return Signal(short), nil
}

// String returns the name, as kill(1) takes it.
func (s Signal) String() string { return cmp.Or(string(s), "TERM") }
