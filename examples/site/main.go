// Command site publishes static files as a site generator does. All that it asks
// of treesync is in publish.go.
//
//	go run . SITE THEME PUBLIC [PATH...]
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/afero"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: site SITE THEME PUBLIC [PATH...]")
	}
	var paths []string // Nil is everything, and an empty list nothing.
	if len(os.Args) > 4 {
		paths = os.Args[4:]
	}
	site, theme := afero.NewReadOnlyFs(folder(os.Args[1])), afero.NewReadOnlyFs(folder(os.Args[2]))
	result, err := publish(context.Background(), site, theme, folder(os.Args[3]), paths...)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d created, %d updated, %d deleted\n", result.Created, result.Updated, result.Deleted)
}

// folder returns a filesystem whose root is a directory, which need not exist.
func folder(path string) afero.Fs {
	absolute, err := filepath.Abs(path)
	if err != nil {
		log.Fatal(err)
	}
	return afero.NewBasePathFs(afero.NewOsFs(), absolute)
}
