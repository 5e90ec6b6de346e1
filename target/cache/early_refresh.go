package cache

import (
	"context"
	"math"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// EarlyRefresh is XFetch (Vattani, Chierichetti and Lowenstein, 2015): each hit
// refreshes the value with a chance that rises as its expiry nears, the sooner
// the longer its last rebuild took. It needs no lock, and pays for that with
// two or three rebuilds an expiry. It cannot foresee a key being removed.
type EarlyRefresh struct {
	Beta       float64 `yaml:"beta" default:"1" min:"0.01" max:"100" doc:"Above 1 refreshes earlier, below 1 later."`
	Refreshing `yaml:",inline"`
}

// due decides for one hit, given a number in [0, 1). It draws a lead time from the exponential distribution
// with a mean of Beta rebuild times, and refreshes if the value would expire within that.
func (r EarlyRefresh) due(left, rebuildTime time.Duration, random float64) bool {
	lead := -float64(rebuildTime) * r.Beta * math.Log(1-random)
	return left > 0 && float64(left) <= lead
}

func (EarlyRefresh) configure(*store) {}

func (r EarlyRefresh) prepare(in *instance) installer {
	pool := newRefreshPool(in, r.Refreshing)
	return func(p *path) {
		refreshes, shed := p.counter(record.Refreshes), p.counter(record.DBShed)
		p.onHit = append(p.onHit, func(_ context.Context, id catalog.ID, e entry) {
			if !e.isProduct() || !r.due(time.Until(e.expires), e.rebuildTime, p.random()) {
				return
			}
			queued := pool.trySubmit(func(ctx context.Context) {
				refreshes.Add(1)
				_, _ = p.fill(ctx, id) // if it fails, later hits try again
			})
			if !queued {
				shed.Add(1)
			}
		})
	}
}
