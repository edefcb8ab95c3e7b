package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts the test binary on PATH as treesync.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"treesync": main})
}
