package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/format"
)

// Each reply from Redis is delayed a little. A request pays that once for each round trip that it makes in turn,
// and again for each that it has to queue behind.

const (
	// redisDelay is below the usual timeouts of Redis clients, and far above the noise in a latency.
	redisDelay = 20 * time.Millisecond
	// quickReads is the quantile of latency that is judged. A busy machine only adds time, and least to the quickest.
	quickReads = 0.2
	// A cached read fails at this many times the delay. A rebuild may also take a lock and a lease, and store a value.
	manyDelays, manyDelaysInRebuild = 5, 10
)

func (a *auditor) checkRedisSlow(ctx context.Context) result {
	const leastReads = 20
	b := &a.baseline
	o, problem := a.playFault(ctx, faultTrial{
		fault: chaos.Kinds{RedisLatency: &chaos.Latency{Latency: redisDelay}}, rate: b.rate, timeout: longTimeout,
		judged: max(2*time.Second, seconds(leastReads/b.rate)), linger: time.Second,
	})
	if problem != nil {
		return *problem
	}

	cached := delayCost{reads: o.warm, usual: b.calm.latency(quickReads), which: "a cached read"}
	if len(o.calm) > 0 {
		cached.usual = min(cached.usual, o.calm.latency(quickReads))
	}
	cost, limit := cached, manyDelays
	if b.hasLocalCache && cached.delays() < manyDelays {
		usual := joined(b.rebuildProbes).latency(quickReads)
		cost, limit = delayCost{reads: o.lost, usual: usual, which: "a read that the local cache missed"}, manyDelaysInRebuild
	}
	isHarmed := func(read answer) bool { return a.isHarmed(read) || read.Latency-cost.usual >= manyDelays*redisDelay }
	plot := o.latencyPlot("Redis +"+format.Duration(redisDelay), "Slow or failed", isHarmed)

	added := "With " + format.Duration(redisDelay) + " added to each reply from Redis"
	switch {
	case tooManyFailed(cost.reads): // reads that fail at once would make the latency look good
		failed := cost.reads.unserved()
		return fail(plot, "%s, %d of %d reads failed, %s.", added, len(failed), len(cost.reads), failed.describe())
	case cost.delays() < limit:
		return pass("%s, %s.", added, cost)
	}
	return fail(plot, "%s, %s: %d times the delay. A cached read makes %s lookups. "+
		"%s, that delay would keep %s requests waiting at once.", added, cost, cost.delays(),
		format.Number(b.perCachedRead(keyEvent.isLookup)), a.atPeak(), about(b.peakRate*cached.delayed().Seconds()))
}

// A delayCost is what the delay did to one kind of read.
type delayCost struct {
	reads answers
	usual time.Duration
	which string
}

func (c delayCost) delayed() time.Duration { return c.reads.latency(quickReads) }

// delays is how many times a read paid the delay.
func (c delayCost) delays() int { return int((c.delayed() - c.usual).Round(redisDelay) / redisDelay) }

func (c delayCost) String() string {
	return fmt.Sprintf("%s went from %s to %s", c.which, format.Duration(c.usual), format.Duration(c.delayed()))
}
