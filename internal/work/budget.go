package work

const (
	cursorsPerWorker = 3
	filesPerWorker   = 3
	// A cursor keeps between minHandles and maxHandles directories open, and that of an extra worker extraHandles.
	minHandles   = 2
	extraHandles = 4
	maxHandles   = 64
	// maxWorkers is where a slow mount stops gaining from more.
	maxWorkers = 64
)

// budget shares the process's descriptors out among the workers of one walk.
type budget struct {
	// workers is how many start, with so many handles for each cursor.
	workers, handles int
	// extraWorkers is how many more may join them.
	extraWorkers int
}

// allot leaves half the descriptors to the rest of the program, at the cost of workers if need be.
func allot(jobs, descriptorLimit int) budget {
	available := descriptorLimit / 2
	if jobs > 0 {
		return fixedBudget(jobs, available)
	}
	b := fixedBudget(DefaultJobs(), available)
	b.handles = max(minHandles, fixedBudget(b.workers, available/2).handles)
	left := available - b.workers*descriptorsOf(b.handles)
	b.extraWorkers = max(0, min(maxWorkers-b.workers, left/descriptorsOf(extraHandles)))
	return b
}

// fixedBudget gives as many of the jobs a worker as the descriptors allow.
func fixedBudget(jobs, available int) budget {
	workers := max(1, min(jobs, available/descriptorsOf(minHandles)))
	handles := (available/workers - filesPerWorker) / cursorsPerWorker
	return budget{workers: workers, handles: min(maxHandles, handles)}
}

// descriptorsOf returns the most that a worker holds open.
func descriptorsOf(handles int) int { return filesPerWorker + cursorsPerWorker*handles }
