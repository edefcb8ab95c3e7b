package fsys

import (
	"math/rand/v2"
	"strconv"
	"strings"
)

// TempPrefix starts the name of whatever is still being written.
const TempPrefix = ".treesync-tmp-"

// TempName returns a new temporary name for a directory so many levels below the
// root that its run has locked. Another run can then tell whose the name is.
func TempName(depth int) string {
	return TempPrefix + strconv.FormatUint(rand.Uint64()>>16, 36) + "+" + strconv.Itoa(depth)
}

// TempDepth returns the depth that TempName was given, if the name is one of its.
func TempDepth(name string) (depth int, ok bool) {
	_, digits, _ := strings.Cut(name, "+")
	depth, err := strconv.Atoi(digits)
	return depth, err == nil && depth >= 0
}
