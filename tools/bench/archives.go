//go:build linux

package main

import (
	"context"
	"fmt"
	"os/exec"
)

// format is a kind of archive, with the command that packs the current directory into one.
type format struct {
	suffix string
	pack   func(archive string) []string
}

var (
	zipFormat = format{".zip", func(archive string) []string { return []string{"zip", "-qr", archive, "."} }}
	tgzFormat = format{".tar.gz", func(archive string) []string { return []string{"tar", "-czf", archive, "."} }}

	unzip = tool{label: "`unzip -o`", program: "unzip", args: func(src, dst string) []string { return []string{"-qo", src, "-d", dst} }}
	untar = tool{label: "`tar -xzf`", program: "tar", args: func(src, dst string) []string { return []string{"-xzf", src, "--one-top-level=" + dst} }}
)

// unpacking has every tool mirror Go's tree from an archive.
func unpacking(f format, found state, rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		src, err := goTree(ctx, b)
		if err != nil {
			return err
		}
		src.archive = b.newPath() + f.suffix
		argv := f.pack(src.archive)
		if advice := lack(argv[0]); advice != "" {
			return skip(advice)
		}
		packing := exec.CommandContext(ctx, argv[0], argv[1:]...)
		packing.Dir = src.root
		if output, err := packing.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", argv[0], err, output)
		}
		return b.contest(ctx, b.schedule(), "from a `"+f.suffix+"`", src, found, ours("--unpack"), rivals...)
	}
}
