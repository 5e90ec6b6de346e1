package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/format"
)

// Redis refuses connections, or says nothing, while reads come at a rate that the database can take alone.
// So a read that fails does so for want of Redis, and not through overload, which is db_flood's subject.

// toleratedFailures is the share of reads that may fail, as while a circuit breaker makes up its mind.
const toleratedFailures = 0.01

func (a *auditor) checkRedisDown(ctx context.Context) result {
	return a.checkOutage(ctx, chaos.Kinds{RedisDown: &chaos.Down{}}, "Redis refused connections")
}

func (a *auditor) checkRedisSilent(ctx context.Context) result {
	return a.checkOutage(ctx, chaos.Kinds{RedisBlackhole: &chaos.Blackhole{}}, "Redis said nothing")
}

func (a *auditor) checkOutage(ctx context.Context, fault chaos.Kinds, while string) result {
	const leastReads = 30
	b, timeout := &a.baseline, a.scenario.Timeout
	// The fault outlasts the last judged read's timeout, or its end would rescue that read.
	o, problem := a.playFault(ctx, faultTrial{
		fault: fault, rate: b.uncachedRate, timeout: timeout,
		judged: max(2500*time.Millisecond, seconds(leastReads/b.uncachedRate)), linger: timeout + faultMargin,
	})
	if problem != nil {
		return *problem
	}

	for _, kind := range []struct {
		reads answers
		name  string
	}{{o.warm, "reads"}, {o.lost, "reads that the local cache could not answer"}} {
		failed := kind.reads.unserved()
		share := shareOf(len(failed), len(kind.reads))
		if len(failed) < 2 || share <= toleratedFailures {
			continue
		}
		atPeak := ""
		if kind.name == "reads" {
			atPeak = fmt.Sprintf(" %s that is %s failures a second.", a.atPeak(), about(share*b.peakRate))
		}
		isHarmed := func(read answer) bool { return read.isFailure() || slices.Contains(failed, read) }
		return fail(o.latencyPlot(while, "Failed", isHarmed), "While %s, %d of %d %s failed, most with %s.%s",
			while, len(failed), len(kind.reads), kind.name, failed.commonest().describe(), atPeak)
	}
	all := slices.Concat(o.warm, o.lost)
	return pass("While %s, %d of %d reads were served. The median took %s, and the slowest %s.", while,
		len(all.served()), len(all), format.Duration(all.medianLatency()), format.Duration(all.served().latency(1)))
}
