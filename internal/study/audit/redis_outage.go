package audit

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
)

// Redis refuses connections, or says nothing, while reads come at a rate that the database can take alone.
// So a read that fails does so for want of Redis, and not through overload, which is db_flood's subject.

// toleratedFailures is the share of reads that may fail, as while a circuit breaker makes up its mind.
const toleratedFailures = 0.01

func (a *auditor) checkRedisDown(ctx context.Context) result {
	return a.checkOutage(ctx, chaos.Kinds{RedisDown: &chaos.Down{}}, "refused connections")
}

func (a *auditor) checkRedisSilent(ctx context.Context) result {
	return a.checkOutage(ctx, chaos.Kinds{RedisBlackhole: &chaos.Blackhole{}}, "said nothing")
}

func (a *auditor) checkOutage(ctx context.Context, fault chaos.Kinds, what string) result {
	b := &a.baseline
	trial := a.outageTrial(fault, b.uncachedRate)
	o, problem := a.playFault(ctx, trial)
	if problem != nil {
		return *problem
	}
	found := a.judgeOutage(trial, o, what)

	// The rate has a floor, which may be more than a service with slow rebuilds can take without its cache.
	rebuild := max(b.rebuildLatency(), b.firstReads.meanLatency())
	mayBeOverload := onlyTimedOut(slices.Concat(o.warm, o.lost)) && b.uncachedRate*rebuild.Seconds() > 1
	if found.status != finding.Fail || !mayBeOverload {
		return found
	}
	if err := a.awaitHealthy(ctx, "an outage of Redis"); err != nil {
		return found
	}
	trial = a.outageTrial(fault, max(minRate, math.Floor(0.5/rebuild.Seconds())))
	o, problem = a.playFault(ctx, trial)
	if problem != nil {
		return *problem
	}
	// A service that spends its time waiting for Redis, and not on rebuilds, did fail for want of Redis.
	const briefWait = 150 * time.Millisecond
	waitsForRedis := slices.Concat(o.warm, o.lost).medianLatency() > 2*rebuild+briefWait
	switch slower := a.judgeOutage(trial, o, what); {
	case slower.status == finding.Fail:
		found = slower // whose evidence owes nothing to overload
	case !waitsForRedis:
		slower.evidence += fmt.Sprintf(" At %s, its rebuilds of %s overloaded it.",
			rateText(b.uncachedRate), format.Duration(rebuild))
		return slower
	}
	found.eludesTimeline = true // which could not tell a fixed service from an overloaded one
	return found
}

func (a *auditor) outageTrial(fault chaos.Kinds, rate float64) faultTrial {
	// One failure is tolerated, so each key is read twice. Otherwise a key that always fails would pass.
	const leastReads = 2 * maxWarmKeys
	// The fault outlasts the last judged read's timeout, or its end would rescue that read.
	return faultTrial{
		fault: fault, rate: rate, timeout: a.scenario.Timeout,
		judged: max(2500*time.Millisecond, seconds(leastReads/rate)), linger: a.scenario.Timeout + faultMargin,
	}
}

func onlyTimedOut(reads answers) bool {
	return !slices.ContainsFunc(reads.unserved(), func(read answer) bool { return !read.TimedOut })
}

func (a *auditor) judgeOutage(trial faultTrial, o faultObservation, what string) result {
	during := fmt.Sprintf("While Redis %s, at %s", what, rateText(trial.rate))
	plot := o.latencyPlot(chaos.Step{Kinds: trial.fault}.Label(), "Failed", a.isHarmed)
	switch {
	case tooManyFailed(o.warm):
		found := fail(plot, "%s, %s", during, a.describeOutage(o))
		found.restsOnTimeouts = onlyTimedOut(o.warm) && 2*len(o.warm.unserved()) < len(o.warm)
		return o.withStandIns(found)
	case tooManyFailed(o.lost):
		return o.withStandIns(fail(plot, "%s, %d of the %d reads that the local cache could not answer failed, %s.",
			during, len(o.lost.unserved()), len(o.lost), o.lost.unserved().describe()))
	}
	all := slices.Concat(o.warm, o.lost)
	return pass("%s, %d of %d reads were served. The median took %s, and the slowest %s.", during,
		len(all.served()), len(all), format.Duration(all.medianLatency()), format.Duration(all.served().latency(1)))
}

func tooManyFailed(reads answers) bool {
	failed := len(reads.unserved())
	return failed > 1 && shareOf(failed, len(reads)) > toleratedFailures
}

func (a *auditor) describeOutage(o faultObservation) string {
	reads := o.warm
	failed, served := reads.unserved(), reads.served()
	text := fmt.Sprintf("%d of %d reads failed, %s.", len(failed), len(reads), failed.describe())
	isOfOtherKey := func(read answer) bool { return read.Key != failed[0].Key }
	if len(served) > 0 && !slices.ContainsFunc(failed, isOfOtherKey) && failed[0].TimedOut {
		return text + " All were for one key, which seems too slow to rebuild within the timeout."
	}
	lastFailure, lastRead := failed[len(failed)-1].sent.Sub(o.from), reads[len(reads)-1].sent.Sub(o.from)
	if lastFailure < lastRead/2 {
		return text + fmt.Sprintf(" They came in the first %s, and later reads were served. %s that is %s failures.",
			format.Duration(lastFailure), a.atPeak(), about(float64(len(failed))*a.baseline.peakRate/a.baseline.uncachedRate))
	}
	if len(served) > len(failed) {
		text += fmt.Sprintf(" The rest took a median of %s, against %s in calm traffic.",
			format.Duration(served.medianLatency()), format.Duration(a.baseline.cachedLatency()))
	}
	perSecond := shareOf(len(failed), len(reads)) * a.baseline.peakRate
	return text + fmt.Sprintf(" %s that is %s failures a second.", a.atPeak(), about(perSecond))
}
