package option

// Pack is the format of an archive that is a destination. The zero Pack makes it a directory.
type Pack string

// The formats. PackAuto goes by the extension of the archive's name.
const (
	PackAuto   Pack = "auto"
	PackZip    Pack = "zip"
	PackTar    Pack = "tar"
	PackTarGz  Pack = "tar.gz"
	PackTarZst Pack = "tar.zst"
)
