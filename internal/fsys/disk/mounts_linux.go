package disk

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mountTable is the process's mounts, the oldest first.
type mountTable []mountEntry

type mountEntry struct {
	device uint64
	// root is the directory of the volume that shows at point.
	root, point string
	volumeType  string
	// source is what was mounted, in words that are the volume's own.
	source string
}

// readMountTable returns nil without /proc.
func readMountTable() mountTable {
	text, _ := os.ReadFile("/proc/self/mountinfo")
	return parseMountTable(string(text))
}

// parseMountTable reads lines such as "50 32 0:44 / /mnt rw shared:1 - fuse /src rw".
func parseMountTable(text string) (table mountTable) {
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(line, " - ")
		mount, volume := strings.Split(before, " "), strings.Split(after, " ")
		if len(mount) < 5 || len(volume) < 2 {
			continue
		}
		var major, minor uint32
		if _, err := fmt.Sscanf(mount[2], "%d:%d", &major, &minor); err != nil {
			continue
		}
		table = append(table, mountEntry{
			device:     unix.Mkdev(major, minor),
			root:       unescape(mount[3]),
			point:      unescape(mount[4]),
			volumeType: volume[0],
			source:     unescape(volume[1]),
		})
	}
	return table
}

// unescape turns each backslash and three octal digits into their byte.
func unescape(field string) string {
	var plain strings.Builder
	for {
		before, after, isEscaped := strings.Cut(field, `\`)
		plain.WriteString(before)
		if !isEscaped || len(after) < 3 {
			return plain.String()
		}
		code, _ := strconv.ParseUint(after[:3], 8, 8) // The kernel escapes the backslash too.
		plain.WriteByte(byte(code))
		field = after[3:]
	}
}

// find returns the first mount of a device, or the zero entry.
func (t mountTable) find(device uint64) (_ mountEntry, isListed bool) {
	for _, mount := range t {
		if mount.device == device {
			return mount, true
		}
	}
	return mountEntry{}, false
}
