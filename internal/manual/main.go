// Command manual writes treesync's man pages, from the command itself, into a directory.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/treesync/treesync/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual DIR")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root := cli.Command()
	root.DisableAutoGenTag = true
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "treesync", Manual: "User Commands"}, dir)
}
