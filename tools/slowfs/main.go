//go:build linux

// Slowfs mounts a directory again with a delay on every request, as a network
// or container mount has. It runs until it is unmounted.
// It is a module of its own, so that FUSE stays out of treesync's dependencies.
//
//	slowfs BACKING MOUNTPOINT DELAY
package main

import (
	"log"
	"os"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

type stop = <-chan struct{}

type slow struct {
	fuse.RawFileSystem
	delay time.Duration
}

func (s slow) later() fuse.RawFileSystem {
	time.Sleep(s.delay)
	return s.RawFileSystem
}

func (s slow) Lookup(c stop, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return s.later().Lookup(c, in, name, out)
}

func (s slow) GetAttr(c stop, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return s.later().GetAttr(c, in, out)
}

func (s slow) SetAttr(c stop, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return s.later().SetAttr(c, in, out)
}

func (s slow) Mkdir(c stop, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return s.later().Mkdir(c, in, name, out)
}

func (s slow) Create(c stop, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return s.later().Create(c, in, name, out)
}

func (s slow) Open(c stop, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return s.later().Open(c, in, out)
}

func (s slow) Read(c stop, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	return s.later().Read(c, in, buffer)
}

func (s slow) Write(c stop, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	return s.later().Write(c, in, data)
}

func (s slow) Rename(c stop, in *fuse.RenameIn, from, to string) fuse.Status {
	return s.later().Rename(c, in, from, to)
}

func (s slow) Unlink(c stop, in *fuse.InHeader, name string) fuse.Status {
	return s.later().Unlink(c, in, name)
}

func (s slow) Rmdir(c stop, in *fuse.InHeader, name string) fuse.Status {
	return s.later().Rmdir(c, in, name)
}

func (s slow) ReadDirPlus(c stop, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return s.later().ReadDirPlus(c, in, out)
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: slowfs BACKING MOUNTPOINT DELAY")
	}
	delay, err := time.ParseDuration(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	root, err := fs.NewLoopbackRoot(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	cached := time.Second
	raw := fs.NewNodeFS(root, &fs.Options{AttrTimeout: &cached, EntryTimeout: &cached})
	server, err := fuse.NewServer(slow{raw, delay}, os.Args[2], &fuse.MountOptions{
		Name: "slowfs", DirectMount: true, MaxBackground: 256, DisableXAttrs: true,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
	})
	if err != nil {
		log.Fatal(err)
	}
	server.Serve()
}
