package cli

import (
	"os"

	"golang.org/x/term"
)

// keyboardPath names the console's input.
const keyboardPath = "CONIN$"

// isForegroundTerminal reports whether a file is a console, which has no background.
func isForegroundTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
