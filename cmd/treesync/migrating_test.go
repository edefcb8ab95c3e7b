//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/taskfile"
	"github.com/treesync/treesync/test/treetest"
)

const (
	plainRsync    = "rsync -a --delete src/ dst/"
	plainTreesync = "treesync sync src dst"
)

// codeRow matches a row of two cells that both start with code, and captures that code.
var codeRow = regexp.MustCompile("(?m)^\\| `([^`]+)`[^|]*\\| `([^`]+)`[^|]*\\|$")

// tableRows returns the rows in the part of docs/migrating.md that follows a heading.
func tableRows(t *testing.T, heading string) [][]string {
	_, section, _ := strings.Cut(readPage(t, "docs/migrating.md"), "\n"+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	rows := codeRow.FindAllStringSubmatch(section, -1)
	require.NotEmpty(t, rows)
	return rows
}

func TestGradleRowsAreValidTasks(t *testing.T) {
	const file = `
vars: {version: 1.2}
tasks:
  assets: {from: a, into: b}
  row: {<<: {from: c, into: d}, %s}`
	for _, row := range tableRows(t, "## From Gradle") {
		keys := row[2]
		if strings.HasPrefix(keys, "{") {
			keys = keys[1 : len(keys)-1]
		}
		path := filepath.Join(t.TempDir(), taskfile.DefaultName)
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, file, keys), 0o644))
		_, err := taskfile.Load(path, nil)
		assert.NoError(t, err, keys)
	}
}

func TestRsyncRowsGiveOneResult(t *testing.T) {
	treetest.NeedRsync(t)
	for _, row := range tableRows(t, "## From rsync") {
		theirs, ours := row[1], row[2]
		t.Run(theirs, func(t *testing.T) {
			t.Parallel()
			if strings.Contains(theirs, "--chown") && os.Geteuid() != 0 {
				t.Skip("only root may give files away")
			}
			// An option whose effect does not show in the destination would pass anyway.
			hasNoEffect := theirs == plainRsync || theirs == "--delete-before" || strings.HasPrefix(theirs, "--backup ")
			var setup string
			if theirs == "-c" {
				setup = "echo 1 >src/same; echo 2 >dst/same; touch -t 202002020000 src/same dst/same; "
			}
			if !strings.HasPrefix(theirs, "rsync ") {
				theirs, ours = plainRsync+" "+theirs, plainTreesync+" --max-delete 100 "+ours
			}
			want := destinationAfter(t, setup+theirs)
			assert.Equal(t, want, destinationAfter(t, setup+ours))
			assert.Equal(t, hasNoEffect, want == destinationAfter(t, setup+plainRsync), "whether the row changes nothing")
		})
	}
}

func TestANewDestinationIsAsRsyncMakesIt(t *testing.T) {
	treetest.NeedRsync(t)
	const setup = "rm -r dst; chmod 750 src; "
	for _, flags := range []string{"", " --chmod go=", " --no-perms"} {
		assert.Equal(t, destinationAfter(t, setup+plainRsync+flags), destinationAfter(t, setup+plainTreesync+flags), flags)
	}
}

func TestConvertedExcludeFilesGiveOneResult(t *testing.T) {
	treetest.NeedRsync(t)
	for theirs, ours := range map[string]string{
		`config/local.yml`:      `**/config/local.yml`,
		`- *.log`:               `*.log`,
		`+ server.log\n- *.log`: `*.log\n!server.log`,
		`data/***`:              `data/`,
	} {
		want := destinationAfter(t, "printf -- '"+theirs+`\n' >rules; `+plainRsync+" --exclude-from rules")
		got := destinationAfter(t, "printf -- '"+ours+`\n' >rules; `+plainTreesync+" --ignore-file rules --keep-excluded")
		assert.Equal(t, want, got, theirs)
	}
}

// destinationAfter runs a script on fresh trees, and describes dst, an entry a line.
func destinationAfter(t *testing.T, script string) string {
	trees, err := txtar.ParseFile("testdata/rsync.txtar")
	require.NoError(t, err)
	r := newReader(t)
	require.NoError(t, txtar.Write(trees, r.dir))
	output, err := r.shell(string(trees.Comment) + script).CombinedOutput()
	require.NoError(t, err, "%s: %s", script, output)

	var lines strings.Builder
	root := filepath.Join(r.dir, "dst")
	require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintln(&lines, strings.TrimPrefix(path, root), describeEntry(t, path, info))
		return nil
	}))
	return lines.String()
}

func describeEntry(t *testing.T, path string, info fs.FileInfo) string {
	owner := info.Sys().(*syscall.Stat_t)
	text := fmt.Sprintf("%v %d:%d", info.Mode(), owner.Uid, owner.Gid)
	switch info.Mode().Type() {
	case fs.ModeDir:
		return text
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		require.NoError(t, err)
		return text + " " + target
	}
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	date := info.ModTime().Format(time.DateTime)
	if info.ModTime().Year() > 2020 {
		date = "just now"
	}
	return fmt.Sprintf("%s %s %q", text, date, content)
}
