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
	// redisDelay is below the usual timeouts of Redis clients, and far above the noise in a median.
	redisDelay = 20 * time.Millisecond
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

	// A busy moment in either sample of calm reads would make the delay look cheap.
	usual := b.cachedLatency()
	if len(o.calm) > 0 {
		usual = min(usual, o.calm.medianLatency())
	}
	reads, limit, which := o.warm, manyDelays, "a cached read"
	delays := func() float64 { return max(0, float64(reads.medianLatency()-usual)/float64(redisDelay)) }
	if b.hasLocalCache && delays() < manyDelays {
		reads, usual, limit, which = o.lost, b.rebuildLatency(), manyDelaysInRebuild, "a read that the local cache missed"
	}
	measured := fmt.Sprintf("With %s added to each reply from Redis, %s went from %s to %s: %.1f times the delay.",
		format.Duration(redisDelay), which, format.Duration(usual), format.Duration(reads.medianLatency()), delays())
	isHarmed := func(read answer) bool { return read.isFailure() || read.Latency-usual >= manyDelays*redisDelay }
	plot := o.latencyPlot("Redis +"+format.Duration(redisDelay), "Slow or failed", isHarmed)

	// Reads that fail at once would make the latency look good.
	if failed := reads.unserved(); tooManyFailed(reads) {
		return fail(plot, "With %s added to each reply from Redis, %d of %d reads failed, %s.",
			format.Duration(redisDelay), len(failed), len(reads), failed.describe())
	}
	// The half allows for noise, so that five round trips always count as five.
	if delays() < float64(limit)-0.5 {
		return pass("%s", measured)
	}
	return fail(plot, "%s A cached read makes %s lookups. %s, that delay would keep %s requests waiting at once.",
		measured, format.Number(b.perCachedRead(keyEvent.isLookup)), a.atPeak(),
		about(b.peakRate*o.warm.medianLatency().Seconds()))
}
