package archive_test

import (
	"archive/tar"
	"archive/zip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/pkg/treesync"
	"github.com/treesync/treesync/test/treetest"
)

// These tests unpack each archive twice: with treesync into "dst", and with GNU tar or unzip into "peer".

const (
	byTar   = "mkdir peer; tar -xpf src -C peer"
	byUnzip = "unzip -q src -d peer || test $? = 1" // 1 is for warnings.
)

func requireSameAs(t *testing.T, box *sandbox, peerScript, peer string) {
	t.Helper()
	requireSpecSameAs(t, box, unpacking(box), peerScript, peer)
}

func requireSpecSameAs(t *testing.T, box *sandbox, spec treesync.Spec, peerScript, peer string) {
	t.Helper()
	shell(t, box, peerScript, peer)
	mustSync(t, spec)
	require.NotEmpty(t, box.Read("peer"))
	require.Equal(t, describe(box, "peer"), describe(box, "dst"))

	before := box.Fingerprint("dst")
	mustSync(t, spec)
	require.Equal(t, before, box.Fingerprint("dst"), "a second run writes nothing")
}

func newPeerSandbox(t *testing.T) *sandbox {
	if runtime.GOOS != "linux" {
		t.Skip("other systems have other versions of tar and unzip")
	}
	return treetest.New(t, treetest.Native)
}

// generate fills "tree" with files, links and hard links, under awkward names, modes and times.
func generate(t *testing.T, box *sandbox, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	stems := []string{"a", "with space", "München", "日本語", `back\slash`, "-n", ".hidden", "[x]*", "PK", strings.Repeat("long", 30)}
	sizes := []int{0, 1, 511, 512, 513, 70_000}
	dirs, files := []string{"tree"}, []string{}
	box.Write(tree{"tree/": ""})
	for i := range 40 {
		name := path.Join(pick(random, dirs), fmt.Sprint(pick(random, stems), i))
		switch kind := random.IntN(10); {
		case kind < 2:
			box.Write(tree{name + "/": ""})
			box.Chmod(name, pick(random, []fs.FileMode{0o755, 0o700, 0o775}))
			dirs = append(dirs, name)
		case kind == 2:
			box.Write(tree{name: link + pick(random, []string{"..", "/nowhere", "a0", strings.Repeat("far/", 40)})})
		case kind == 3 && len(files) > 0:
			require.NoError(t, os.Link(box.Path(pick(random, files)), box.Path(name)))
		default:
			box.Write(tree{name: noise(random.Uint64(), pick(random, sizes))})
			box.Chmod(name, pick(random, []fs.FileMode{0o644, 0o755, 0o600, 0o444, 0o666}))
			box.Touch(name, time.Unix(400_000_000+random.Int64N(1_200_000_000), random.Int64N(1e9)))
			files = append(files, name)
		}
	}
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func TestGeneratedTarsComeOutAsWithTar(t *testing.T) {
	scripts := map[string][]string{
		"tar -cf src tree":                                   nil,
		"tar -cf src --format=pax -C tree .":                 nil,
		"tar -cf src --format=oldgnu --label=vol ./tree":     nil,
		"tar -cf src --listed-incremental=snapshot tree":     nil,
		"tar -czf src tree":                                  {"gzip"},
		"tar -cjf src tree":                                  {"bzip2"},
		"tar -cJf src tree":                                  {"xz"},
		"tar -c tree | xz -T2 --block-size=20000 >src":       {"xz"},
		"tar -c tree | xz --check=sha256 >src":               {"xz"},
		"tar -c tree | zstd --long=27 >src":                  {"zstd"},
		"tar -c tree | split -b 30000 --filter=gzip >src":    {"gzip"},
		"tar -c tree | split -b 30000 --filter=bzip2 >src":   {"bzip2"},
		"tar -c tree | split -b 30000 --filter='xz -0' >src": {"xz"},
		"tar -c tree | split -b 30000 --filter=zstd >src":    {"zstd"},
		"tar -czf src tree; truncate -s %10240 src":          {"gzip"},
		"tar -cjf src tree; truncate -s %10240 src":          {"bzip2"},
		"tar -cJf src tree; truncate -s %10240 src":          {"xz"},
	}
	for seed, script := range slices.Sorted(maps.Keys(scripts)) {
		t.Run(script, func(t *testing.T) {
			box := newPeerSandbox(t)
			generate(t, box, uint64(seed))
			shell(t, box, script, append(scripts[script], "tar")...)
			requireSameAs(t, box, byTar, "tar")
		})
	}
}

// No name here may have a doubled slash: GNU tar 1.34 strips ".//a" to "/a", and writes that at the real root.
func TestStripCountsAsTarDoes(t *testing.T) {
	for name, prefixes := range map[string][]string{
		"plain":          {""},
		"with ./":        {"./"},
		"with /":         {"/"},
		"with pkg/./":    {"pkg/./"},
		"mixed spelling": {"", "./", "././", "/./"},
	} {
		for strip := range 4 {
			t.Run(fmt.Sprint(name, ", strip ", strip), func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(strip), 0))
				entries := []tarEntry{tarDir(prefixes[0]+"a/", 0o755)}
				for i := range 30 {
					name := pick(random, prefixes)
					for range random.IntN(5) {
						name += pick(random, []string{"a/", "b/"})
					}
					if name += fmt.Sprint(i); i%5 == 0 {
						entries = append(entries, tarDir(name, 0o750))
					} else {
						entries = append(entries, tarFile(name, name))
					}
				}
				box := newPeerSandbox(t)
				box.Write(tree{"src": tarOf(t, entries...)})
				spec := unpacking(box)
				spec.From[0].Strip = strip
				requireSpecSameAs(t, box, spec, fmt.Sprint(byTar, " --strip-components=", strip), "tar")
			})
		}
	}
}

func TestGeneratedZipsComeOutAsWithUnzip(t *testing.T) {
	for seed, script := range []string{
		"zip -qry a.zip tree",
		"zip -qry -0 a.zip tree",
		"zip -qry -Z bzip2 a.zip tree",
		"zip -qry -X -D a.zip tree",
		"zip -qry -fz a.zip tree",
		"zip -qry - tree | cat >a.zip",
		"zip -qry a.zip tree; echo comment | zip -qz a.zip",
		"zip -qry b.zip tree; echo '#!/bin/sh' | cat - b.zip >a.zip",
	} {
		t.Run(script, func(t *testing.T) {
			box := newPeerSandbox(t)
			generate(t, box, uint64(seed))
			shell(t, box, script+"; mv a.zip src", "zip")
			requireSameAs(t, box, byUnzip, "unzip")
		})
	}
}

func TestGitArchive(t *testing.T) {
	for format, peer := range map[string][]string{"tar.gz": {byTar, "tar"}, "zip": {byUnzip, "unzip"}} {
		box := newPeerSandbox(t)
		generate(t, box, 1)
		shell(t, box, `cd tree; git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a
			git archive --prefix=app-1.0/ --format=`+format+` HEAD >../src`, "git")
		requireSameAs(t, box, peer[0], peer[1])
	}
}

func TestOddTarsComeOutAsWithTar(t *testing.T) {
	executable := tarFile("f", "newer and longer")
	executable.Mode = 0o4755
	for name, entries := range map[string][]tarEntry{
		"as npm packs, without directories": {tarFile("package/lib/index.js", "js"), tarFile("package/package.json", "{}")},
		"repeated entries":                  {tarFile("f", "old"), tarLink(tar.TypeLink, "twin", "f"), executable},
		"a directory after its content":     {tarFile("d/f", "f"), tarDir("d/", 0o750)},
		"a hard link to itself":             {tarFile("f", "f"), tarLink(tar.TypeLink, "f", "f")},
		"a hard link to a link":             {tarLink(tar.TypeSymlink, "l", "x"), tarLink(tar.TypeLink, "twin", "./l")},
		"a file that replaces a link":       {tarFile("kept", "kept"), tarLink(tar.TypeSymlink, "l", "kept"), tarFile("l", "new")},
		"a directory that replaces a file":  {tarFile("d", "file"), tarDir("d/", 0o755), tarFile("d/f", "f")},
		"dots and doubled slashes":          {tarDir("./", 0o755), tarFile("./a//b/./c", "c"), tarFile("...", "dots")},
		"leading slashes":                   {tarFile("/etc/f", "f"), tarLink(tar.TypeLink, "/twin", "/etc/f")},
		"a name that is no UTF-8":           {tarFile("caf\xe9", "x"), tarFile("C:/x", "x")},
		"a name like a signature":           {tarFile("BZh91AY", "x"), tarFile("inner.zip", zipOf(t, zipFile(onUnix, "inner", "i")))},
	} {
		t.Run(name, func(t *testing.T) {
			box := newPeerSandbox(t)
			box.Write(tree{"src": tarOf(t, entries...)})
			requireSameAs(t, box, byTar, "tar")
		})
	}
}

func TestSparseEntriesKeepTheirHoles(t *testing.T) {
	for _, flags := range []string{"--format=gnu", "-z --format=pax", "--format=pax --sparse-version=0.0", "--format=pax --sparse-version=0.1"} {
		t.Run(flags, func(t *testing.T) {
			box := newPeerSandbox(t)
			shell(t, box, `mkdir tree; cd tree; truncate -s 3M hole; echo after >plain
				for i in 1 2 3 4 5 6 7; do truncate -s +1M data; echo $i >>data; done
				tar -cSf ../src `+flags+` hole data plain`, "tar")
			requireSameAs(t, box, byTar, "tar")
			require.True(t, box.Info("dst/data").Sparse)
			require.True(t, box.Info("dst/hole").Sparse)
		})
	}
}

func TestOddZipsComeOutAsWithUnzip(t *testing.T) {
	number := func(n uint32) string { return string(binary.LittleEndian.AppendUint32(nil, n)) }
	unicodePath := func(of, name string) string { return "\x01" + number(crc32.ChecksumIEEE([]byte(of))) + name }
	for name, entries := range map[string][]zipEntry{
		"backslashes": {zipFile(onFAT, `dir\file`, "w"), zipFile(onFAT, `dir/a\b`, "j"), zipFile(onUnix, `units/my\x2ddisk.mount`, "u")},
		"the Unicode path field": {
			zipFile(onFAT, "M?nchen", "x").withExtra(0x7075, unicodePath("M?nchen", "München")),
			zipFile(onFAT, "renamed", "x").withExtra(0x7075, unicodePath("old", "öld")),
		},
		"modes from Windows": {
			zipFile(onFAT, "plain", "x"), zipFile(onFAT, "read-only", "x").withAttributes(0, 1), zipFile(onFAT, "d/", "").withAttributes(0, 0x10),
			zipFile(onFAT, "private", "x").withAttributes(0o100600, 0), zipFile(onNTFS, "ignored", "x").withAttributes(0o100600, 0),
		},
		"modes from Unix": {
			zipFile(onUnix, "no type", "x").withAttributes(0o600, 0), zipFile(onUnix, "piped", "x").withAttributes(0o010600, 0),
			zipFile(onUnix, "setuid", "x").withAttributes(0o104755, 0),
		},
		"times": {
			zipFile(onUnix, "dos", "x"),
			zipFile(onUnix, "extended", "x").withExtra(0x5455, "\x01"+number(1_500_000_001)),
			zipFile(onUnix, "old", "x").withExtra(0x5855, number(1)+number(1_400_000_001)),
			zipFile(onUnix, "negative", "x").withExtra(0x5455, "\x01"+number(0xf000_0000)),
			zipFile(onUnix, "late", "x").withExtra(0x5455, "\x01"+number(2_200_000_001)).with(func(h *zip.FileHeader) {
				h.ModifiedDate += 19 << 9 //nolint:staticcheck // The DOS date is what is tested.
			}),
		},
	} {
		t.Run(name, func(t *testing.T) {
			box := newPeerSandbox(t)
			box.Write(tree{"src": zipOf(t, entries...)})
			requireSameAs(t, box, byUnzip, "unzip")
		})
	}
}
