// Package meter reads the counters of Redis, MySQL and PostgreSQL, and turns them into
// totals that never go down.
//
// A server's own counters start again at a restart or a reset, and jump at a
// failover. So each reading is compared with the one before (see continuity), and
// only growth that is known is added. Where some may be missing, Stats.Breaks says so.
package meter

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/record"
)

const (
	// localWait is how long a reading waits for a server that we started.
	localWait = 80 * time.Millisecond
	// externalWait is the same for a user's server, which a drill may well make slow.
	// It is long, because the caller knows better when a reading is too late to use.
	externalWait = 500 * time.Millisecond
)

// Stats is a reading of a server, summed over its nodes. What could not be
// read is absent: everything is, if a node that should answer did not.
type Stats struct {
	// Counts never go down, even across a restart.
	Counts map[record.Metric]int64
	// Breaks says how often each count, or the processor time under its gauge's
	// name, may have missed some growth: at a restart, a reset or a failover.
	// Between two readings with equal Breaks, the growth is exact.
	Breaks map[record.Metric]int
	Gauges map[record.Metric]float64
	// CPU is the processor time used so far, or 0 if it is not known.
	CPU time.Duration
	// CPUAllowed is the processor time that a limit has allowed so far, or 0 if there is none.
	CPUAllowed time.Duration
}

// breaksOfAll is Stats.Breaks for a server whose counters all break together.
func breaksOfAll(counts map[record.Metric]int64, breaks int) map[record.Metric]int {
	all := map[record.Metric]int{}
	for metric := range counts {
		all[metric] = breaks
	}
	return all
}

// A poller takes one reading at a time. A slow one is left to finish, since
// cutting it short would cost the connection, and a new one is slower still.
type poller struct{ busy atomic.Bool }

// try reports whether read succeeded within wait.
func (p *poller) try(ctx context.Context, wait time.Duration, read func(context.Context) error) bool {
	stillReading := p.busy.Swap(true)
	if stillReading {
		return false
	}
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lifecycle.DialTimeout)
		defer cancel()
		err := read(ctx)
		p.busy.Store(false)
		done <- err
	}()
	select {
	case err := <-done:
		return err == nil
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return false
}
