package main

import (
	"context"

	"github.com/bep/overlayfs"
	"github.com/spf13/afero"

	"github.com/treesync/treesync/pkg/treesync"
)

// publish lays the site's files over the theme's in the root of public, and deletes
// all else there but CNAME. Given some paths, it syncs only those, and deletes nothing.
func publish(ctx context.Context, site, theme, public afero.Fs, paths ...string) (treesync.Result, error) {
	static := overlayfs.New(overlayfs.Options{Fss: []afero.Fs{site, theme}})
	return treesync.Sync(ctx, treesync.Spec{
		From:       []treesync.Source{{Filesystem: static, Files: paths}},
		Filesystem: public,
		Into:       "/",
		AllowRoot:  true,
		Chmod:      "u+w", // A theme from the module cache is read-only.
		Preserve:   treesync.Filter{Include: []string{"CNAME"}},
		NoDelete:   paths != nil,
	})
}
