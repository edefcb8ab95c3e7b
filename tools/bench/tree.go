//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/afero"
)

const fanOut = 20

var (
	disk  = afero.NewOsFs()
	stems = []string{"api", "button", "client", "config", "index", "layout", "main", "request_handler", "util"}
	// Repeats make an extension more common.
	extensions = []string{"css", "go", "go", "html", "js", "js", "js", "json", "md", "png", "svg", "ts", "ts", "txt", "xml", "yaml"}
)

// shape describes a tree to generate. Sizes are spread evenly around size.
type shape struct {
	files, perDir, size, spread int
	// prefix starts each file's name.
	prefix string
}

func smallFiles(n int) shape { return shape{files: n, perDir: 20, size: 2048, spread: 1024} }

// tree is a source: its root and the relative paths of its files.
type tree struct {
	root  string
	files []string
	label string // what the table calls it
	// archive, unless empty, holds the tree, and is what the tools are given.
	archive string
}

func (t tree) input() string { return cmp.Or(t.archive, t.root) }

// generate writes a tree whose names and bytes depend only on s and seed.
func generate(ctx context.Context, fsys afero.Fs, root string, s shape, seed uint64) (tree, error) {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	noise := rand.NewChaCha8(key)
	random := rand.New(noise)
	buffer := make([]byte, s.size+s.spread)
	t := tree{root: root, label: count(s.files)}

	for i := 0; i < s.files && ctx.Err() == nil; i++ {
		dir := dirPath(i / s.perDir)
		if i%s.perDir == 0 {
			if err := fsys.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
				return t, err
			}
		}
		name := filepath.Join(dir, fmt.Sprintf("%s%s%d.%s", s.prefix, pick(random, stems), i, pick(random, extensions)))
		path := filepath.Join(root, name)
		content := buffer[:len(buffer)-random.IntN(2*s.spread+1)]
		_, _ = noise.Read(content) // never fails
		if err := afero.WriteFile(fsys, path, content, 0o644); err != nil {
			return t, err
		}
		modified := time.Now().Add(-time.Duration(random.Int64N(int64(30 * 24 * time.Hour))))
		if err := fsys.Chtimes(path, modified, modified); err != nil {
			return t, err
		}
		t.files = append(t.files, name)
	}
	return t, ctx.Err()
}

// dirPath numbers directories breadth first, from 0 for the root.
func dirPath(n int) string {
	if n == 0 {
		return "."
	}
	return filepath.Join(dirPath((n-1)/fanOut), fmt.Sprint(stems[n%len(stems)], "-", n))
}

func pick(random *rand.Rand, from []string) string { return from[random.IntN(len(from))] }

// edit rewrites a file a line longer: rsync would miss an equal size within one second.
func (t tree) edit(name string) ([]byte, error) {
	path := filepath.Join(t.root, name)
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	content = append(content, "edited\n"...)
	return content, os.WriteFile(path, content, 0o644)
}

// A source makes a tree on the scenario's volume, or finds it there.
type source func(ctx context.Context, b *bench) (tree, error)

// kept makes a tree once for all the scenarios that use it.
func (b *bench) kept(name string, makeAt func(root string) (tree, error)) (tree, error) {
	if t, exists := b.on.sources[name]; exists {
		return t, nil
	}
	t, err := makeAt(b.newPathIn(b.on.dir))
	if err == nil {
		b.on.sources[name] = t
	}
	return t, err
}

func small(n int) source {
	return func(ctx context.Context, b *bench) (tree, error) {
		return b.kept(count(n), func(root string) (tree, error) { return generate(ctx, disk, root, smallFiles(b.scaled(n)), b.seed) })
	}
}

// shaped is for small files in a shape that one scenario uses.
func shaped(n, perDir int, prefix string) source {
	return func(ctx context.Context, b *bench) (tree, error) {
		s := smallFiles(b.scaled(n))
		s.perDir, s.prefix = perDir, prefix
		return generate(ctx, disk, b.newPath(), s, b.seed)
	}
}

func large(ctx context.Context, b *bench) (tree, error) {
	size := b.scaled(256 << 20)
	t, err := generate(ctx, disk, b.newPath(), shape{files: 4, perDir: 4, size: size}, b.seed)
	t.label += fmt.Sprintf(" of %d MiB", size>>20)
	return t, err
}

// goTree copies Go's installation or, under a -scale below 1, one package of it.
func goTree(ctx context.Context, b *bench) (tree, error) {
	return b.kept("Go", func(root string) (tree, error) {
		t := tree{root: root}
		goroot, err := firstLine(ctx, "go", "env", "GOROOT")
		if err != nil {
			return t, err
		}
		if b.scale < 1 {
			goroot = filepath.Join(goroot, "src", "net")
		}
		if err := os.CopyFS(root, os.DirFS(goroot)); err != nil {
			return t, err
		}
		err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				t.files = append(t.files, name)
			}
			return err
		})
		t.label = "Go's tree of " + count(len(t.files))
		return t, err
	})
}
