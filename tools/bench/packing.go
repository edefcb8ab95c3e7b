//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// This file measures syncs into an archive. Every archive is unpacked by a peer, and compared with its source.

// packScenarios come after those that only read, since the last of them fill the kernel's caches.
var packScenarios = []scenario{
	{"pack-zip", onDisk, packingAnew(goTree, ".zip", zipR, within(0.5, sevenZip), within(0.2, zipR))},
	{"pack-tgz", onDisk, packingAnew(goTree, ".tar.gz", tarGzip, within(0.4, tarPigz))},
	{"pack-tzst", onDisk, packingAnew(goTree, ".tar.zst", tarZstd, within(1.3, tarZstd))},
	{"pack-photos", onDisk, packingAnew(photos, ".zip", zipR, rival{tool: sevenZip}, rival{tool: zipR})},
	{"pack-one-changed", onDisk, packingAfterEdit},
	{"pack-unchanged", onDisk, packingUnchanged},
	{"pack-memory-4g", onDisk, packingInMemory(oneHugeFile)},
	{"pack-memory-500k", onDisk, packingInMemory(shaped(500_000, 20, ""))},
}

const (
	packSizeTarget             = 1.03
	packMemoryTarget megabytes = 200
)

var (
	zipR     = packer("zip", "-qr")
	zipFS    = packer("zip", "-qrFS")
	sevenZip = packer("7zz", "a", "-tzip", "-mx=1")
	tarGzip  = packer("tar", "-I", "gzip", "-cf")
	tarPigz  = packer("tar", "-I", "pigz", "-cf")
	tarZstd  = packer("tar", "-I", "zstd -T0", "-cf")
)

// packer is a tool that is run in the source, and given the archive and ".".
func packer(program string, flags ...string) tool {
	shown := strings.NewReplacer(" -cf", "", "-qr", "-r", "zstd -T0", "'zstd -T0'").Replace(strings.Join(flags, " "))
	needed := program
	if program == "tar" {
		needed, _, _ = strings.Cut(flags[1], " ")
	}
	return tool{label: "`" + program + " " + shown + "`", program: needed, runner: "env", args: func(src, archive string) []string {
		return slices.Concat([]string{"-C", src, program}, flags, []string{archive, "."})
	}}
}

// photos are files of a few megabytes that do not compress.
func photos(ctx context.Context, b *bench) (tree, error) {
	t, err := generate(ctx, disk, b.newPath(), shape{files: b.scaled(60), perDir: 20, size: 4 << 20, spread: 2 << 20}, b.seed)
	t.label += " like photos"
	return t, err
}

// oneHugeFile repeats the files of Go's tree, so that it compresses as real data does.
func oneHugeFile(ctx context.Context, b *bench) (tree, error) {
	parts, err := goTree(ctx, b)
	if err != nil {
		return tree{}, err
	}
	size := int64(b.scaled(4<<10)) << 20
	t := tree{root: b.newPath(), files: []string{"huge"}, label: fmt.Sprintf("one file of %s MiB", number(int(size>>20)))}
	if err := os.Mkdir(t.root, 0o755); err != nil {
		return t, err
	}
	huge, err := os.Create(filepath.Join(t.root, "huge"))
	if err != nil {
		return t, err
	}
	for i := 0; size > 0 && err == nil; i++ {
		var part []byte
		part, err = os.ReadFile(filepath.Join(parts.root, parts.files[i%len(parts.files)]))
		if err == nil {
			_, err = huge.Write(part[:min(size, int64(len(part)))])
		}
		size -= int64(len(part))
	}
	return t, errors.Join(err, huge.Close())
}

// packingAnew has every tool write a new archive, and compares our size with that of one of them.
func packingAnew(makeTree source, suffix string, sizePeer tool, rivals ...rival) runner {
	return func(ctx context.Context, b *bench) error {
		src, err := makeTree(ctx, b)
		if err != nil {
			return err
		}
		latest := map[string]string{}
		trialOf := func(t tool) trial {
			return func() (sample, error) {
				if err := removeIfNamed(latest[t.label]); err != nil {
					return sample{}, err
				}
				latest[t.label] = b.newPath() + suffix
				result, err := b.timed(ctx, t, src.root, latest[t.label])
				return result.sample, err
			}
		}
		us, work := ours("--pack"), describe("a new `"+state(suffix)+"`", src.label, "")
		s := b.schedule()
		s.check = func() error { return b.checkArchive(ctx, src, latest[us.label]) }
		if err := b.race(s, work, trialOf(us), withTrials(slices.Clone(rivals), trialOf)...); err != nil {
			return err
		}
		if lack(sizePeer.program) != "" || latest[us.label] == "" {
			return nil
		}
		if latest[sizePeer.label] == "" {
			if _, err := trialOf(sizePeer)(); err != nil {
				return err
			}
		}
		return b.printSizes("the size of "+work, latest[us.label], sizePeer, latest[sizePeer.label])
	}
}

func removeIfNamed(path string) error {
	if path == "" {
		return nil
	}
	return os.Remove(path)
}

func (b *bench) printSizes(work, ourArchive string, peer tool, peerArchive string) error {
	us, ourErr := os.Stat(ourArchive)
	them, theirErr := os.Stat(peerArchive)
	if err := errors.Join(ourErr, theirErr); err != nil {
		return err
	}
	inMB := func(file fs.FileInfo) string { return fmt.Sprintf("%.1f MB", float64(file.Size())/1e6) }
	ratio := float64(us.Size()) / float64(them.Size())
	b.print(row{
		work: work, ours: inMB(us), peer: peer.label, theirs: inMB(them),
		ratio: fmt.Sprintf("%.3f", ratio), target: target(fmt.Sprint(packSizeTarget), ratio <= packSizeTarget),
	})
	return nil
}

// packingAfterEdit has each tool bring a zip of its own up to date. The warm-up makes it.
func packingAfterEdit(ctx context.Context, b *bench) error {
	src, err := goTree(ctx, b)
	if err != nil {
		return err
	}
	edited := src.files[len(src.files)/2]
	updating := func(t tool, archive string) trial {
		return func() (sample, error) {
			if _, err := src.edit(edited); err != nil {
				return sample{}, err
			}
			result, err := b.timed(ctx, t, src.root, archive)
			return result.sample, err
		}
	}
	archive := b.newPath() + ".zip"
	us := updating(ours("--pack"), archive)
	s := b.schedule()
	s.check = func() error {
		_, err := us() // The peer's turn may have been the last, and had an edit of its own.
		return errors.Join(err, b.checkArchive(ctx, src, archive))
	}
	return b.race(s, describe(oneChanged, src.label, "in a `.zip`"), us, rival{zipFS, 1.0, updating(zipFS, b.newPath()+".zip")})
}

// packingUnchanged compares a run that finds an archive right with one that finds a directory right.
func packingUnchanged(ctx context.Context, b *bench) error {
	src, err := goTree(ctx, b)
	if err != nil {
		return err
	}
	archive := b.newPath() + ".zip"
	us := func() (sample, error) {
		result, err := b.timed(ctx, ours("--pack"), src.root, archive)
		return result.sample, err
	}
	s := schedule{warmUps: 2, runs: 4*b.runs + 1, check: func() error { return b.checkArchive(ctx, src, archive) }}
	directory := rival{tool{label: "treesync, into a directory"}, 1.0, b.syncing(ctx, ours(), src, unchanged)}
	return b.race(s, describe(unchanged, src.label, "in a `.zip`"), us, directory)
}

// packingInMemory writes each compressed format once, and then the zip again after an edit.
func packingInMemory(makeTree source) runner {
	return func(ctx context.Context, b *bench) error {
		if advice := lack("time"); advice != "" {
			return skip(advice)
		}
		src, err := makeTree(ctx, b)
		if err != nil {
			return err
		}
		measure := func(work state, archive string) error {
			result, err := b.timed(ctx, ours("--pack"), src.root, archive)
			if err != nil {
				return err
			}
			if err := checkSizes(ctx, src, archive); err != nil {
				return err
			}
			measured := memoryRow(describe(work, src.label, ""), result.sample, packMemoryTarget)
			measured.ours += fmt.Sprintf(", %.1f of %d cores", result.cpu.Seconds()/result.elapsed.Seconds(), runtime.NumCPU())
			b.print(measured)
			return nil
		}
		base := b.newPath()
		for _, suffix := range []string{".tar.gz", ".tar.zst", ".zip"} {
			if err := measure("a new `"+state(suffix)+"`", base+suffix); err != nil {
				return err
			}
		}
		if len(src.files) == 1 {
			return nil // After an edit, all of it would be new.
		}
		if _, err := src.edit(src.files[0]); err != nil {
			return err
		}
		return measure(oneChanged+" in a `.zip`", base+".zip")
	}
}

// checkArchive unpacks an archive, and compares the result with the source.
func (b *bench) checkArchive(ctx context.Context, src tree, archive string) error {
	unpacker := tool{label: "`tar -xf`", program: "tar", args: func(src, dst string) []string { return []string{"-xf", src, "--one-top-level=" + dst} }}
	if filepath.Ext(archive) == ".zip" {
		unpacker = unzip
	}
	if advice := lack(unpacker.program); advice != "" {
		return skip(advice)
	}
	unpacked := b.newPath()
	if _, err := b.execute(ctx, unpacker, archive, unpacked); err != nil {
		return err
	}
	return checkMirror(ctx, disk, src.root, unpacked)
}

// checkSizes is for trees too large to unpack: a peer reads every entry, which verifies
// the checksums, and the bytes must add up to the source's.
func checkSizes(ctx context.Context, src tree, archive string) error {
	var want int64
	for _, name := range src.files {
		info, err := os.Stat(filepath.Join(src.root, name))
		if err != nil {
			return err
		}
		want += info.Size()
	}
	reading := exec.CommandContext(ctx, "tar", "-xOf", archive)
	if filepath.Ext(archive) == ".zip" {
		reading = exec.CommandContext(ctx, "unzip", "-p", archive)
	}
	contents, err := reading.StdoutPipe()
	if err != nil {
		return err
	}
	if err := reading.Start(); err != nil {
		return err
	}
	got, err := io.Copy(io.Discard, contents)
	if err := errors.Join(err, reading.Wait()); err != nil {
		return fmt.Errorf("reading %s: %w", archive, err)
	}
	if got != want {
		return fmt.Errorf("%w: %s holds %d bytes, not %d", errWrongMirror, archive, got, want)
	}
	return nil
}
