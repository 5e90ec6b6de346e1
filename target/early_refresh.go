package target

import (
	"context"
	"math"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// EarlyRefresh is XFetch (Vattani, Chierichetti and Lowenstein, 2015): each hit
// refreshes the value with a chance that rises as its expiry nears, the sooner
// the longer its last rebuild took. It needs no lock, and pays for that with
// two or three rebuilds an expiry. It cannot foresee a key being removed.
type EarlyRefresh struct {
	Beta       float64 `yaml:"beta" default:"1" min:"0.01" max:"100" doc:"Above 1 refreshes earlier, below 1 later."`
	Refreshing `yaml:",inline"`
}

// due decides for one hit, given a number in [0, 1).
func (r *EarlyRefresh) due(left, cost time.Duration, chance float64) bool {
	return left > 0 && float64(left) <= -float64(cost)*r.Beta*math.Log(1-chance)
}

func (r *EarlyRefresh) prepare(in *instance) func(*path) {
	pool := newRefresher(in, r.Workers, r.Queue)
	return func(p *path) {
		refreshes, shed := in.service.counts.of(record.Refreshes), in.service.counts.of(record.DBShed)
		p.onHit = append(p.onHit, func(_ context.Context, id ID, e entry) {
			if e.form == formNull || !r.due(time.Until(e.expires), e.cost, in.service.dice.roll()) {
				return
			}
			if !pool.offer(func(ctx context.Context) {
				refreshes.Add(1)
				_, _ = p.fill(ctx, id) // if it fails, later hits try again
			}) {
				shed.Add(1)
			}
		})
	}
}
