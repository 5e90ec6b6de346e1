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

	cached := delayCost{reads: o.warm, usual: b.calm.latency(quickReads), which: "a cached read", calm: b.calm}
	if len(o.calm) > 0 {
		cached.usual = min(cached.usual, o.calm.latency(quickReads))
	}
	cost, limit := cached, manyDelays
	if b.hasLocalCache && cached.delays() < manyDelays {
		probes := joined(b.rebuildProbes)
		cost = delayCost{
			reads: o.lost, usual: probes.latency(quickReads), which: "a read that the local cache missed", calm: probes,
		}
		limit = manyDelaysInRebuild
	}
	isHarmed := func(read answer) bool { return a.isHarmed(read) || read.Latency-cost.usual >= manyDelays*redisDelay }
	plot := o.latencyPlot("Redis +"+format.Duration(redisDelay), "Slow or failed", isHarmed)

	added := "With " + format.Duration(redisDelay) + " added to each reply from Redis"
	switch {
	case tooManyFailed(cost.reads): // reads that fail at once would make the latency look good
		failed := cost.reads.unserved()
		return o.withStandIns(fail(plot, "%s, %d of %d reads failed, %s.",
			added, len(failed), len(cost.reads), failed.describe()))
	case cost.delays() < limit:
		return pass("%s, %s.", added, cost)
	}
	found := fail(plot, "%s, %s: %d times the delay. Lookups in such a read, on average: %s.", added, cost, cost.delays(),
		format.Number(shareOf(cost.calm.count(keyEvent.isLookup), len(cost.calm.answers))))
	if limit == manyDelays { // how often a local cache misses at the real load is not known
		waiting := b.peakRate * shareOf(len(cost.affected()), len(cost.reads)) * cost.delayed().Seconds()
		found.evidence += fmt.Sprintf(" %s, that delay would keep %s requests waiting at once.", a.atPeak(), about(waiting))
	}
	found.eludesTimeline = len(cost.affected()) < len(cost.reads)
	return found
}

// A delayCost is what the delay did to one kind of read.
type delayCost struct {
	reads answers
	usual time.Duration
	which string
	calm  observation // of such reads, with no fault
}

// affected leaves out the reads that were too quick to have met the delay, since a service may use Redis for only a
// part of them. If hardly any is left, the slow ones may be the machine's doing, and all are judged.
func (c delayCost) affected() answers {
	const leastShare, leastReads = 0.2, 4
	slowed := c.reads.where(func(read answer) bool { return read.Latency-c.usual >= redisDelay*3/4 })
	if len(slowed) < leastReads || shareOf(len(slowed), len(c.reads)) < leastShare {
		return c.reads
	}
	return slowed
}

func (c delayCost) delayed() time.Duration { return c.affected().latency(quickReads) }

// delays is how many times a read paid the delay.
func (c delayCost) delays() int { return int((c.delayed() - c.usual).Round(redisDelay) / redisDelay) }

func (c delayCost) String() string {
	return fmt.Sprintf("%s went from %s to %s", c.which, format.Duration(c.usual), format.Duration(c.delayed()))
}
