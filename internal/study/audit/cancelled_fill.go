package audit

import (
	"context"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// One rebuild's query is held until after its client has timed out and hung up. If the service then throws the
// answer away, a key whose rebuild is slow can never be cached, and each request for it starts another.

// pastTimeout gives the service the time to notice the hang-up.
const pastTimeout = 300 * time.Millisecond

func (a *auditor) checkCancelledFill(ctx context.Context) result {
	return a.onRebuiltKey(ctx, func(first observation) result {
		if next := a.read(ctx, first.answers[0].Key); a.baseline.rebuilds(next.traffic) > 0 {
			return neverCached()
		}
		return a.onLostKey(ctx, func(key string) (result, answers) { return a.abandonRebuild(ctx, key) })
	})
}

// neverCached is the result when a rebuild is not kept even though nothing disturbs it.
func neverCached() result {
	return spoiled("Even a quick rebuild was not cached for the next read. " +
		"Audit a URL whose answers are cached when they are missed, and give keys that exist with --keys or --ids.")
}

func (a *auditor) abandonRebuild(ctx context.Context, key string) (result, answers) {
	b, timeout, g := &a.baseline, a.scenario.Timeout, newGate(0)
	defer g.open()
	a.wire.holdQueries(g, b.isRebuildStatement)
	script := a.begin(ctx, burst(key), timeout)
	if !g.awaitFirst(ctx, script) {
		return spoiled("No query followed the loss of a key."), script.wait().answers
	}
	abandoned := script.wait().answers
	began := g.held()[0]
	lifecycle.Sleep(ctx, time.Until(began.Add(timeout+pastTimeout)))
	released := g.open()

	// Whatever is left of the rebuild has ample time to end before the next read.
	lifecycle.Sleep(ctx, 500*time.Millisecond+3*joined(b.rebuildProbes).latency(1)+2*b.fillLag)
	next := a.read(ctx, key)
	took := format.Duration(released.Sub(began))
	switch {
	case next.answers[0].isNotFound():
		return result{}, next.answers
	case b.rebuilds(next.traffic) == 0 && len(next.served()) == 0:
		return spoiled("The read after a slow rebuild failed, with %s.", next.commonest().describe()), nil
	case b.rebuilds(next.traffic) == 0 && !b.hasLocalCache && next.count(b.isHitOnLostKey) == 0:
		return spoiled("The read after a slow rebuild used neither the cache nor the database."), nil
	case b.rebuilds(next.traffic) == 0:
		return pass("A rebuild of %s outlasted its client's %s timeout, and was still cached for the next read.",
			took, format.Duration(timeout)), nil
	}

	ending, label := "its client hung up after ", "Client hangs up"
	if !abandoned[0].TimedOut {
		ending, label = "the service gave up on it after ", "Service gives up"
	}
	all := a.wire.since(script.began)
	plot := newTimePlot("Queries and fills for one lost key", finding.InCounts, script.began)
	plot.addRunningCount("Rebuild queries", true, queryInstants(all.queriesWhere(b.isRebuildQuery)), next.end())
	plot.addRunningCount("Fills", false, eventInstants(all.eventsWhere(b.isFillOfLostKey)), next.end())
	plot.addEvent("Query held", began, released)
	plot.addEvent(label, abandoned.end(), abandoned.end())
	return fail(&plot.Plot, "A rebuild of %s was thrown away: %s%s, and the next read ran it again. "+
		"While rebuilds are that slow no lost key comes back, so misses grow toward all %s.",
		took, ending, format.Duration(abandoned[0].Latency), rateText(b.peakRate)), nil
}
