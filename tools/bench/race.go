//go:build linux

package main

import (
	"cmp"
	"slices"
	"time"
)

// sample is one measurement, or the median time and the highest peak of several.
type sample struct {
	elapsed time.Duration
	peak    megabytes
}

// A trial sets up, measures one run, and checks its result.
type trial func() (sample, error)

// rival is what our time is compared with.
type rival struct {
	tool   tool
	target float64 // the highest ratio that meets it; zero if only for information
	trial  trial
}

// schedule is how many rounds are thrown away, and how many then count.
type schedule struct {
	warmUps, runs int
	// check, unless nil, follows the last round.
	check func() error
}

func (b *bench) schedule() schedule { return schedule{warmUps: 1, runs: b.runs} }

// longSchedule is for runs that are long, need no warm-up and vary little.
func (b *bench) longSchedule() schedule { return schedule{runs: min(b.runs, 3)} }

// race measures us and the rivals that are installed, and prints a row for each rival.
func (b *bench) race(s schedule, work string, us trial, rivals ...rival) error {
	trials := []trial{us}
	var present []rival
	for _, r := range rivals {
		if advice := lack(r.tool.program); advice != "" {
			b.print(row{work: work, peer: r.tool.label, ours: skip(advice).Error()})
			continue
		}
		trials, present = append(trials, r.trial), append(present, r)
	}
	if len(present) == 0 {
		return nil
	}
	results, err := s.measure(trials...)
	if err != nil {
		return err
	}
	for i, r := range present {
		b.print(ratioRow(work, r, results[0], results[i+1]))
	}
	return nil
}

// measure has the trials take turns, each round begun by another, so that
// neither a busy spell of the machine nor the order favours one of them.
func (s schedule) measure(trials ...trial) ([]sample, error) {
	samples := make([][]sample, len(trials))
	for round := range s.warmUps + s.runs {
		for turn := range trials {
			i := (round + turn) % len(trials)
			result, err := trials[i]()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], result)
		}
	}
	results := make([]sample, len(trials))
	for i := range results {
		results[i] = summarize(samples[i][s.warmUps:])
	}
	if s.check != nil {
		return results, s.check()
	}
	return results, nil
}

func summarize(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.elapsed, b.elapsed) })
	n := len(samples)
	summary := sample{elapsed: (samples[(n-1)/2].elapsed + samples[n/2].elapsed) / 2}
	for _, s := range samples {
		summary.peak = max(summary.peak, s.peak)
	}
	return summary
}
