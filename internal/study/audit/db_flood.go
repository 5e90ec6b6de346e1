package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// Many lost keys are read at once while the answers to their queries are held, as if the database were saturated.
// The load is bounded if the service refuses some of them, or has only a few at the database at a time.
// If neither, a larger burst shows whether it has a higher limit, such as a token bucket.

const (
	// maxBurst is under the 100 connections that PostgreSQL allows by default, and the 151 of MySQL.
	maxBurst = 64
	// fewQueries is the most that one service may have at the database at once, with no limit but its pool.
	// More than that is a pool sized for a healthy day, which lets a cache outage saturate the database.
	fewQueries = 20
)

func (a *auditor) checkDBFlood(ctx context.Context) result {
	const leastKeys = 32
	b, g := &a.baseline, newGate(0)
	defer g.open()
	keys := a.lostKeys(ctx, maxBurst)
	if len(keys) < leastKeys {
		return a.tooFewKeys(leastKeys)
	}
	a.wire.holdQueries(g, b.isRebuildStatement)
	script := a.begin(ctx, burst(keys...), longTimeout)
	if !g.awaitFirst(ctx, script) {
		script.wait()
		return spoiled("No query followed the loss of %d keys.", len(keys))
	}
	// A service that refuses a read only after its client has gone has spared nobody.
	lifecycle.Sleep(ctx, time.Until(script.began.Add(a.scenario.Timeout*9/10)))
	g.awaitQuiet(ctx, herdHold, longTimeout/2)
	released := g.open()
	o := script.wait()
	a.recheckDenials(ctx, o.answers)
	a.keys.noteAbsent(o.answers)

	existing := o.where(func(read answer) bool { return !read.isNotFound() })
	atOnce, rebuilt := mostAtOnce(g.held(), o.answers), b.rebuilds(o.traffic)
	refused := b.countRefusals(o, released)
	switch {
	case len(existing) < leastKeys*3/4:
		return spoiled("Only %d of %d keys existed. Give real ones with --keys or --ids.", len(existing), len(keys))
	case refused >= len(existing)/8:
		return pass("Of %d reads of lost keys, %d went to a stalled database, and %d were answered without it.",
			len(existing), len(g.held()), refused)
	case atOnce <= fewQueries && b.keysLookedUp(o.traffic) < leastKeys*3/4:
		return spoiled("Too few reads missed the cache. Give keys that the service does not hold in its own memory.")
	case atOnce <= fewQueries:
		found := pass("Of %d reads of lost keys, %d were at a stalled database at once, and the rest waited. "+
			"Up to %d counts as a bound.", len(existing), atOnce, fewQueries)
		if len(g.held()) > atOnce {
			found.evidence += " It gave queries up and sent others, so make sure that the database cancels them too."
		}
		return found
	}
	if limited, isLimited := a.findHigherLimit(ctx); isLimited {
		return limited
	}

	plot := newTimePlot("Reads of lost keys, with the database stalled", finding.InCounts, o.began)
	plot.addRunningCount("Reads", false, o.sentAt(), released)
	plot.addRunningCount("Queries at the database", true, g.held(), released)
	plot.addEvent("Answers held", g.held()[0], released)
	bound := ""
	if len(g.held()) < min(rebuilt, len(existing)) {
		bound = fmt.Sprintf(" The rest queued, but a pool of over %d does not count as a bound.", fewQueries)
	}
	return fail(&plot.Plot, "%d reads of lost keys put %d queries on a stalled database at once, and none was refused.%s "+
		"%s, an empty cache would ask the database for up to %s more queries a second.", len(keys), atOnce, bound,
		a.atPeak(), format.Count(int64(b.peakRate*b.queriesPerRebuild())))
}

// mostAtOnce is the most held queries that the service was waiting for at one time. A service with a deadline gives a
// query up and sends the next, so its pool is smaller than the number that were held.
func mostAtOnce(held []time.Time, reads answers) (most int) {
	// A shorter deadline ends queries while the burst is still arriving, and would look like a small pool.
	const shortestDeadline = 2 * maxBurst * burstGap
	for i, sent := range held {
		givenUp := reads.where(func(read answer) bool {
			// The service frees the connection a little before its answer arrives.
			freed := read.sent.Add(read.Latency * 9 / 10)
			return read.Latency >= shortestDeadline && !read.isNotFound() && freed.Before(sent)
		})
		most = max(most, i+1-len(givenUp))
	}
	return most
}

// countRefusals counts the reads that were answered early, and with no query of their own.
//
// A deadline that ends the waiting reads and the held ones alike is no refusal. Nor is an answer from a
// cache inside the service, which is why a served read counts only if its key was looked up in Redis.
func (b *baseline) countRefusals(o observation, released time.Time) int {
	early := o.where(func(read answer) bool {
		return !read.isNotFound() && read.ended().Before(released) && read.Latency < o.latency(1)*4/5
	})
	rebuilt := b.rebuilds(o.traffic)
	withoutQuery := len(o.answers) - rebuilt
	missedWithoutQuery := b.keysLookedUp(o.before(released)) - rebuilt - len(o.where(answer.isNotFound))
	return min(len(early), withoutQuery, max(len(early.failures()), missedWithoutQuery))
}

// keysLookedUp estimates for how many lost keys the service looked in Redis in vain.
// One may stand for several Redis keys.
func (b *baseline) keysLookedUp(t traffic) int {
	isSearch := func(e keyEvent) bool { return b.isOnLostKey(e) && !e.isFill() && !e.isHit() }
	var perKey int
	for _, probe := range b.rebuildProbes {
		first := probe.queriesWhere(b.isRebuildQuery)
		if len(first) > 0 {
			perKey = max(perKey, len(probe.before(first[0].sent).countByKey(isSearch)))
		}
	}
	return len(t.countByKey(isSearch)) / max(perKey, 1)
}

// queriesPerRebuild leaves out those that a cached read makes too.
func (b *baseline) queriesPerRebuild() (queries float64) {
	for _, runs := range b.runsPerRebuild {
		queries += float64(runs)
	}
	return queries
}

// holdNewConnections keeps the service from opening more connections to the database. admit ends that once the
// scripts are done, or else the reads that still wait for a worker would all open one at the same moment.
func (a *auditor) holdNewConnections() (admit func(context.Context, ...*pendingScript)) {
	const longestDrain = 2 * time.Second // a service may try to connect until it succeeds
	drop, undo := a.session.HoldNewDatabaseConnections()
	return func(ctx context.Context, scripts ...*pendingScript) {
		defer undo()
		drop()
		ctx, cancel := context.WithTimeout(ctx, longestDrain)
		defer cancel()
		for _, script := range scripts {
			select {
			case <-script.done:
			case <-ctx.Done():
			}
		}
	}
}

// findHigherLimit sends a larger burst, for which the service can open no more connections to the database.
func (a *auditor) findHigherLimit(ctx context.Context) (_ result, isLimited bool) {
	b, g := &a.baseline, newGate(0)
	keys := a.lostKeys(ctx, mostMisses)
	if len(keys) <= maxBurst || b.cachedLatency() > 10*burstGap {
		return result{}, false // a slow service would only be overloaded
	}
	a.wire.holdQueries(g, b.isRebuildStatement)
	admitConnections := a.holdNewConnections()
	reads := burst(keys...)
	script := a.begin(ctx, reads, longTimeout)
	quick := a.scenario.Timeout / 4
	lifecycle.Sleep(ctx, reads[len(reads)-1].At+2*quick)
	released := time.Now()
	g.open()
	admitConnections(ctx, script)
	o := script.wait()
	a.keys.noteAbsent(o.answers)

	// A slower answer may be the end of a wait for a connection. One with no status may be an overflowing listener.
	refused := o.where(func(read answer) bool { return read.Latency < quick && read.Status != 0 && !read.isNotFound() })
	o.traffic = o.before(released)
	count := min(len(refused), b.countRefusals(o, released))
	if count < len(keys)/8 {
		return result{}, false
	}
	return pass("Of %d reads of lost keys in %s, %d were answered at once, without the stalled database.",
		len(keys), format.Duration(reads[len(reads)-1].At), count), true
}
