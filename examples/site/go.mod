module example.com/site

go 1.26.0

require (
	github.com/bep/overlayfs v0.11.0
	github.com/treesync/treesync v0.0.0
	github.com/spf13/afero v1.15.0
)

require (
	github.com/bmatcuk/doublestar/v4 v4.10.9 // indirect
	github.com/fsnotify/fsnotify v1.10.1 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/moby/patternmatcher v0.6.1 // indirect
	github.com/rogpeppe/go-internal v1.14.1 // indirect
	github.com/ulikunitz/xz v0.5.18 // indirect
	golang.org/x/sync v0.23.0 // indirect
	golang.org/x/sys v0.47.0 // indirect
	golang.org/x/text v0.42.0 // indirect
)

replace github.com/treesync/treesync => ../..
