package audit

import (
	"context"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// pollPeriod is how often an experiment looks for what it is waiting for.
const pollPeriod = 2 * time.Millisecond

// A gate holds queries or fills inside a proxy until it is opened. It stays open after that.
type gate struct {
	limit  int // the most that it holds; 0 is any number
	opened chan struct{}
	onOpen func() // may be nil

	mu       sync.Mutex
	admitted []time.Time // when each was sent
	waiting  int         // of those, how many have come as far as the gate
	openedAt time.Time
}

func newGate(limit int) *gate { return &gate{limit: limit, opened: make(chan struct{})} }

// admit is called as a query or fill is sent. It returns what that must wait for, or nil if it may pass.
func (g *gate) admit() (wait func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.openedAt.IsZero() || g.limit > 0 && len(g.admitted) == g.limit {
		return nil
	}
	g.admitted = append(g.admitted, time.Now())
	return func() {
		g.mu.Lock()
		g.waiting++
		g.mu.Unlock()
		<-g.opened
	}
}

// open lets all pass, and returns when it first did so. It may be called again.
func (g *gate) open() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.openedAt.IsZero() {
		g.openedAt = time.Now()
		close(g.opened)
		if g.onOpen != nil {
			g.onOpen()
		}
	}
	return g.openedAt
}

// held lists when each of those that were held was sent.
func (g *gate) held() []time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.admitted
}

// awaitFirst reports whether anything came to the gate before the script ended.
func (g *gate) awaitFirst(ctx context.Context, script *pendingScript) bool {
	// A service may fill its cache after it has answered.
	const afterLastAnswer = 200 * time.Millisecond
	var ended time.Time
	for lifecycle.Sleep(ctx, pollPeriod) {
		g.mu.Lock()
		waiting := g.waiting
		g.mu.Unlock()
		switch {
		case waiting > 0:
			return true
		case !script.isDone():
		case ended.IsZero():
			ended = time.Now()
		case time.Since(ended) > afterLastAnswer:
			return false
		}
	}
	return false
}

// awaitQuiet follows awaitFirst. It returns once nothing new has come for a while, or after the longest time.
func (g *gate) awaitQuiet(ctx context.Context, quiet, longest time.Duration) {
	for lifecycle.Sleep(ctx, pollPeriod) {
		held := g.held()
		if time.Since(held[len(held)-1]) > quiet || time.Since(held[0]) > longest {
			return
		}
	}
}

func (p *pendingScript) isDone() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}
