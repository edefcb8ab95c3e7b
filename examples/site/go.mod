module example.com/site

go 1.26.0

require (
	github.com/bep/overlayfs v0.11.0
	github.com/treesync/treesync v0.0.0
	github.com/spf13/afero v1.15.0
)

replace github.com/treesync/treesync => ../..
