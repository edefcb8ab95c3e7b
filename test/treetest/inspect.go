package treetest

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
)

// Require checks that a directory holds exactly the tree.
func (s *Sandbox) Require(dir string, want Tree) {
	s.t.Helper()
	require.Equal(s.t, want.WithParents(), s.Read(dir), "the contents of %s", dir)
}

// Info describes an entry without following it.
func (s *Sandbox) Info(path string) fsys.Info {
	s.t.Helper()
	return s.describe(s.Path(path))
}

func (s *Sandbox) describe(path string) fsys.Info {
	dir, err := virtual.FromAfero(s.Files, 0).OpenRoot(filepath.Dir(path))
	require.NoError(s.t, err)
	info, err := dir.Stat(filepath.Base(path))
	require.NoError(s.t, err)
	require.NoError(s.t, dir.Close())
	return info
}

// Fingerprint describes all in a directory so closely that any write to it
// shows: content, mode, identity and both times.
func (s *Sandbox) Fingerprint(dir string) Tree {
	s.t.Helper()
	tree := s.Read(dir)
	if tree == nil {
		return nil
	}
	require.NoError(s.t, s.walk(s.Path(dir), "", func(name, path string, _ fs.FileInfo) error {
		info := s.describe(path)
		tree[name] += fmt.Sprintln("", info.Perm, info.ID, info.Modified.UnixNano(), info.Changed.UnixNano())
		return nil
	}))
	return tree
}

// WithoutDirTimes returns a fingerprint less the times of its directories.
func WithoutDirTimes(fingerprint Tree) Tree {
	tree := maps.Clone(fingerprint)
	for name, text := range tree {
		if fields := strings.Fields(text); strings.HasSuffix(name, "/") {
			tree[name] = strings.Join(fields[:len(fields)-2], " ")
		}
	}
	return tree
}

// Chmod sets an entry's mode.
func (s *Sandbox) Chmod(path string, mode fs.FileMode) {
	s.t.Helper()
	require.NoError(s.t, s.Files.Chmod(s.Path(path), mode))
}

// Stored returns what the sandbox makes of a mode. Windows stores only whether a file is read-only.
func (s *Sandbox) Stored(mode fs.FileMode, entryType fsys.Type) fs.FileMode {
	_, isOnDisk := s.Files.(*afero.OsFs)
	switch {
	case HasModes || !isOnDisk:
		return mode
	case entryType != fsys.File:
		return 0o777
	case mode&0o200 == 0:
		return 0o444
	}
	return 0o666
}

// RequireMode checks an entry's mode, as far as the system stores it.
func (s *Sandbox) RequireMode(path string, want fs.FileMode) {
	s.t.Helper()
	info := s.Info(path)
	require.Equal(s.t, s.Stored(want, info.Type), info.Perm, "the mode of %s", path)
}

// Touch sets a file's modification time.
func (s *Sandbox) Touch(path string, modified time.Time) {
	s.t.Helper()
	before, err := s.Files.Stat(s.Path(path))
	require.NoError(s.t, err)
	require.NoError(s.t, s.Files.Chtimes(s.Path(path), modified, modified))
	if !HasModes && before.Mode()&0o200 == 0 {
		s.Chmod(path, before.Mode().Perm()) // Wine has just cleared the read-only attribute.
	}
}

// Remove removes an entry with all that is in it.
func (s *Sandbox) Remove(path string) {
	s.t.Helper()
	require.NoError(s.t, s.Files.RemoveAll(s.Path(path)))
}

// Rename moves an entry.
func (s *Sandbox) Rename(from, to string) {
	s.t.Helper()
	require.NoError(s.t, s.Files.Rename(s.Path(from), s.Path(to)))
}

// Age waits until all in some directories is old enough for the record to hold it.
func (s *Sandbox) Age(dirs ...string) {
	s.t.Helper()
	var newest time.Time
	for _, dir := range dirs {
		require.NoError(s.t, s.walk(s.Path(dir), "", func(_, path string, _ fs.FileInfo) error {
			if changed := s.describe(path).Changed; changed.After(newest) {
				newest = changed
			}
			return nil
		}))
	}
	// The condition is the clock itself: a file's age.
	passed := newest.Add(fsys.StepOf(newest))
	time.Sleep(time.Until(passed))
	fsys.AwaitClock(passed)
}

// RequireMentions checks that a message holds each text. A slash in one also
// stands for the system's separator.
func RequireMentions(t T, message string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(filepath.ToSlash(message), text) {
			require.Contains(t, message, text)
		}
	}
}
