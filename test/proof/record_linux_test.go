package proof

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/test/treetest"
)

// These are the writes that move no time, and the times that prove no write.

func TestTheRunAfterAPowerCutRepairs(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	image := p.format("32M", "mkfs.ext4", "-q")
	p.Write(treetest.Tree{"src/f": strings.Repeat("x", 200_000)})
	require.NoError(t, os.Truncate(p.Path("src/f"), 1<<20))
	p.Age("src")
	p.mount("volume", "mount", "-o", "loop", image)
	p.syncPaths(0, "src", "volume/dst")
	p.tool("xfs_io", "-x", "-c", "shutdown -f", p.Path("volume"))
	p.tool("umount", p.Path("volume"))
	p.tool("mount", "-o", "loop", image, p.Path("volume"))
	isIntact := p.Read("src")["f"] == p.Read("volume/dst")["f"] // A failure would print both.
	require.False(t, isIntact, "the cut has lost the bytes")

	require.Contains(t, p.syncPaths(0, "src", "volume/dst"), "1 updated")
	p.tool("cmp", p.Path("src/f"), p.Path("volume/dst/f"))
}

func TestTwoImagesWithAPinnedDateAreCompared(t *testing.T) {
	for name, build := range map[string]func(p *process, image string){
		"squashfs": func(p *process, image string) { p.tool("mksquashfs", p.Path("root"), image, "-noappend", "-quiet") },
		"erofs":    func(p *process, image string) { p.tool("mkfs.erofs", "-T1700000000", image, p.Path("root")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProcess(t)
			for _, version := range []string{"1", "2"} {
				p.Write(treetest.Tree{"root/VERSION": version})
				p.Touch("root/VERSION", oneDate)
				build(p, p.Path("image"+version))
			}
			p.mount("src", "mount", "-o", "loop,ro", p.Path("image1"))
			p.sync(0)
			p.tool("umount", p.Path("src"))
			p.tool("mount", "-o", "loop,ro", p.Path("image2"), p.Path("src"))
			p.sync(0)
			p.Require("dst", treetest.Tree{"VERSION": "2"})
		})
	}
}

// mountSFTP shows a directory through sshfs, which speaks to a server on a pipe.
func (p *process) mountSFTP(at, dir string) {
	const server = "/usr/lib/openssh/sftp-server"
	treetest.NeedProgram(p.t, server)
	p.Write(treetest.Tree{dir + "/": "", "ssh": "#!/bin/sh\nexec " + server + "\n"})
	p.Chmod("ssh", 0o755)
	p.mount(at, "sshfs", "-o", "ssh_command="+p.Path("ssh")+",dir_cache=no", "local:"+p.Path(dir))
}

func TestAVolumeWithNoChangeTimeHidesNoEdit(t *testing.T) {
	for name, mount := range map[string]func(p *process){
		"exfat": func(p *process) { p.mountExFAT("volume") },
		"sshfs": func(p *process) { p.mountSFTP("volume", "served") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProcess(t)
			mount(p)
			for _, version := range []string{"1", "2"} {
				p.Write(treetest.Tree{"volume/src/VERSION": version, "src/VERSION": "0", "volume/dst/VERSION": version})
				for _, path := range []string{"volume/src/VERSION", "volume/dst/VERSION"} {
					p.Touch(path, oneDate)
				}
				p.syncPaths(0, "volume/src", "dst")
				p.Require("dst", treetest.Tree{"VERSION": version})
			}

			p.Touch("src/VERSION", oneDate)
			p.Age("src")
			for range 2 {
				p.syncPaths(0, "src", "volume/dst")
				p.Require("volume/dst", treetest.Tree{"VERSION": "0"})
				p.Write(treetest.Tree{"volume/dst/VERSION": "3"})
				p.Touch("volume/dst/VERSION", oneDate)
			}
		})
	}
}

func TestASecondRunOpensNoFile(t *testing.T) {
	onImage := func(size, mkfs string) func(*process) {
		return func(p *process) { p.mount("volume", "mount", "-o", "loop", p.format(size, mkfs, "-q")) }
	}
	for name, mount := range map[string]func(*process){
		"ext4": onImage("16M", "mkfs.ext4"), "xfs": onImage("300M", "mkfs.xfs"), "btrfs": onImage("128M", "mkfs.btrfs"),
		"sshfs": func(p *process) { p.mountSFTP("volume", "served") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			treetest.NeedProgram(t, "strace")
			p := newProcess(t)
			mount(p)
			source := "volume/src"
			if name == "sshfs" {
				source = "src"
			}
			p.Write(treetest.Tree{source + "/d/plain.dat": "plain"})
			p.Touch(source+"/d/plain.dat", withFraction)
			p.Age(source)
			p.wrapper = []string{"strace", "-fqq", "-e", "trace=openat"}
			require.Contains(t, p.syncPaths(0, source, "volume/dst"), "plain.dat")
			require.NotContains(t, p.syncPaths(0, source, "volume/dst"), "plain.dat")
		})
	}
}
