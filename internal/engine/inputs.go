package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/internal/identity"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
)

// This file finds what a job names besides its destination: the sources, the
// backup directory, the cache, the trash and the paths to protect.

// OpenSources finds the sources as they are now, for a look at their filters that is no run.
func (j *Job) OpenSources(ctx context.Context) (*source.Tree, error) {
	inputs, err := j.SourceInputs()
	if err != nil {
		return nil, err
	}
	inputs.FiltersOnly = true
	return j.Open(ctx, &j.Sources, inputs)
}

// SourceInputs returns the inputs for a reading of the sources that is no run: a new
// log, and the destination or the archive, if the job has one.
func (j *Job) SourceInputs() (inputs source.Inputs, err error) {
	inputs.Log = j.newLog()
	switch {
	case j.Into == "":
	case j.Pack != "":
		inputs.Archive, _ = fsys.Locate(j.FS, j.into()) // What cannot be reached lies in no source.
	default:
		inputs.Dest, err = locateDir(j.FS, j.into(), "the destination")
	}
	return inputs, err
}

// Open opens the job's sources, or some of them, with its own directories left out.
func (j *Job) Open(ctx context.Context, sources *source.Config, inputs source.Inputs) (*source.Tree, error) {
	backup, err := j.locateBackup(inputs.Dest)
	if err != nil {
		return nil, err
	}
	inputs.Backup = backup
	inputs.Cache, _ = j.locateOwnDir(j.CacheDir, inputs.Dest) // A run can do without.
	if inputs.Trash, err = j.locateOwnDir(j.TrashDir, inputs.Dest); err != nil {
		return nil, err
	}
	inputs.MayLieInDest = j.NoDelete
	tree, err := source.Open(ctx, sources, inputs)
	if err != nil || backup == nil {
		return tree, err
	}
	for _, root := range tree.Roots {
		if isSame(root.At, backup) {
			tree.Close()
			return nil, report.Refuse(report.ErrOverlap, root.Path,
				fmt.Sprintf("the source %s is the backup directory", report.Quote(root.Path)), "keep the backups elsewhere")
		}
	}
	return tree, nil
}

func isSame(a, b *fsys.Location) bool {
	below, within := identity.Within(a, b)
	return within && below == ""
}

func (j *Job) locateBackup(dest *fsys.Location) (*fsys.Location, error) {
	if j.BackupDir == "" {
		return nil, nil
	}
	path := j.Path(j.BackupDir)
	backup, err := locateDir(j.FS, path, "the backup directory")
	if err != nil {
		return nil, err
	}
	if dest == nil {
		return backup, nil
	}
	if _, inside := identity.MayBeWithin(dest, backup); inside {
		return nil, report.Refuse(report.ErrOverlap, path,
			fmt.Sprintf("the backup directory %s is the destination or holds it", report.Quote(path)), "keep the backups in a directory of their own")
	}
	return backup, nil
}

// onDisk returns where the cache or the trash is, which is on disk wherever the destination is.
func (j *Job) onDisk(given string) (on fsys.Writable, path string) {
	if j.FS.Caps().Disk {
		return j.FS, j.Path(given)
	}
	return disk.New(), given // Dir is a path on another filesystem.
}

// locateOwnDir finds the cache or the trash, or returns nil if there is none that can be used.
// The error is a fault that leaves this unknown.
func (j *Job) locateOwnDir(given string, dest *fsys.Location) (*fsys.Location, error) {
	if given == "" {
		return nil, nil
	}
	on, path := j.onDisk(given)
	dir, err := locateDir(on, path, "")
	if fsys.IsFault(err) {
		return nil, err
	}
	if err != nil || (dest != nil && isSame(dir, dest)) {
		return nil, nil
	}
	for _, from := range j.Sources.Sources {
		if info, err := from.FS.Stat(from.Path); err != nil || info.ID.Inode != dir.Info.ID.Inode {
			continue // This spares nearly every source a look at its ancestors.
		}
		if at, _ := from.Locate(); at != nil && isSame(dir, at) {
			return nil, nil
		}
	}
	return dir, nil
}

// KeepRules returns the job's rules, with what the sync itself needs protected.
func (j *Job) KeepRules(dest *fsys.Location) (plan.KeepRules, error) {
	cache, _ := j.locateOwnDir(j.CacheDir, dest) // A run can do without.
	trash, err := j.locateOwnDir(j.TrashDir, dest)
	if err != nil {
		return plan.KeepRules{}, err
	}
	return j.keepRules(dest, cache, trash, nil)
}

// keepRules is KeepRules for a run that has found the cache and the trash, which may be nil, and some sources.
func (j *Job) keepRules(dest, cache, trash *fsys.Location, found []*source.Root) (plan.KeepRules, error) {
	var needed []*fsys.Location
	for given, dir := range map[string]*fsys.Location{j.CacheDir: cache, j.TrashDir: trash} {
		if dir == nil {
			continue
		}
		needed = append(needed, dir)
		if on, path := j.onDisk(given); path != dir.Path { // A real path leads through no link.
			needed = append(needed, fsys.LinksOn(on, path)...)
		}
	}
	for _, from := range j.Sources.Sources {
		isReal := func(root *source.Root) bool {
			return root.Index == from.Index && root.At.Path == from.Path && !root.At.FS.Caps().LinksInPaths
		}
		if from.FS == j.FS && !slices.ContainsFunc(found, isReal) {
			needed = append(needed, fsys.LinksOn(j.FS, from.Path)...)
		}
	}
	for _, given := range slices.Concat([]string{j.BackupDir}, j.Sources.IgnoreFiles, j.Protect) {
		if given == "" {
			continue
		}
		path := j.Path(given)
		needed = append(needed, fsys.LinksOn(j.FS, path)...)
		at, err := fsys.Locate(j.FS, path)
		if err == nil {
			needed = append(needed, at)
		} else if !fsys.BadPath(err) && !errors.Is(err, fs.ErrPermission) {
			return plan.KeepRules{}, report.Failure("reach", path, err)
		}
	}
	rules := j.Rules
	rules.ChangesKind = j.Allowed().Has(option.TypeChange)
	if rules.NoDelete && rules.ChangesKind { // Only then can a destination hold the home directory, and lose it.
		if home, err := fsys.Locate(j.FS, homeDir()); err == nil && home.Exists() {
			needed = append(needed, home)
		}
	}
	rules.Protected = pathtree.Tree{}
	for _, at := range needed {
		if path, inside := identity.MayBeWithin(at, dest); inside && path != "" {
			rules.Protected.Cover(path)
		}
	}
	return rules, nil
}
