package watch

import (
	"context"
	"sync"
)

// fullPass is a full pass in progress, on a goroutine of its own.
type fullPass struct {
	request fullRequest
	// checked gets a token once the plan has passed.
	checked chan struct{}
	ended   chan outcome
	cancel  context.CancelFunc

	// planning ends once: by the first write, or by abandon.
	planning sync.Once
}

func startFullPass(ctx context.Context, passes syncer, request fullRequest) *fullPass {
	p := &fullPass{request: request, checked: make(chan struct{}, 1), ended: make(chan outcome, 1)}
	ctx, p.cancel = context.WithCancel(ctx)
	request.onChecked = func() { p.planning.Do(func() { signal(p.checked) }) }
	go func() {
		result := passes.full(ctx, request)
		p.cancel()
		p.ended <- result
	}()
	return p
}

// abandon stops the pass, unless it has begun to write.
func (p *fullPass) abandon() {
	p.planning.Do(p.cancel)
}
