//go:build unix

package pack_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// This file has other programs read the archives.

// run returns what a command prints. It must succeed, and have nothing to say on standard error.
func run(t *testing.T, box *sandbox, argv ...string) string {
	t.Helper()
	treetest.NeedProgram(t, argv[0])
	command := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	var complaints strings.Builder
	command.Dir, command.Stderr = box.Root, &complaints
	command.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "TZ=Pacific/Honolulu")
	output, err := command.Output()
	require.NoError(t, err, "%.2000s%s", output, &complaints)
	require.Empty(t, complaints.String())
	return string(output)
}

const (
	pythonUnzip = "import sys, zipfile; zipfile.ZipFile(sys.argv[1]).extractall('out')"
	pythonUntar = "import sys, tarfile, warnings; warnings.simplefilter('ignore'); tarfile.open(sys.argv[1]).extractall('out')"
)

func TestPeersUnpackTheArchives(t *testing.T) {
	files := varied()
	files["run"], files["d/link"] = "#!/bin/sh\n", link+"text"
	box := holding(t, treetest.Native, files)
	box.Chmod("src/run", 0o755)
	for _, name := range archives {
		mustSync(t, packing(box, name))
	}
	for _, argv := range [][]string{
		{"unzip", "-q", "a.zip", "-d", "out"},
		{"bsdtar", "-C", "out", "-xpf", "a.zip"},
		{"7zz", "x", "-snl", "-oout", "a.zip"},
		{"python3", "-c", pythonUnzip, "a.zip"},
		{"7zz", "x", "-snl", "-oout", "a.tar"},
		{"tar", "-C", "out", "-xpf", "a.tar"},
		{"tar", "-C", "out", "-xpf", "a.tar.gz"},
		{"tar", "-C", "out", "-xpf", "a.tar.zst"},
		{"bsdtar", "-C", "out", "-xpf", "a.tar.gz"},
		{"bsdtar", "-C", "out", "-xpf", "a.tar.zst"},
		{"python3", "-c", pythonUntar, "a.tar.gz"},
	} {
		t.Run(argv[0], func(t *testing.T) {
			box.Remove("out")
			box.Write(tree{"out/": ""})
			run(t, box, argv...)
			want := files.WithParents()
			if argv[2] == pythonUnzip { // It restores no link, mode or time.
				want["d/link"] = "text"
			} else {
				box.RequireMode("out/run", 0o755)
				require.Equal(t, "1980-02-01 00:00:00 +0000 UTC", box.Info("out/run").Modified.UTC().String())
			}
			requireSameTree(t, want, box.Read("out"))
		})
	}
}

// listJar prints the manifest's main class, and each later entry with the number of bytes that it gives.
const listJar = `
public class ListJar {
	public static void main(String[] args) throws Exception {
		var jar = new java.util.jar.JarInputStream(new java.io.BufferedInputStream(new java.io.FileInputStream(args[0])));
		System.out.println(jar.getManifest().getMainAttributes().getValue("Main-Class"));
		for (var entry = jar.getNextEntry(); entry != null; entry = jar.getNextEntry()) {
			System.out.println(entry.getName() + " " + jar.transferTo(java.io.OutputStream.nullOutputStream()));
		}
		new java.util.jar.JarFile(args[0]).close();
	}
}`

const manifest = "Manifest-Version: 1.0\nMain-Class: App\n\n"

func TestJavaReadsAJarAsAStream(t *testing.T) {
	box := holding(t, treetest.Native, tree{
		"App.class": prose(1, 900), "META-INF/LICENSE": "", "META-INF/MANIFEST.MF": manifest, "large": noise(1, large), "stored": noise(2, 900),
	})
	box.Write(tree{"ListJar.java": listJar})
	mustSync(t, packing(box, "a.jar"))
	require.Equal(t, fmt.Sprintf("App\nApp.class 900\nMETA-INF/LICENSE 0\nlarge %d\nstored 900\n", large), run(t, box, "java", "ListJar.java", "a.jar"))
}

func TestPeersReadAZipOfManyEntries(t *testing.T) {
	const count = 1<<16 + 10
	many := fstest.MapFS{}
	for i := range count {
		many[fmt.Sprint(i)] = &fstest.MapFile{Mode: 0o644}
	}
	box := holding(t, treetest.Native, tree{})
	spec := packing(box, "a.zip")
	spec.From[0] = treesync.Source{FS: many}
	mustSync(t, spec)
	require.Equal(t, count, strings.Count(run(t, box, "unzip", "-Z1", "a.zip"), "\n"))
	require.Contains(t, run(t, box, "7zz", "t", "a.zip"), fmt.Sprint("Files: ", count))

	delete(many, "9999")
	spec.DryRun = true
	_, changes := mustSync(t, spec)
	require.Equal(t, []string{"- 9999"}, changes)
}

// The file is a hole, and so needs no room. TestZip64HeadersAreReadBack has offsets past 4 GiB.
func TestPeersReadAFileOfOver4GiB(t *testing.T) {
	if treetest.Effort(0, 0, 1) == 0 {
		t.Skip("it takes a minute, so make test-long runs it")
	}
	const size = 4<<30 + 7
	box := holding(t, treetest.Native, tree{"META-INF/MANIFEST.MF": manifest, "huge": "", "later": "x"})
	require.NoError(t, os.Truncate(box.Path("src/huge"), size))
	box.Write(tree{"ListJar.java": listJar})
	spec := packing(box, "a.jar")
	spec.CacheDir = "cache"
	box.Age("src")
	mustSync(t, spec)
	box.Write(tree{"src/later": "xy"})
	mustSync(t, spec)
	requireFresh(t, box, spec)

	require.Equal(t, fmt.Sprintf("App\nhuge %d\nlater 2\n", int64(size)), run(t, box, "java", "ListJar.java", "a.jar"))
	require.Contains(t, run(t, box, "unzip", "-t", "a.jar"), "No errors")
	require.Contains(t, run(t, box, "7zz", "t", "a.jar"), "Everything is Ok")
	require.Equal(t, fmt.Sprintln(int64(size)), strings.TrimLeft(run(t, box, "sh", "-c", "cat a.jar | bsdtar -xOf - huge | wc -c"), " "))
}
