package notify

import "sync"

// mailbox gathers what one goroutine has for another, and never makes the sender wait.
type mailbox[T any] struct {
	// ready holds a token while there is something to take.
	ready   chan struct{}
	mu      sync.Mutex
	content T
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{ready: make(chan struct{}, 1)} }

func (m *mailbox[T]) put(addTo func(*T)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	addTo(&m.content)
	if len(m.ready) == 0 {
		m.ready <- struct{}{}
	}
}

func (m *mailbox[T]) take() T {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.ready:
	default:
	}
	content := m.content
	m.content = *new(T)
	return content
}
