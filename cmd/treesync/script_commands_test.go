package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/treesync/treesync/internal/fsys/virtual"
	"github.com/treesync/treesync/test/treetest"
)

// scriptCommands is what the scripts can say, beyond testscript's own commands.
func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range map[string]func(*testscript.TestScript, []string){
		"exits": scriptExits, "refused": scriptRefused, "printed": scriptPrinted,
		"create": scriptCreate, "holds": scriptHolds, "backup": scriptBackup, "lock": scriptLock,
		"needs": scriptNeeds, "zip": scriptZip, "write-escaped": scriptWriteEscaped,
		"mode": scriptMode, "set-date": scriptSetDate, "dated": scriptDated,
		"remember": scriptRemember, "untouched": scriptUntouched,
		"start": scriptStart, "await": scriptAwait, "await-gone": scriptAwaitGone, "await-dated": scriptAwaitDated,
		"signal": scriptSignal, "ends": scriptEnds, "closed-pipe": scriptClosedPipe,
		"hide-run-ids": scriptHideRunIDs, "run-id": scriptRunID,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			run(ts, args)
		}
	}
	return commands
}

// exits CODE PROGRAM ARG... runs a program, which must exit with exactly that code.
func scriptExits(ts *testscript.TestScript, args []string) {
	requireExit(ts, args[0], ts.Exec(args[1], args[2:]...))
}

// refused TEXT PROGRAM ARG... runs a program, which must exit 2, write to no
// file, and say nothing but one line that starts with the text.
func scriptRefused(ts *testscript.TestScript, args []string) {
	before := describeTree(ts, ".")
	requireExit(ts, "2", ts.Exec(args[1], args[2:]...))
	said := ts.ReadFile("stderr")
	// A slash in the text also stands for the system's separator.
	if !strings.HasPrefix(filepath.ToSlash(said), "treesync: "+filepath.ToSlash(args[0])) || strings.Count(said, "\n") != 1 {
		ts.Fatalf("want one line that starts with: treesync: %s", args[0])
	}
	requireSame(ts, "", ts.ReadFile("stdout"))
	requireSame(ts, before, describeTree(ts, "."))
}

// printed stdout|stderr|FILE LINE... compares the whole of an output. A slash
// also stands for the system's separator.
func scriptPrinted(ts *testscript.TestScript, args []string) {
	want := strings.Join(args[1:], "\n") + "\n"
	requireSame(ts, filepath.ToSlash(want), filepath.ToSlash(ts.ReadFile(args[0])))
}

// create PATH... makes files that hold their own paths. Go's escapes are read.
func scriptCreate(ts *testscript.TestScript, args []string) {
	for _, arg := range args {
		path, err := strconv.Unquote(`"` + arg + `"`)
		ts.Check(err)
		ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(path)), 0o755))
		ts.Check(os.WriteFile(ts.MkAbs(path), []byte(path+"\n"), 0o644))
	}
}

// write-escaped PATH TEXT writes a file. Go's escapes are read.
func scriptWriteEscaped(ts *testscript.TestScript, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
}

// needs PROGRAM is treetest.NeedProgram.
func scriptNeeds(ts *testscript.TestScript, args []string) {
	treetest.NeedProgram(stateOf(ts).test, args[0])
}

// zip DIR FILE writes an archive of the directory's contents.
func scriptZip(ts *testscript.TestScript, args []string) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	ts.Check(writer.AddFS(os.DirFS(ts.MkAbs(args[0]))))
	ts.Check(writer.Close())
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), archive.Bytes(), 0o644))
}

// holds DIR ENTRY... lists all the files, links (name@) and empty directories (name/) in DIR.
func scriptHolds(ts *testscript.TestScript, args []string) {
	var leaves []string
	walkTree(ts, args[0], func(name string, info fs.FileInfo) {
		parent := name[:strings.LastIndex(name, "/")+1]
		leaves = slices.DeleteFunc(leaves, func(leaf string) bool { return leaf == parent })
		if name != "." {
			leaves = append(leaves, name+map[fs.FileMode]string{fs.ModeDir: "/", fs.ModeSymlink: "@"}[info.Mode().Type()])
		}
	})
	slices.Sort(leaves)
	requireSame(ts, strings.Join(slices.Sorted(slices.Values(args[1:])), " "), strings.Join(leaves, " "))
}

// backup DIR COUNT counts the dated folders in DIR, and sets $BACKUP to the newest.
func scriptBackup(ts *testscript.TestScript, args []string) {
	folders, err := os.ReadDir(ts.MkAbs(args[0]))
	ts.Check(err)
	requireSame(ts, args[1], strconv.Itoa(len(folders)))
	ts.Setenv("BACKUP", filepath.Join(args[0], folders[len(folders)-1].Name()))
}

// lock DIR takes a destination's lock, as a run does. Alone, lock gives it back.
func scriptLock(ts *testscript.TestScript, args []string) {
	state := stateOf(ts)
	if len(args) == 0 {
		ts.Check(state.lock.Close())
		return
	}
	lock, err := virtual.FromAfero(nil, 0).TryLock(ts.MkAbs(args[0]))
	ts.Check(err)
	state.lock = lock
	ts.Defer(func() { _ = lock.Close() })
}

// mode PATH OCTAL checks permission bits.
func scriptMode(ts *testscript.TestScript, args []string) {
	info, err := os.Lstat(ts.MkAbs(args[0]))
	ts.Check(err)
	requireSame(ts, args[1], fmt.Sprintf("%o", info.Mode().Perm()))
}

// set-date DATE PATH... sets modification times.
func scriptSetDate(ts *testscript.TestScript, args []string) {
	date, err := time.Parse(time.DateOnly, args[0])
	ts.Check(err)
	for _, path := range args[1:] {
		ts.Check(os.Chtimes(ts.MkAbs(path), date, date))
	}
}

// dated DATE PATH checks a modification time.
func scriptDated(ts *testscript.TestScript, args []string) {
	info, err := os.Lstat(ts.MkAbs(args[1]))
	ts.Check(err)
	requireSame(ts, args[0], info.ModTime().UTC().Format(time.DateOnly))
}

// remember DIR notes a tree, for untouched.
func scriptRemember(ts *testscript.TestScript, args []string) {
	stateOf(ts).remembered = describeTree(ts, args[0])
}

// untouched DIR checks that nothing was written since remember.
func scriptUntouched(ts *testscript.TestScript, args []string) {
	requireSame(ts, stateOf(ts).remembered, describeTree(ts, args[0]))
}

func describeTree(ts *testscript.TestScript, dir string) string {
	var text strings.Builder
	walkTree(ts, dir, func(name string, info fs.FileInfo) {
		fmt.Fprintln(&text, name, info.Mode(), info.Size(), info.ModTime().UnixNano())
	})
	return text.String()
}

func walkTree(ts *testscript.TestScript, dir string, visit func(name string, info fs.FileInfo)) {
	root := ts.MkAbs(dir)
	ts.Check(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			path, err = filepath.Rel(root, path)
			visit(filepath.ToSlash(path), info)
		}
		return err
	}))
}

func requireExit(ts *testscript.TestScript, want string, err error) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != want {
		ts.Fatalf("exit code %d, want %s", code, want)
	}
}

func requireSame(ts *testscript.TestScript, want, got string) {
	if got != want {
		ts.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

// runID matches the ID of a run in the trash, which is partly random.
var runID = regexp.MustCompile(`\b\d+-[0-9a-f]{6}\b`)

// hide-run-ids replaces each run's ID in the last output by "ID".
func scriptHideRunIDs(ts *testscript.TestScript, _ []string) {
	fmt.Fprint(ts.Stdout(), runID.ReplaceAllString(ts.ReadFile("stdout"), "ID"))
}

// run-id NAME sets a variable to the first run's ID in the last output.
func scriptRunID(ts *testscript.TestScript, args []string) {
	id := runID.FindString(ts.ReadFile("stdout"))
	if id == "" {
		ts.Fatalf("the output has no run's ID")
	}
	ts.Setenv(args[0], id)
}
