package meter

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// databaseTotals holds what a database's meter has counted, whichever server it reads.
type databaseTotals struct {
	poller
	wait time.Duration // for each reading

	mu     sync.Mutex
	totals map[record.Metric]int64
	breaks int
}

// poll returns the totals once read has added to them, or nothing if that takes too long.
func (d *databaseTotals) poll(ctx context.Context, read func(context.Context) error) Stats {
	answered := d.try(ctx, d.wait, read)
	if !answered {
		return Stats{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return Stats{Counts: maps.Clone(d.totals), Breaks: breaksOfAll(d.totals, d.breaks)}
}
