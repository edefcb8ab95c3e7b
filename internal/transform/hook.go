package transform

import (
	"bytes"
	"crypto/sha256"
	"sync"
)

// Hook is the caller's function on the bytes of one file. A run needs its result up to
// three times: to compare, to measure and to copy. So the result is kept while the budget
// has room, and used again if the file still has the same bytes.
type Hook struct {
	rewrite func([]byte) ([]byte, error)

	mu sync.Mutex
	// last is nil if no result is kept.
	last *hookResult
}

type hookResult struct {
	inputSum [sha256.Size]byte
	output   []byte
}

// NewHook returns the hook for one file, or nil if there is no function.
func NewHook(rewrite func([]byte) ([]byte, error)) *Hook {
	if rewrite == nil {
		return nil
	}
	return &Hook{rewrite: rewrite}
}

// call returns bytes that must not be changed.
func (h *Hook) call(budget Budget, input []byte) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	inputSum := sha256.Sum256(input) // First, since the function may change its input.
	if h.last != nil && h.last.inputSum == inputSum {
		return h.last.output, nil
	}
	h.forget(budget)
	output, err := h.rewrite(input)
	if err == nil && budget.kept.TryAcquire(int64(len(output))) {
		// The output may be a small part of a large buffer.
		h.last = &hookResult{inputSum: inputSum, output: bytes.Clone(output)}
	}
	return output, err
}

// Forget gives the room of a kept result back. The hook may be nil.
func (h *Hook) Forget(budget Budget) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forget(budget)
}

func (h *Hook) forget(budget Budget) {
	if h.last != nil {
		budget.kept.Release(int64(len(h.last.output)))
		h.last = nil
	}
}
