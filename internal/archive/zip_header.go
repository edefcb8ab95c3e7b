package archive

import (
	"archive/zip"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/treesync/treesync/internal/fsys"
)

// This file reads the name, mode and time of a zip's entry as Info-ZIP's unzip does.

// The systems on which an entry may have been made.
const (
	systemFAT   = 0
	systemUnix  = 3
	systemHPFS  = 6
	systemNTFS  = 10
	systemMVS   = 11 // Info-ZIP means NTFS by it.
	systemVFAT  = 14
	systemMacOS = 19
)

// The extra fields of an entry.
const (
	fieldTimestamp   = 0x5455
	fieldOldUnix     = 0x5855
	fieldUnicodePath = 0x7075
)

func systemOf(stored *zip.File) uint16 { return stored.CreatorVersion >> 8 }

func isFromWindows(stored *zip.File) bool {
	return slices.Contains([]uint16{systemFAT, systemHPFS, systemNTFS, systemMVS, systemVFAT}, systemOf(stored))
}

func zipPath(stored *zip.File) string {
	name := decodeName(stored)
	// git archive and Java claim to be on FAT wherever they run, but they separate names by slashes.
	if isFromWindows(stored) && !strings.Contains(name, "/") {
		return strings.ReplaceAll(name, `\`, "/")
	}
	return name
}

func decodeName(stored *zip.File) string {
	const flagUTF8 = 0x800
	if stored.Flags&flagUTF8 != 0 {
		return stored.Name
	}
	if name := unicodePath(stored); name != "" {
		return name
	}
	// Many tools write UTF-8 without saying so, and a real name in code page 437 is hardly ever valid as that.
	if !isFromWindows(stored) || utf8.ValidString(stored.Name) {
		return stored.Name
	}
	name, _ := charmap.CodePage437.NewDecoder().String(stored.Name) // Every byte has a meaning.
	return name
}

// unicodePath returns the name in the Unicode path field, unless the entry has been renamed since.
func unicodePath(stored *zip.File) string {
	const version, nameOffset = 1, 5
	field := extraField(stored, fieldUnicodePath)
	if len(field) < nameOffset || field[0] != version {
		return ""
	}
	if binary.LittleEndian.Uint32(field[1:]) != crc32.ChecksumIEEE([]byte(stored.Name)) {
		return ""
	}
	return string(field[nameOffset:])
}

func extraField(stored *zip.File, wanted uint16) []byte {
	for extra := stored.Extra; len(extra) >= 4; {
		id, size := binary.LittleEndian.Uint16(extra), int(binary.LittleEndian.Uint16(extra[2:]))
		extra = extra[4:]
		if size > len(extra) {
			break
		}
		if id == wanted {
			return extra[:size]
		}
		extra = extra[size:]
	}
	return nil
}

// zipTime prefers a Unix timestamp to the DOS time, which has no zone and counts in steps of 2 seconds.
func zipTime(stored *zip.File) time.Time {
	const hasModified = 1
	dos := dosTime(stored.ModifiedDate, stored.ModifiedTime) // Modified does not tell which field it came from.
	var seconds []byte
	if field := extraField(stored, fieldTimestamp); len(field) >= 5 && field[0]&hasModified != 0 {
		seconds = field[1:]
	} else if field := extraField(stored, fieldOldUnix); len(field) >= 8 {
		seconds = field[4:]
	} else {
		return dos
	}
	// The field does not say whether it has a sign, so past 2038 the DOS time must agree.
	const lastYearOfInt32 = 2038
	exact := binary.LittleEndian.Uint32(seconds)
	if int32(exact) < 0 && dos.Year() < lastYearOfInt32 {
		return dos
	}
	return time.Unix(int64(exact), 0)
}

func dosTime(date, clock uint16) time.Time {
	year, month, day := 1980+int(date>>9), time.Month(max(date>>5&0xf, 1)), int(date&0x1f)
	hour, minute, second := int(clock>>11), int(clock>>5&0x3f), int(clock&0x1f)*2
	return time.Date(year, month, day, hour, minute, second, 0, time.Local)
}

// The attributes of an entry: Unix's in the upper half, and DOS's in the lower.
const (
	unixTypeMask = 0o170000
	unixDir      = 0o040000
	unixLink     = 0o120000
	dosReadOnly  = 0x01
	dosDir       = 0x10
)

// zipMode takes anything but a directory or a link for a file: zip stores what it read from a pipe as a FIFO.
func zipMode(stored *zip.File, path string) (fsys.Type, fs.FileMode) {
	unixMode, dosMode := stored.ExternalAttrs>>16, stored.ExternalAttrs&0xff
	isEmpty := stored.UncompressedSize64 == 0
	isFromUnix := systemOf(stored) == systemUnix || systemOf(stored) == systemMacOS
	isMarkedDir := dosMode&dosDir != 0
	if isFromUnix {
		isMarkedDir = unixMode&unixTypeMask == unixDir
	}
	kind, usualPerm := fsys.File, usualFilePerm
	if strings.HasSuffix(path, "/") || (isMarkedDir && isEmpty) {
		kind, usualPerm = fsys.Directory, usualDirPerm
	}
	unixPerm := fs.FileMode(unixMode).Perm()
	if !isFromUnix {
		if dosMode&dosReadOnly != 0 {
			usualPerm &^= 0o222
		}
		// Some tools on Unix claim to be on FAT. Their mode counts if it agrees with the DOS attributes.
		hasUnixMode := systemOf(stored) == systemFAT && unixPerm&0o700 == usualPerm&0o700
		if !hasUnixMode {
			return kind, usualPerm
		}
	}
	if kind == fsys.File && unixMode&unixTypeMask == unixLink && !isEmpty {
		kind = fsys.Symlink
	}
	return kind, cmp.Or(unixPerm, usualPerm)
}
