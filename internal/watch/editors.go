package watch

import (
	"regexp"
	"strings"
)

// editorFile matches the names of editors' swap, backup and lock files.
var editorFile = regexp.MustCompile(`(?s)^(` + strings.Join([]string{
	`.*~`,                         // backups, of many editors
	`.*\.swp|\..*\.sw([a-p]|p?x)`, // Vim's and nano's swap files
	`4913`,                        // Vim's test of a directory
	`#.*#|\.#.*`,                  // Emacs
	`.*___jb_(tmp|old|bak)___`,    // JetBrains
	`\.goutputstream-.*`,          // GNOME's editors
	`.*\.kate-swp`,                // Kate
	`\.subl.*\.tmp`,               // Sublime Text
	`.*\.crswap`,                  // editors in Chrome
	`\.~lock\..*#|~\$.*`,          // LibreOffice and Microsoft Office
}, "|") + `)$`)
