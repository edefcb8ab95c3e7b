package watch

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/treesync/treesync/internal/engine"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/gitfiles"
)

// describeRoots describes what decides where the watches belong, and sends no
// event itself: the sources' roots, and the files with rules for them.
func describeRoots(job *engine.Job) string {
	var d description
	for _, from := range job.Sources.Sources {
		resolved := d.add(from.FS, from.Path, from.Unpack)
		for _, name := range job.Sources.IgnoreFiles {
			d.add(from.FS, fsys.Join(from.Path, name), true)
		}
		if job.Sources.Git && resolved != "" {
			d.addRepository(from.FS, resolved)
		}
	}
	for _, name := range job.Sources.IgnoreFiles {
		d.add(job.FS, job.Path(name), true)
	}
	return d.String()
}

type description struct{ strings.Builder }

// addRepository describes the files outside a directory that decide what Git lists in it.
func (d *description) addRepository(on fsys.Filesystem, dir string) {
	for _, path := range gitfiles.Inputs(dir) {
		d.add(on, path, true)
	}
}

// add describes where a path leads and, if asked, which version of a file is
// there. It returns the real path, or "" if there is none on the disk.
func (d *description) add(on fsys.Filesystem, path string, withVersion bool) string {
	if !on.Caps().Disk {
		return ""
	}
	resolved, err := on.RealPath(path)
	if err != nil {
		fmt.Fprintln(d, "missing")
		return ""
	}
	info, _ := on.Stat(resolved) // What has just gone is described by zeros.
	fmt.Fprintln(d, resolved, info.Type)
	if info.Type == fsys.File && withVersion {
		fmt.Fprintln(d, info.ID, info.Size, info.Modified.UnixNano(), info.Changed.UnixNano())
	}
	if info.Type == fsys.File { // It is watched through its directory.
		info, _ = on.Stat(filepath.Dir(resolved))
	}
	fmt.Fprintln(d, info.ID)
	return resolved
}
