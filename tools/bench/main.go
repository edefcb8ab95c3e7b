//go:build linux

// Bench times treesync beside other tools, checks every result against its
// source, and prints a Markdown table of the ratios and their targets.
//
//	go run ./tools/bench -treesync bin/treesync [-only REGEX] [-scale 0.1]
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
)

// bench is the settings of a run, and the folder that all its writes go to.
type bench struct {
	binary  string
	runs    int
	scale   float64
	seed    uint64
	scratch string
	diskDir string // for the scenario that needs a real disk
	named   int    // how many trees have been given a path
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var b bench
	flag.StringVar(&b.binary, "treesync", "bin/treesync", "the `binary` to measure")
	flag.IntVar(&b.runs, "runs", 7, "timed runs of each tool, after one warm-up")
	flag.Float64Var(&b.scale, "scale", 1, "`factor` for the size of the generated trees")
	flag.Uint64Var(&b.seed, "seed", 1, "seed of the trees and the saves")
	parent := flag.String("dir", defaultParent(), "`directory` on the filesystem to measure")
	flag.StringVar(&b.diskDir, "disk", "/var/tmp", "`directory` on a disk, for the run with nothing cached")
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
		return fmt.Errorf("%w: build it with `go build -o bin/treesync ./cmd/treesync`", err)
	}
	// In a relative path, rsync and rclone would take a colon for a remote host.
	if *parent, err = filepath.Abs(*parent); err != nil {
		return err
	}

	// With SIGPIPE caught, `bench | head` cleans up too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if b.scratch, err = os.MkdirTemp(*parent, "treesync-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()

	b.printHeader(ctx)
	return b.runAll(ctx, chosen)
}

// runAll goes on after a scenario that fails, since the others took long to reach.
func (b *bench) runAll(ctx context.Context, chosen []scenario) error {
	var failures []error
	for _, s := range chosen {
		err := errors.Join(s.run(ctx, b), os.RemoveAll(b.trees()))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if reason, isSkipped := errors.AsType[skip](err); isSkipped {
			row{work: s.name, verdict: reason.Error()}.print()
		} else if err != nil {
			row{work: s.name, verdict: "FAILED"}.print()
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return errors.Join(failures...)
}

// trees is the folder for the sources and mirrors of the current scenario.
func (b *bench) trees() string { return filepath.Join(b.scratch, "trees") }

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

func defaultParent() string {
	if _, err := os.Stat("/dev/shm"); err == nil {
		return "/dev/shm"
	}
	return os.TempDir()
}
