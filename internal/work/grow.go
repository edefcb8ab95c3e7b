package work

import (
	"sync"
	"time"
)

// This file adds workers while those at hand wait for a slow volume. That shows
// as cores which stay idle although every worker has a task.

const (
	// busyShare is the use of the cores above which more workers would only compete.
	busyShare = 0.8
	// maxGrowth bounds the factor by which one step multiplies the workers.
	maxGrowth = 4
)

// growWhileWaiting adds up to so many workers, until stop is called.
func (p *pool) growWhileWaiting(most int) (stop func()) {
	stopping := make(chan struct{})
	var growing sync.WaitGroup
	growing.Go(func() {
		ticker := time.NewTicker(sampleInterval)
		defer ticker.Stop()
		cores := float64(DefaultJobs())
		then, usedThen := time.Now(), processTime()
		share := 1.0
		for most > 0 {
			select {
			case <-ticker.C:
			case <-stopping:
				return
			}
			now, used := time.Now(), processTime()
			latest := (used - usedThen).Seconds() / now.Sub(then).Seconds() / cores
			share = (share + latest) / 2 // A moment in which another program had the cores counts for little.
			most -= p.grow(share, most)
			then, usedThen = now, used
		}
	})
	return func() {
		close(stopping)
		growing.Wait()
	}
}

// grow adds the workers that would keep the cores busy, given the share of them in use, and returns how many.
func (p *pool) grow(share float64, most int) int {
	p.mu.Lock()
	workers, hasBacklog := len(p.all), p.nextLoop() != nil
	p.mu.Unlock()
	if share >= busyShare || !hasBacklog {
		return 0
	}
	factor := min(1/share, maxGrowth)
	added := min(most, max(1, int(float64(workers)*factor)-workers))
	p.add(added, extraHandles)
	return added
}
