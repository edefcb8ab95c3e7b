package tasks_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
)

func Example() {
	dir, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	err = os.CopyFS(dir, fstest.MapFS{
		"site/index.html": {Data: []byte("<h1>Hello</h1>")},
		"treesync.yaml": {Data: []byte(`
vars: {version: dev}
tasks:
  publish: {from: stage, into: 'public/${version}', dependsOn: stage}
  stage: {from: site, into: stage}
`)},
	})
	if err != nil {
		log.Panic(err)
	}

	file, err := tasks.Load(dir+"/treesync.yaml", map[string]string{"version": "1.2"})
	if err != nil {
		log.Panic(err)
	}
	err = file.Run(context.Background(), tasks.Options{
		Names:    []string{"publish"},
		OnChange: func(task string, change treesync.Change) { fmt.Println(task, change.Op, change.Path) },
	})
	if err != nil {
		log.Panic(err)
	}
	// Output:
	// stage create index.html
	// publish create index.html
}
