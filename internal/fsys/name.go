package fsys

import (
	"math/rand/v2"
	"path/filepath"
	"runtime"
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

// ValidName reports whether a name can be an entry of a directory on this system.
func ValidName(name string) bool {
	// Windows drops such an ending from a path, which would then lead to another file.
	losesItsEnd := runtime.GOOS == "windows" && strings.TrimRight(name, ". ") != name
	isOneName := !strings.ContainsAny(name, "\x00/"+string(filepath.Separator))
	return name != "." && isOneName && !losesItsEnd && filepath.IsLocal(name)
}
