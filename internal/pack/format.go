package pack

import (
	"path/filepath"
	"strings"

	"github.com/treesync/treesync/internal/option"
)

// extensions maps the endings of archives' names to their formats.
var extensions = []struct {
	suffix string
	format option.Pack
}{
	{".zip", option.PackZip},
	{".jar", option.PackZip},
	{".war", option.PackZip},
	{".tar", option.PackTar},
	{".tar.gz", option.PackTarGz},
	{".tgz", option.PackTarGz},
	{".tar.zst", option.PackTarZst},
	{".tzst", option.PackTarZst},
}

// FormatOf returns the format that a name's extension stands for, or "" if there is none.
func FormatOf(name string) option.Pack {
	name = strings.ToLower(name)
	for _, known := range extensions {
		if strings.HasSuffix(name, known.suffix) && name != known.suffix {
			return known.format
		}
	}
	return ""
}

// isJarName reports whether Java will look for a manifest at the start of a zip with this name.
func isJarName(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return extension == ".jar" || extension == ".war"
}
