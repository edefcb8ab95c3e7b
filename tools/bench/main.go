//go:build linux

// Bench times treesync beside other tools, checks every result against its
// source, and prints a Markdown table of the ratios and their targets.
//
//	go run ./tools/bench -treesync bin/treesync [-earlier BINARY] [-only REGEX] [-scale 0.1]
//
// It exits 1 if a tool fails or leaves a wrong mirror. A missed target is only reported.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// bench is the settings of a run, and the folders that all its writes go to.
type bench struct {
	binary, earlier string
	runs            int
	scale           float64
	seed            uint64

	volumes [2]volume
	// on is the volume of the current scenario.
	on *volume
	// named is how many trees have been given a path.
	named int
}

// medium is the kind of volume that a scenario runs on.
type medium int

const (
	onDisk medium = iota
	// inMemory is for first copies and deletions, whose time on a disk varies too much.
	inMemory
)

// volume is a scratch folder, with the trees that later scenarios use again.
type volume struct {
	dir, filesystem string
	sources         map[string]tree
	mirrors         map[string]string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var b bench
	var parents [len(b.volumes)]string
	flag.StringVar(&b.binary, "treesync", "bin/treesync", "the `binary` to measure")
	flag.StringVar(&b.earlier, "earlier", "", "an earlier treesync `binary` to compare with")
	flag.IntVar(&b.runs, "runs", 5, "timed runs of each tool, after one warm-up")
	flag.Float64Var(&b.scale, "scale", 1, "`factor` for the size of the trees and the length of the watches")
	flag.Uint64Var(&b.seed, "seed", 1, "seed of the trees and the saves")
	flag.StringVar(&parents[onDisk], "disk", "/var/tmp", "`directory` on a disk")
	flag.StringVar(&parents[inMemory], "dir", "/dev/shm", "`directory` for most first copies, and for deletions")
	only := flag.String("only", "", fmt.Sprint("run the scenarios that match this `regexp`, of ", scenarios))
	flag.Parse()

	if b.runs < 1 || b.scale <= 0 || flag.NArg() > 0 {
		return errors.New("-runs and -scale must be positive, and there are no arguments: see -help")
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !wanted.MatchString(s.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("-only matches none of %v", scenarios)
	}
	if b.binary, err = exec.LookPath(b.binary); err != nil {
		return fmt.Errorf("%w: build it with `make build`", err)
	}
	if b.earlier != "" {
		if b.earlier, err = exec.LookPath(b.earlier); err != nil {
			return fmt.Errorf("-earlier: %w", err)
		}
	}

	// With SIGPIPE caught, `bench | head` cleans up too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	for i, parent := range parents {
		if b.volumes[i], err = newVolume(ctx, parent); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(b.volumes[i].dir)) }()
	}
	b.printHeader(ctx)
	return b.runAll(ctx, chosen)
}

func newVolume(ctx context.Context, parent string) (volume, error) {
	// In a relative path, rsync and rclone would take a colon for a remote host.
	parent, err := filepath.Abs(parent)
	if err != nil {
		return volume{}, err
	}
	dir, err := os.MkdirTemp(parent, "treesync-bench-")
	filesystem, _ := firstLine(ctx, "findmnt", "--noheadings", "--output=FSTYPE", "--target", dir)
	return volume{dir: dir, filesystem: filesystem, sources: map[string]tree{}, mirrors: map[string]string{}}, err
}

// runAll goes on after a scenario that fails, since the others took long to reach.
func (b *bench) runAll(ctx context.Context, chosen []scenario) error {
	var failures []error
	for _, s := range chosen {
		began := time.Now()
		b.on = &b.volumes[s.medium]
		err := os.Mkdir(b.trees(), 0o755)
		if err == nil {
			err = errors.Join(s.run(ctx, b), os.RemoveAll(b.trees()), os.RemoveAll(b.trash()))
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		fmt.Fprintf(os.Stderr, "bench: %s took %v\n", s.name, time.Since(began).Round(time.Second))
		if reason, isSkipped := errors.AsType[skip](err); isSkipped {
			b.print(row{work: s.name, ours: reason.Error()})
		} else if err != nil {
			b.print(row{work: s.name, ours: "FAILED"})
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", s.name, err)
			failures = append(failures, fmt.Errorf("%s failed", s.name))
		}
	}
	return errors.Join(failures...)
}

// trees is the folder for what only the current scenario uses.
func (b *bench) trees() string { return filepath.Join(b.on.dir, "trees") }

func (b *bench) trash() string { return filepath.Join(b.on.dir, "trash") }

// newPath names a tree that does not exist yet, and goes when the scenario ends.
func (b *bench) newPath() string { return b.newPathIn(b.trees()) }

func (b *bench) newPathIn(dir string) string {
	b.named++
	return filepath.Join(dir, fmt.Sprint(b.named))
}

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }
