package fsys

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// NameError says why Windows cannot have a name. It is an fs.ErrInvalid.
type NameError string

func (e NameError) Error() string { return string(e) }
func (NameError) Unwrap() error   { return fs.ErrInvalid }

// MaxName is the most UTF-16 units in a name.
const MaxName = 255

// WideName returns a name as the kernel takes it. It refuses one that would lead
// to another file, such as "a:b", which is a stream of "a".
func WideName(name string) ([]uint16, error) {
	for _, c := range name {
		if c < ' ' || strings.ContainsRune(`<>:"/\|?*`, c) {
			return nil, NameError(fmt.Sprintf("Windows allows no %s in a name; rename or exclude it", showRune(c)))
		}
	}
	wide, err := syscall.UTF16FromString(name)
	if err != nil || syscall.UTF16ToString(wide) != name {
		return nil, NameError("Windows allows only Unicode names, and this is not UTF-8; rename or exclude it")
	}
	wide = wide[:len(wide)-1]
	if len(wide) > MaxName {
		return nil, syscall.ENAMETOOLONG
	}
	return wide, nil
}

func showRune(c rune) string {
	if c < ' ' {
		return "control character"
	}
	return "'" + string(c) + "'"
}

// CheckNewName also refuses the names that the kernel would store, but that most
// programs could then neither open nor delete. Those that exist work as any other.
func CheckNewName(name string) error {
	if _, err := WideName(name); err != nil {
		return err
	}
	if strings.HasSuffix(name, ".") || strings.HasSuffix(name, " ") {
		return NameError("Windows allows no dot or space at the end of a name; rename or exclude it")
	}
	if !filepath.IsLocal(name) {
		return NameError("Windows reserves this name for a device; rename or exclude it")
	}
	return nil
}

// WhyInvalid says what is wrong with a name that ValidName turns down.
func WhyInvalid(name string) error {
	if err := CheckNewName(name); err != nil {
		return err
	}
	return fs.ErrInvalid
}

const errNotPermitted = windows.ERROR_PRIVILEGE_NOT_HELD
