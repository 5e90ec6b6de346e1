package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
)

// Every cached value is lost at once, and the same few keys are read in rounds until they are served from the cache
// again. A service that fills its cache only as it starts, or needs a key that nothing rebuilds, never gets there.

const longestColdStart = 20 * time.Second

func (a *auditor) checkColdStart(ctx context.Context) result {
	b := &a.baseline
	keys := a.keys.warm
	if b.hasLocalCache {
		unread := a.lostKeys(ctx, leastLostReads)
		if b.cannotLoseKeys != "" { // it may be because nothing rebuilds them, which is what this check looks for
			unread = a.keys.take(leastLostReads)
		}
		if len(unread) == 0 {
			return a.tooFewKeys(leastLostReads)
		}
		keys = slices.Concat(keys, unread)
	}
	a.hider.start()
	isLost := func(key keystats.Key) bool { return a.wire.isCacheKey(key.Name) && !b.rewrittenKeys[key] }
	if err := a.hider.forget(ctx, isLost); err != nil {
		return unknown("The cache could not be emptied: %v.", err)
	}

	began := time.Now()
	var rounds []observation
	for time.Since(began) < longestColdStart && ctx.Err() == nil {
		reads := steadyReads(keys, requestsIn(time.Second, b.uncachedRate, len(keys)), b.uncachedRate)
		round := a.send(ctx, reads, a.scenario.Timeout)
		rounds = append(rounds, round)
		if len(rounds) == 1 && b.extraMisses(round) <= 0 && len(round.where(a.isHarmed)) == 0 {
			return unknown("The service did not miss its keys once the cache was emptied. " +
				"Give more keys with --keys or --ids, so that some are not in its own memory.")
		}
		if len(rounds) > 1 && a.whyStillCold(round) == "" {
			return a.passColdStart(joined(rounds), round.began.Sub(began))
		}
	}
	if len(rounds) == 0 {
		return result{}
	}

	last := rounds[len(rounds)-1]
	if a.deniesAllUnread(last) {
		a.hider.stop() // which gives Redis back the values of those that exist
		a.recheckDenials(ctx, last.answers)
		if len(last.where(a.isHarmed)) == 0 {
			return unknown("None of the keys outside the local cache seems to exist. Give real ones with --keys or --ids.")
		}
	}

	all := joined(rounds)
	plot := newTimePlot("Reads since the cache was emptied", finding.InCounts, began)
	plot.addRunningCount("Reads", false, all.sentAt(), all.end())
	if harmed := all.where(a.isHarmed); len(harmed) > 0 {
		plot.addRunningCount("Failed", true, harmed.sentAt(), all.end())
	} else {
		plot.addRunningCount("Misses", true, eventInstants(all.eventsWhere(keyEvent.isMiss)), all.end())
	}
	return fail(&plot.Plot, "%s after the cache was emptied, and with only %d keys to refill, %s. "+
		"After a flush or a failover, that would go on for all %s.",
		format.Duration(time.Since(began).Round(time.Second)), len(keys), a.whyStillCold(last),
		rateText(b.peakRate))
}

func (a *auditor) passColdStart(all observation, took time.Duration) result {
	if a.hider.sparedLasting.Load() {
		return unknown("Keys with no TTL were left alone, as they may be the only copy of some data. " +
			"Give --allow-expire, or leave --redis out.")
	}
	return pass("Within %s of an empty cache, reads were served from it again. %d of %d failed meanwhile.",
		format.Duration(took), len(all.where(a.isHarmed)), len(all.answers))
}

// extraMisses is the misses for each read, beyond those of calm traffic.
func (b *baseline) extraMisses(o observation) float64 {
	return shareOf(o.count(keyEvent.isMiss), len(o.answers)) - b.perCachedRead(keyEvent.isMiss)
}

// isHarmed reports whether a read failed, or denied a key that is known to exist.
func (a *auditor) isHarmed(read answer) bool {
	return read.isFailure() || read.isNotFound() && slices.Contains(a.keys.warm, read.Key)
}

// deniesAllUnread reports whether a round read keys beyond the warm ones, and none of them was found.
func (a *auditor) deniesAllUnread(round observation) bool {
	unread := round.where(func(read answer) bool { return !slices.Contains(a.keys.warm, read.Key) })
	return len(unread) > 0 && len(unread.where(answer.isNotFound)) == len(unread)
}

// whyStillCold says how a round differs from calm traffic, or is empty if it does not.
func (a *auditor) whyStillCold(round observation) string {
	const tolerated = 0.1
	b, reads := &a.baseline, len(round.answers)
	// A key that does not exist may miss every time, and be looked for in the database.
	allowed := tolerated + shareOf(len(round.where(answer.isNotFound)), reads)
	calmRebuilds := shareOf(b.rebuilds(b.calm.traffic), len(b.calm.answers))
	switch harmed := round.where(a.isHarmed); {
	case len(harmed) > 0:
		return fmt.Sprintf("%d of %d reads still failed, %s", len(harmed), reads, harmed.describe())
	case a.deniesAllUnread(round):
		return "only the keys in the local cache were found"
	case b.extraMisses(round) > allowed:
		return fmt.Sprintf("%d reads still had %d misses", reads, round.count(keyEvent.isMiss))
	case b.seesRebuildQueries() && shareOf(b.rebuilds(round.traffic), reads)-calmRebuilds > allowed:
		return fmt.Sprintf("%d of %d reads still went to the database", b.rebuilds(round.traffic), reads)
	case !b.hasLocalCache && shareOf(round.count(keyEvent.isHit), reads) < b.perCachedRead(keyEvent.isHit)/2:
		return fmt.Sprintf("%d reads had only %d hits", reads, round.count(keyEvent.isHit))
	}
	return ""
}
