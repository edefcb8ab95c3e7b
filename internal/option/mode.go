package option

import (
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

// ParseMode reads permission bits in octal: 755, 0755 and 0o755 are one mode.
func ParseMode(text string) (fs.FileMode, error) {
	digits := strings.TrimPrefix(strings.ToLower(text), "0o")
	mode, err := strconv.ParseUint(digits, 8, 32)
	if err != nil || len(digits) < 3 || mode == 0 || mode > uint64(fs.ModePerm) {
		return 0, fmt.Errorf("%q is not a mode: give three octal digits from 001 to 777, such as 644", text)
	}
	return fs.FileMode(mode), nil
}

// ModeChanges is a list of symbolic modes, as chmod(1) takes it.
type ModeChanges []modeChange

type modeChange struct {
	// who is the bits of the classes that are named, or zero if none is.
	who fs.FileMode
	// op is '+', '-' or '=', and what is letters of "rwxX", or one of "ugo".
	op   byte
	what string
}

var (
	modeClause = regexp.MustCompile(`^([ugoa]*)((?:[-+=](?:[ugo]|[rwxX]*))+)$`)
	modeAction = regexp.MustCompile(`[-+=][^-+=]*`)
)

// usualUmask limits a change that names no class. The real one cannot be read
// without setting it, which a library may not do.
const usualUmask = 0o022

// ParseModeChanges reads text such as "u=rwX,go=rX". The empty text changes nothing.
func ParseModeChanges(text string) (ModeChanges, error) {
	if text == "" {
		return nil, nil
	}
	classes := map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777}
	var changes ModeChanges
	for clause := range strings.SplitSeq(text, ",") {
		parts := modeClause.FindStringSubmatch(clause)
		if parts == nil {
			return nil, fmt.Errorf("%q is not a symbolic mode of the letters r, w, x and X, such as u+w or u=rwX,go=rX", clause)
		}
		var who fs.FileMode
		for _, class := range parts[1] {
			who |= classes[class]
		}
		for _, action := range modeAction.FindAllString(parts[2], -1) {
			changes = append(changes, modeChange{who: who, op: action[0], what: action[1:]})
		}
	}
	return changes, nil
}

// Apply returns the permissions that the changes make of perm.
func (m ModeChanges) Apply(perm fs.FileMode, isDir bool) fs.FileMode {
	for _, change := range m {
		cleared, reach := change.who, change.who
		if change.who == 0 {
			cleared, reach = 0o777, 0o777&^usualUmask
		}
		bits := change.bits(perm, isDir) * 0o111 & reach
		switch change.op {
		case '+':
			perm |= bits
		case '-':
			perm &^= bits
		default:
			perm = perm&^cleared | bits
		}
	}
	return perm
}

// bits returns the three bits that the change names, for an entry that has perm so far.
func (c modeChange) bits(perm fs.FileMode, isDir bool) (bits fs.FileMode) {
	for _, letter := range c.what {
		switch letter {
		case 'r':
			bits |= 4
		case 'w':
			bits |= 2
		case 'x':
			bits |= 1
		case 'X':
			if isDir || perm&0o111 != 0 {
				bits |= 1
			}
		case 'u':
			bits = perm >> 6 & 7
		case 'g':
			bits = perm >> 3 & 7
		case 'o':
			bits = perm & 7
		}
	}
	return bits
}
