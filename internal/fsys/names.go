package fsys

import (
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// TempPrefix starts every temporary name. A user's own name may start so too: see IsTempName.
const TempPrefix = ".treesync-tmp-"

// A temporary name goes on with so many random bits in base 36, a plus sign and a depth.
const tempBits, tempBase = 48, 36

// TempName returns a new temporary name for a directory so many levels below the
// root that its run has locked. Another run can then tell whose the name is.
func TempName(depth int) string { return tempName(rand.Uint64N(1<<tempBits), depth) }

func tempName(random uint64, depth int) string {
	return TempPrefix + strconv.FormatUint(random, tempBase) + "+" + strconv.Itoa(depth)
}

// IsTempName reports whether TempName could have returned a name.
func IsTempName(name string) bool {
	_, isTemp := TempDepth(name)
	return isTemp
}

// TempDepth returns the depth that TempName was given, if it could have returned the name.
func TempDepth(name string) (depth int, isTemp bool) {
	rest, hasPrefix := strings.CutPrefix(name, TempPrefix)
	if !hasPrefix {
		return 0, false
	}
	randomText, depthText, _ := strings.Cut(rest, "+")
	random, randomErr := strconv.ParseUint(randomText, tempBase, tempBits)
	depth, depthErr := strconv.Atoi(depthText)
	if randomErr != nil || depthErr != nil || depth < 0 {
		return 0, false
	}
	return depth, name == tempName(random, depth)
}

// ValidName reports whether a name can be an entry of a directory on this system.
func ValidName(name string) bool {
	// Windows drops such an ending from a path, which would then lead to another file.
	losesItsEnd := runtime.GOOS == "windows" && strings.TrimRight(name, ". ") != name
	isOneName := !strings.ContainsAny(name, "\x00/"+string(filepath.Separator))
	return name != "." && isOneName && !losesItsEnd && filepath.IsLocal(name)
}
