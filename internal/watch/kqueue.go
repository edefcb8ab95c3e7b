package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// On macOS and the BSDs, fsnotify uses kqueue. That holds a descriptor for every
// entry of a watched directory, excluded or not. It also loses events: those of
// links, and of the names that sort after a dangling link or an unreadable file.
//
// This file has no build tag, so that every system tests it.

const kqueueSweepInterval = 10 * time.Second

func kqueueSystem(sysctl string, descriptorLimit func() int) system {
	budget := &descriptorBudget{limit: descriptorLimit}
	return system{
		open:          budget.open,
		sweepInterval: kqueueSweepInterval,
		limits: []limit{
			{syscall.EMFILE, fmt.Sprintf("watching takes an open file for each file, and too few are allowed (raise ulimit -n, and the sysctl %s)", sysctl)},
			{syscall.ENFILE, "the system's open files are used up (raise the sysctl kern.maxfiles)"},
		},
	}
}

// descriptorBudget keeps all watches together to a third of the process's
// descriptors. A pass may take half, and the rest is the program's.
type descriptorBudget struct {
	limit func() int
	used  atomic.Int64
}

func (b *descriptorBudget) open(sink eventSink) (notifier, error) {
	n := &budgetedNotifier{eventSink: sink, budget: b, allowed: int64(b.limit() / 3), costs: map[string]int{}}
	var err error
	n.notifier, err = openNative(n)
	if err != nil {
		return nil, err
	}
	return n, nil
}

// budgetedNotifier stands on both sides of a notifier, and counts its descriptors.
type budgetedNotifier struct {
	notifier
	eventSink
	budget  *descriptorBudget
	allowed int64

	mu sync.Mutex
	// costs has the descriptors that each watched directory holds.
	costs map[string]int
}

// Add fails as the system would, but while the passes still have descriptors.
func (n *budgetedNotifier) Add(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if n.charge(dir, 1+len(entries)) {
		err = n.notifier.Add(dir)
	} else {
		err = syscall.EMFILE
	}
	if err != nil {
		n.refund(dir)
	}
	return err
}

func (n *budgetedNotifier) Remove(dir string) error {
	defer n.refund(dir)
	return n.notifier.Remove(dir)
}

func (n *budgetedNotifier) Close() error {
	err := n.notifier.Close()
	for dir := range n.costs {
		n.refund(dir)
	}
	return err
}

// add follows the descriptors that come and go with the entries.
func (n *budgetedNotifier) add(event fsnotify.Event) {
	change := 0
	if event.Has(fsnotify.Create) {
		change++
	}
	if event.Has(fsnotify.Remove | fsnotify.Rename) {
		change--
	}
	if change != 0 && !n.recharge(filepath.Dir(event.Name), change) {
		n.noteLoss() // The watches are placed anew, which counts them exactly.
	}
	n.eventSink.add(event)
}

// charge reports whether the budget still holds.
func (n *budgetedNotifier) charge(dir string, cost int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.costs[dir] += cost
	return n.budget.used.Add(int64(cost)) <= n.allowed
}

// recharge is charge for a directory that may no longer be watched.
func (n *budgetedNotifier) recharge(dir string, change int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.costs[dir] == 0 || n.costs[dir]+change == 0 {
		return true
	}
	n.costs[dir] += change
	return n.budget.used.Add(int64(change)) <= n.allowed
}

func (n *budgetedNotifier) refund(dir string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.budget.used.Add(-int64(n.costs[dir]))
	delete(n.costs, dir)
}
