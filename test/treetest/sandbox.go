// Package treetest lets tests be written as trees in, trees out, on every backend.
package treetest

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/disk"
	"github.com/treesync/treesync/pkg/treesync"
)

// Tree maps slash-separated paths to contents. A path that ends in a slash is a
// directory, and a content that starts with LinkTo is a symbolic link.
type Tree map[string]string

const (
	// LinkTo starts the content of a link: LinkTo + "target".
	LinkTo = "-> "
	// Special is the content of a FIFO, socket or device.
	Special = "<special>"
)

// WithParents returns the tree with every directory spelt out, as Read does.
func (t Tree) WithParents() Tree {
	whole := Tree{}
	for path, content := range t {
		whole[path] = content
		for i := range len(path) {
			if path[i] == '/' {
				whole[path[:i+1]] = ""
			}
		}
	}
	return whole
}

// T is what the helpers need of a test, or of a property.
type T interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// Backend is one of the ways in which the engine reaches files.
type Backend string

const (
	// Native is the disk, with the calls that the command uses.
	Native Backend = "native"
	// Portable is the disk without the system's special calls: on Linux, what macOS
	// and the BSDs run, and on Windows, what volumes other than NTFS do.
	Portable Backend = "portable"
	// Memory is afero's MemMapFs.
	Memory Backend = "memory"
)

// Backends lists them all, and OnDisk those with links and permissions.
var (
	Backends = []Backend{Native, Portable, Memory}
	OnDisk   = []Backend{Native, Portable}
)

// Sandbox is a scratch folder. All its paths are relative to Root.
type Sandbox struct {
	Root string
	// Files is how the test reaches the folder, and Engine how treesync does.
	Files  afero.Fs
	Engine afero.Fs
	t      T
}

// Each runs a test on each of the backends, in a sandbox of its own.
func Each(t *testing.T, backends []Backend, test func(*testing.T, *Sandbox)) {
	for _, backend := range backends {
		t.Run(string(backend), func(t *testing.T) { test(t, New(t, backend)) })
	}
}

// New makes an empty sandbox, which is removed when the test ends.
func New(t T, backend Backend) *Sandbox {
	t.Helper()
	if backend == Memory {
		memory := afero.NewMemMapFs()
		require.NoError(t, memory.Mkdir("/sandbox", 0o755))
		return &Sandbox{Root: "/sandbox", Files: memory, Engine: memory, t: t}
	}
	dir, err := os.MkdirTemp("", "treesync-test-")
	require.NoError(t, err)
	root, err := filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, removeAll(root)) })
	s := &Sandbox{Root: root, Files: afero.NewOsFs(), t: t}
	if backend == Portable {
		s.Engine = Through(disk.Portable())
	}
	return s
}

// removeAll copes with directories that a test has made read-only.
func removeAll(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(root)
}

// Through returns a value for Spec.Filesystem that makes the engine use a given backend.
func Through(backend fsys.Writable) afero.Fs { return provider{backend: backend} }

type provider struct {
	afero.Fs
	backend fsys.Writable
}

func (p provider) Backend() fsys.Writable { return p.backend }

// Path returns the whole path of something in the sandbox.
func (s *Sandbox) Path(path string) string { return filepath.Join(s.Root, filepath.FromSlash(path)) }

// Relative undoes Path.
func (s *Sandbox) Relative(path string) string {
	return strings.TrimPrefix(filepath.ToSlash(path), filepath.ToSlash(s.Root)+"/")
}

// Spec returns a spec that syncs src into dst.
func (s *Sandbox) Spec() treesync.Spec {
	return treesync.Spec{From: []treesync.Source{{Path: "src"}}, Into: "dst", Dir: s.Root, Filesystem: s.Engine}
}

// Write adds the tree to the sandbox. New files get mode 644, and new directories 755.
// It skips the test if the volume cannot hold the tree.
func (s *Sandbox) Write(tree Tree) {
	s.t.Helper()
	tree = tree.WithParents()
	s.NeedToHold(tree)
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		path, mode := s.Path(name), fs.FileMode(0o644)
		_, missing := s.Files.Stat(path)
		if target, isLink := strings.CutPrefix(tree[name], LinkTo); isLink {
			require.NoError(s.t, os.Symlink(target, path))
			continue
		}
		if strings.HasSuffix(name, "/") {
			mode = 0o755
			require.NoError(s.t, s.Files.MkdirAll(path, mode))
		} else {
			require.NoError(s.t, afero.WriteFile(s.Files, path, []byte(tree[name]), mode))
		}
		if missing != nil {
			s.Chmod(name, mode) // Whatever the umask is.
		}
	}
}

// Read returns what is in a directory, or nil if there is none.
func (s *Sandbox) Read(dir string) Tree {
	s.t.Helper()
	tree, err := s.TryRead(dir)
	require.NoError(s.t, err)
	return tree
}

// TryRead is Read for a directory that may be changing.
func (s *Sandbox) TryRead(dir string) (Tree, error) {
	if _, err := s.Files.Stat(s.Path(dir)); os.IsNotExist(err) {
		return nil, nil
	}
	tree := Tree{}
	return tree, s.walk(s.Path(dir), "", func(name, path string, info fs.FileInfo) (err error) {
		switch {
		case info.IsDir():
			tree[name] = ""
		case info.Mode()&fs.ModeSymlink != 0:
			tree[name], err = os.Readlink(path)
			tree[name] = LinkTo + slashed(tree[name])
		case info.Mode().IsRegular():
			content, readErr := afero.ReadFile(s.Files, path)
			tree[name], err = string(content), readErr
		default:
			tree[name] = Special
		}
		return err
	})
}

// slashed spells a link's target as a Tree does.
func slashed(target string) string {
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.ToSlash(target)
}

func (s *Sandbox) walk(dir, prefix string, visit func(name, path string, info fs.FileInfo) error) error {
	infos, err := afero.ReadDir(s.Files, dir)
	for i := 0; i < len(infos) && err == nil; i++ {
		name, path := prefix+infos[i].Name(), filepath.Join(dir, infos[i].Name())
		if infos[i].IsDir() {
			name += "/"
		}
		if err = visit(name, path, infos[i]); err == nil && infos[i].IsDir() {
			err = s.walk(path, name, visit)
		}
	}
	return err
}
