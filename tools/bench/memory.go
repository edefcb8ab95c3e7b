//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// This file measures the inputs that could take much memory.

var memoryTargets = map[state]megabytes{firstCopy: 100, unchanged: 42}

// peakMemory runs treesync once for each state, starting with the first copy.
func peakMemory(note string, makeTree source, states ...state) runner {
	return func(ctx context.Context, b *bench) error {
		if advice := lack("time"); advice != "" {
			return skip(advice)
		}
		src, err := makeTree(ctx, b)
		if err != nil {
			return err
		}
		dst := b.newPath()
		var rows []row
		for _, found := range states {
			result, err := b.timed(ctx, ours(), src.root, dst)
			if err != nil {
				return err
			}
			rows = append(rows, memoryRow(describe(found, src.label, note), result.sample, memoryTargets[found]))
		}
		if err := checkMirror(ctx, disk, src.root, dst); err != nil {
			return err
		}
		for _, r := range rows {
			b.print(r)
		}
		return nil
	}
}

// transforming measures a dry run over large text files, which has to transform them to learn their sizes.
func transforming(ctx context.Context, b *bench) error {
	const (
		files      = 24
		line       = "version @V@ of a line of text, as long as many are in code\n"
		lineOfCopy = "version 1.2.3 of a line of text, as long as many are in code\r\n"
	)
	dir, lines := b.newPath(), b.scaled(59e6/len(line))
	text := bytes.Repeat([]byte(line), lines)
	err := os.MkdirAll(filepath.Join(dir, "src"), 0o755)
	for i := 0; i < files && err == nil; i++ {
		err = os.WriteFile(filepath.Join(dir, "src", fmt.Sprint(i, ".txt")), text, 0o644)
	}
	if err = errors.Join(err, writeTasks(dir, "  text: {from: src, into: out, tokens: {V: 1.2.3}, eol: crlf}\n")); err != nil {
		return err
	}
	result, err := b.timed(ctx, runTasks("--dry-run", "--json"), dir, "")
	if err != nil {
		return err
	}
	if want := fmt.Sprintf(`"bytes":%d,`, files*lines*len(lineOfCopy)); !strings.Contains(result.output, want) {
		return fmt.Errorf("the summary lacks %s:\n%s", want, result.output)
	}
	what := fmt.Sprint(count(files), " of ", megabytes(len(text))/1e6)
	b.print(memoryRow(describe("dry run", what, "`tokens` and `eol`"), result.sample, 500))
	return nil
}

// An excess writes what it needs in a folder, and returns the keys of a task that is past a limit.
type excess func(dir string) (keys string, err error)

// refusing measures how soon, and in how much memory, a small input that would grow huge is refused.
func refusing(what string, makeTask excess) runner {
	const (
		timeTarget             = time.Second
		memoryTarget megabytes = 200
	)
	return func(ctx context.Context, b *bench) error {
		dir := b.newPath()
		if _, err := generate(ctx, disk, filepath.Join(dir, "src"), smallFiles(1), b.seed); err != nil {
			return err
		}
		keys, err := makeTask(dir)
		if err = errors.Join(err, writeTasks(dir, "  excess: {into: out, "+keys+"}\n")); err != nil {
			return err
		}
		results, err := b.longSchedule().measure(func() (sample, error) { return b.refuse(ctx, dir) })
		if err != nil {
			return err
		}
		isMet := results[0].elapsed <= timeTarget && results[0].peak <= memoryTarget
		b.print(row{work: "refusing " + what, ours: results[0].String(), target: target(sample{timeTarget, memoryTarget}.String(), isMet)})
		return nil
	}
}

func (b *bench) refuse(ctx context.Context, dir string) (sample, error) {
	ctx, stop := context.WithTimeout(ctx, 10*time.Second) // before a lost limit has taken all memory
	defer stop()
	result, err := b.timed(ctx, runTasks(), dir, "")
	exit, hasFailed := errors.AsType[*exec.ExitError](err)
	_, missing := os.Stat(filepath.Join(dir, "out"))
	if !hasFailed || exit.ExitCode() != 2 || missing == nil || !namesALimit.MatchString(result.output) {
		return sample{}, errors.Join(errors.New("it was not refused for a limit"), err)
	}
	return result.sample, nil
}

var namesALimit = regexp.MustCompile(`limit|more than|longer than|over \d`)

func manyBraces(string) (string, error) {
	patterns := make([]string, 2000)
	for i := range patterns {
		patterns[i] = fmt.Sprintf("'%d/%s'", i, strings.Repeat("{a,b}", 10))
	}
	return "from: src, exclude: [" + strings.Join(patterns, ", ") + "]", nil
}

func doublingRenames(string) (string, error) {
	return "from: src, rename: [" + strings.Repeat("{match: '(.+)', to: '$1$1'}, ", 40) + "]", nil
}

// impliedDirectories packs empty files, each below 4,000 directories that have no entry.
func impliedDirectories(dir string) (string, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for i := range 430 {
		if err := archive.WriteHeader(&tar.Header{Name: fmt.Sprint(i, strings.Repeat("/d", 4000)), Mode: 0o644}); err != nil {
			return "", err
		}
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		return "", err
	}
	return "from: [{path: deep.tar.gz, unpack: true}]", os.WriteFile(filepath.Join(dir, "deep.tar.gz"), packed.Bytes(), 0o644)
}
