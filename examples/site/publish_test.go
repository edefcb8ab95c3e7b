package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"testing"

	"github.com/spf13/afero"
)

type file struct {
	text string
	mode fs.FileMode
}

type files map[string]file

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, on afero.Fs, content files) {
	for name, f := range content {
		must(t, on.MkdirAll(path.Dir(name), 0o755))
		must(t, afero.WriteFile(on, name, []byte(f.text), f.mode))
		must(t, on.Chmod(name, f.mode))
	}
}

// expect checks the files, and that every directory is writable and leads to one of them.
func expect(t *testing.T, on afero.Fs, want files) {
	t.Helper()
	got := files{}
	must(t, afero.Walk(on, ".", func(name string, info fs.FileInfo, err error) error {
		must(t, err)
		if !info.IsDir() {
			text, err := afero.ReadFile(on, name)
			got[name] = file{string(text), info.Mode().Perm()}
			return err
		}
		isEmpty, err := afero.IsEmpty(on, name)
		if isEmpty || info.Mode()&0o200 == 0 {
			return fmt.Errorf("%s is empty or read-only", name)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func TestPublish(t *testing.T) {
	for name, base := range map[string]afero.Fs{"disk": afero.NewOsFs(), "memory": afero.NewMemMapFs()} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			site, theme, public := folder(dir+"/site"), folder(dir+"/theme"), afero.NewBasePathFs(base, dir+"/out/public")
			write(t, site, files{"css/main.css": {"site", 0o644}, "index.html": {"home", 0o644}})
			write(t, theme, files{"css/main.css": {"theme", 0o444}, "css/print.css": {"print", 0o444}, "bin/run": {"run", 0o555}})
			must(t, theme.Chmod("bin", 0o555))
			t.Cleanup(func() { must(t, os.Chmod(dir+"/theme/bin", 0o755)) })
			sync := func(paths ...string) (changed bool) {
				result, err := publish(t.Context(), site, afero.NewReadOnlyFs(theme), public, paths...)
				must(t, err)
				return result.Changed()
			}

			t.Log("the first run makes the root")
			sync()
			want := files{
				"css/main.css": {"site", 0o644}, "index.html": {"home", 0o644},
				"css/print.css": {"print", 0o644}, "bin/run": {"run", 0o755},
			}
			expect(t, public, want)
			if sync() {
				t.Fatal("a second run changed something")
			}

			t.Log("one named file is synced alone")
			write(t, site, files{"index.html": {"edit", 0o644}, "later.html": {"later", 0o644}})
			write(t, public, files{"old/page.html": {"stale", 0o644}, "CNAME": {"example.com", 0o644}})
			sync("index.html")
			maps.Copy(want, files{"index.html": {"edit", 0o644}, "old/page.html": {"stale", 0o644}, "CNAME": {"example.com", 0o644}})
			expect(t, public, want)

			t.Log("a whole run cleans, and the theme's file returns when its override goes")
			must(t, site.Remove("css/main.css"))
			sync()
			delete(want, "old/page.html")
			maps.Copy(want, files{"later.html": {"later", 0o644}, "css/main.css": {"theme", 0o644}})
			expect(t, public, want)
		})
	}
}
