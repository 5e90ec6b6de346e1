package target

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/record"
)

// counters hold the metrics of the layers that have been on. They outlive restarts.
type counters struct {
	mu  sync.Mutex
	all map[record.Metric]*counter
}

type counter struct {
	atomic.Int64
	_ [56]byte // a cache line each, so that cores do not fight over neighbours
}

// of returns a metric's counter, and from then on reports it.
func (c *counters) of(m record.Metric) *atomic.Int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all[m] == nil {
		c.all[m] = new(counter)
	}
	return &c.all[m].Int64
}

func (c *counters) read() map[record.Metric]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := make(map[record.Metric]int64, len(c.all))
	for m, n := range c.all {
		counts[m] = n.Load()
	}
	return counts
}

type backgroundKey struct{}

// inBackground marks work that no request waits for: refreshes and warm-up.
func inBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// countRequest adds one, unless the work is the service's own, which would
// flatter the hit ratios.
func countRequest(ctx context.Context, n *atomic.Int64) {
	if ctx.Value(backgroundKey{}) == nil {
		n.Add(1)
	}
}
