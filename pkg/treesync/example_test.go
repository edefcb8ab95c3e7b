package treesync_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"path"
	"path/filepath"
	"testing/fstest"

	"github.com/spf13/afero"

	"github.com/treesync/treesync/pkg/treesync"
)

// inMemory keeps the examples off the disk. Leave Spec.Filesystem nil to use it.
func inMemory(paths ...string) afero.Fs {
	memory := afero.NewMemMapFs()
	for _, name := range paths {
		if err := errors.Join(memory.MkdirAll(path.Dir(name), 0o755), afero.WriteFile(memory, name, []byte(name), 0o644)); err != nil {
			log.Fatal(err)
		}
	}
	return memory
}

func printChange(change treesync.Change) { fmt.Println(change.Op, change.Path) }

func ExampleSync() {
	embedded := fstest.MapFS{"theme/site.css": {Data: []byte("h1 {}")}}
	result, err := treesync.Sync(context.Background(), treesync.Spec{
		From: []treesync.Source{
			{Path: "source"},
			{FS: embedded, Path: "theme", Into: "assets"},
		},
		Into:       "dest",
		Preserve:   treesync.Filter{Include: []string{"extraDir/**"}, Exclude: []string{"extraDir/tmp"}},
		Filesystem: inMemory("source/index.html", "dest/extraDir/mine", "dest/extraDir/tmp"),
		OnChange:   printChange,
	})
	fmt.Println(result.Changed(), err)
	// Output:
	// create assets
	// create assets/site.css
	// delete extraDir/tmp
	// create index.html
	// true <nil>
}

func ExamplePrepare() {
	ctx := context.Background()
	plan, err := treesync.Prepare(ctx, treesync.Spec{
		From:       []treesync.Source{{Path: "source"}},
		Into:       "dest",
		Filesystem: inMemory("source/index.html", "dest/old.html"),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = plan.Close() }()
	for change := range plan.Changes() {
		fmt.Println("will", change.Op, change.Path)
	}
	result, err := plan.Apply(ctx)
	fmt.Println(result.Created, "created,", result.Deleted, "deleted,", err)
	// Output:
	// will create index.html
	// will delete old.html
	// 1 created, 1 deleted, <nil>
}

// A file that appears after the plan was made is not overwritten.
func ExamplePlan_Apply() {
	ctx, memory := context.Background(), inMemory("source/notes.txt", "dest/.git/HEAD")
	plan, err := treesync.Prepare(ctx, treesync.Spec{From: []treesync.Source{{Path: "source"}}, Into: "dest", Filesystem: memory})
	if err != nil {
		log.Fatal(err)
	}
	if err := afero.WriteFile(memory, "dest/notes.txt", []byte("just written"), 0o644); err != nil {
		log.Fatal(err)
	}
	_, err = plan.Apply(ctx)
	notes, _ := afero.ReadFile(memory, "dest/notes.txt")
	fmt.Println(errors.Is(err, treesync.ErrPlanOutdated), string(notes))
	// Output: true just written
}

func ExampleRefusalError() {
	_, err := treesync.Sync(context.Background(), treesync.Spec{
		From:       []treesync.Source{{Path: "source"}},
		Include:    []string{"**/*.js"},
		Into:       "dest",
		Filesystem: inMemory("source/index.html", "dest/app.js"),
	})
	if refusal, ok := errors.AsType[*treesync.RefusalError](err); ok {
		fmt.Println(errors.Is(err, treesync.ErrNothingSelected))
		fmt.Println(refusal.Cause)
	}
	// Output:
	// true
	// the sources select no file, and 1 entry in "dest" would be deleted
}

func ExampleFile() {
	memory := inMemory("source/draft.md", "source/page.md")
	_, err := treesync.Sync(context.Background(), treesync.Spec{
		From:       []treesync.Source{{Path: "source"}},
		Into:       "dest",
		Filesystem: memory,
		EachFile: func(file *treesync.File) error {
			file.Skip = file.SourcePath == "draft.md"
			file.Path = "docs/" + file.Path
			file.Transform = func(content []byte) ([]byte, error) { return bytes.ToUpper(content), nil }
			return nil
		},
	})
	page, _ := afero.ReadFile(memory, "dest/docs/page.md")
	fmt.Println(string(page), err)
	// Output: SOURCE/PAGE.MD <nil>
}

func ExampleExplain() {
	explanation, err := treesync.Explain(context.Background(), treesync.Spec{
		From:       []treesync.Source{{Path: "source"}},
		Exclude:    []string{"*.log"},
		Into:       "dest",
		Filesystem: inMemory("source/app.js", "source/app.log", "dest/app.log"),
	}, "app.log")
	fmt.Println(explanation.Verdict, err)
	for _, reason := range explanation.Reasons {
		fmt.Println(filepath.ToSlash(reason))
	}
	// Output:
	// deleted <nil>
	// source/app.log is left out by the exclude pattern "*.log"
	// no preserve pattern covers it
}

func ExampleCheckOverlap() {
	memory := inMemory("pages/index.html", "reference/api.html")
	site := treesync.Spec{From: []treesync.Source{{Path: "pages"}}, Into: "site", Filesystem: memory}
	api := treesync.Spec{From: []treesync.Source{{Path: "reference"}}, Into: "site/api", Filesystem: memory}
	fmt.Println(treesync.CheckOverlap(context.Background(), site, api))

	site.Preserve.Include = []string{"api/**"}
	fmt.Println(treesync.CheckOverlap(context.Background(), site, api))
	// Output:
	// syncing into "site" would delete what the other sync puts into "site/api"; preserve 'api/**'
	// <nil>
}

func ExampleWatch() {
	memory := inMemory("source/first")
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	spec := treesync.Spec{From: []treesync.Source{{Path: "source"}}, Into: "dest", Filesystem: memory, OnChange: printChange}
	err := treesync.Watch(ctx, spec, treesync.WatchOptions{
		OnSync: func(result treesync.Result, _ error) {
			if result.Deleted > 0 {
				stop()
			} else if err := memory.Rename("source/first", "source/second"); err != nil {
				log.Fatal(err)
			}
		},
	})
	fmt.Println(err)
	// Output:
	// create first
	// delete first
	// create second
	// <nil>
}

func ExampleGroup() {
	memory := inMemory("site/index.html", "manual/intro.html")
	site := treesync.Spec{From: []treesync.Source{{Path: "site"}}, Into: "public", Filesystem: memory}
	docs := treesync.Spec{From: []treesync.Source{{Path: "manual"}}, Into: "public/docs", Filesystem: memory}
	group := treesync.Group{Tasks: []treesync.Task{
		{Name: "site", Spec: site},
		{Name: "docs", Spec: docs, DependsOn: []string{"site"}},
	}}
	options := treesync.GroupOptions{
		OnChange: func(task string, change treesync.Change) { fmt.Println(task, change.Op, change.Path) },
	}
	fmt.Println(group.Run(context.Background(), options))

	group.Tasks[0].Spec.Preserve.Include = []string{"docs/**"}
	fmt.Println(group.Run(context.Background(), options))
	// Output:
	// the task "site" would delete the output of the task "docs"; in "site", preserve 'docs/**'
	// site create index.html
	// docs create intro.html
	// <nil>
}
