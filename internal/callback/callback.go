// Package callback runs the caller's functions for the engine's goroutines.
package callback

import (
	"context"
	"errors"
	"io"
	"sync"
)

// ErrPanicked stands in for the error of a callback that did not return. No caller sees it,
// since the panic is raised again first.
var ErrPanicked = errors.New("a callback panicked")

// Gate lets one callback run at a time. A panic in one stops the work as a
// cancelled context does, and is raised again on the caller's goroutine.
type Gate struct {
	mu sync.Mutex
	// callers is the context that Enter was given, and ours the one that it returned.
	callers, ours context.Context
	stop          context.CancelFunc
	// panicked is the value of the first panic, after which nothing more is called.
	panicked any
}

// Enter starts a call of the library, and returns a context that ends when a callback
// panics. The caller must defer leave, which raises that panic.
func (g *Gate) Enter(ctx context.Context) (_ context.Context, leave func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	ours, stop := context.WithCancel(ctx)
	g.callers, g.ours, g.stop = ctx, ours, stop
	return ours, func() {
		stop()
		g.RaisePanic()
	}
}

// RaisePanic panics on the caller's goroutine, if a callback has panicked.
func (g *Gate) RaisePanic() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.panicked != nil {
		panic(g.panicked)
	}
}

// Call runs a callback, and reports whether it returned. After a panic it runs none.
// A callback must not use the gate itself.
func (g *Gate) Call(callback func()) (returned bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.panicked != nil {
		return false
	}
	defer func() {
		g.panicked = recover()
		if g.panicked != nil && g.stop != nil {
			g.stop()
		}
	}()
	callback()
	g.catchUp()
	return true
}

// catchUp lets a cancellation arrive. It reaches a derived context a moment after
// the caller's, and a callback that has seen it must be able to rely on the work stopping.
func (g *Gate) catchUp() {
	if g.callers != nil && g.callers.Err() != nil {
		<-g.ours.Done()
		g.stop() // This returns once the contexts derived from ours have ended too.
	}
}

// Ask returns the answer of a hook or, if that has panicked, the fallback.
func Ask[T any](g *Gate, fallback T, hook func() T) T {
	g.Call(func() { fallback = hook() })
	return fallback
}

// Through returns a function that calls a callback within the gate, or nil if there is no callback.
func Through[T any](g *Gate, callback func(T)) func(T) {
	if callback == nil {
		return nil
	}
	return func(value T) {
		g.Call(func() { callback(value) })
	}
}

// Func returns a function that calls a callback within the gate. The callback may be nil.
func (g *Gate) Func(callback func()) func() {
	return func() {
		if callback != nil {
			g.Call(callback)
		}
	}
}

// Writer returns a writer whose writes go through the gate, as callbacks do.
func (g *Gate) Writer(to io.Writer) io.Writer { return &gatedWriter{gate: g, to: to} }

type gatedWriter struct {
	gate *Gate
	to   io.Writer
}

func (w *gatedWriter) Write(data []byte) (n int, err error) {
	err = ErrPanicked
	w.gate.Call(func() { n, err = w.to.Write(data) })
	return n, err
}
