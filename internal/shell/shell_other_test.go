//go:build !unix

package shell

import "testing"

func needOwnGroup(*testing.T) {}
