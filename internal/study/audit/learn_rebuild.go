package audit

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

const (
	// rebuildProbes is how many lost keys are read to learn what a rebuild is.
	rebuildProbes = 5
	// fillDelay is how long after its answer any service may take to store a value. One that is seen to take longer,
	// up to longestFillLag, is given more.
	fillDelay, longestFillLag = 50 * time.Millisecond, time.Second
)

// learnRebuild reads lost keys one at a time, to see what that costs and which queries it takes.
func (a *auditor) learnRebuild(ctx context.Context) error {
	b := &a.baseline
	b.uncachedRate = b.rate
	a.hider.start()
	b.cannotLoseKeys = a.probeRebuilds(ctx)
	if b.cannotLoseKeys != "" {
		a.hider.stop()
		b.rebuildProbes, b.noRebuildQuery = nil, b.cannotLoseKeys
		return nil
	}

	// At this rate one rebuild is under way at a time, which no database minds. The popular keys are often the dearest.
	rebuild := max(b.rebuildLatency(), b.firstReads.meanLatency())
	b.uncachedRate = min(b.rate, max(slowestRate, math.Floor(1/rebuild.Seconds())))
	for _, probe := range b.rebuildProbes {
		b.fillsPerRebuild = max(b.fillsPerRebuild, b.mostFillsOfOneKey(probe.traffic))
	}
	if a.hasDatabase() {
		b.findRebuildStatements()
	}
	b.noRebuildQuery = a.whyNoRebuildQuery()
	return nil
}

// probeRebuilds sets baseline.rebuildProbes, or says why no key can be lost.
func (a *auditor) probeRebuilds(ctx context.Context) (cannotLoseKeys string) {
	b := &a.baseline
	var tried answers
	for len(b.rebuildProbes) < rebuildProbes && len(tried) < 4*rebuildProbes && len(a.keys.fresh) > 0 {
		probe := a.read(ctx, a.keys.take(1)[0])
		a.learnFillLag(ctx, probe)
		a.awaitFills(ctx)
		probe.events = a.wire.since(probe.began).events
		tried = append(tried, probe.answers...)
		if len(probe.served()) > 0 && probe.count(b.isOnLostKey) > 0 && !b.isAllHits(probe.traffic) {
			b.rebuildProbes = append(b.rebuildProbes, probe)
		}
	}
	a.keys.noteAbsent(tried)

	failures := tried.failures()
	switch {
	case len(tried) == 0:
		return "This check needs keys that no cache holds yet. Give more with --keys or --ids."
	case len(b.rebuildProbes) > len(failures):
		return ""
	case len(failures) > 0:
		return fmt.Sprintf("Reads of keys that were not in Redis failed, %s, so no rebuild could be studied.",
			failures.describe())
	case len(tried.served()) == 0:
		return "Keys that were not in Redis were answered as not found, so no rebuild could be studied. " +
			"Give keys that exist with --keys or --ids."
	}
	return "No read of a new key missed a Redis key of its own. Put {key} in the request, and give keys that the " +
		"service does not hold in its own memory. If they have no TTL, or a script looks them up, leave --redis out, " +
		"so that Redis starts empty. Items that are fields of one hash cannot be lost."
}

// awaitFills gives a service that answers first and stores afterwards the time to do so.
func (a *auditor) awaitFills(ctx context.Context) {
	lifecycle.Sleep(ctx, fillDelay+2*a.baseline.fillLag)
}

// learnFillLag waits for the fill of a read that missed, which a queue's worker may store after the answer.
func (a *auditor) learnFillLag(ctx context.Context, probe observation) {
	b := &a.baseline
	if len(probe.served()) == 0 || b.isAllHits(probe.traffic) {
		return
	}
	for time.Since(probe.end()) < longestFillLag && ctx.Err() == nil {
		if fills := a.wire.since(probe.began).eventsWhere(b.isFillOfLostKey); len(fills) > 0 {
			b.fillLag = max(b.fillLag, fills[0].at.Sub(probe.end()))
			return
		}
		lifecycle.Sleep(ctx, pollPeriod)
	}
}

// isOnLostKey reports whether an event is on a key that cached reads do not use.
func (b *baseline) isOnLostKey(e keyEvent) bool { return b.isLostKeyName(e.key.Name) }

func (b *baseline) isHitOnLostKey(e keyEvent) bool { return e.isHit() && b.isOnLostKey(e) }

func (b *baseline) isFillOfLostKey(e keyEvent) bool { return e.isFill() && b.isOnLostKey(e) }

func (b *baseline) isLostKeyName(name string) bool { return !b.calmKeys[name] }

func (b *baseline) isAllHits(t traffic) bool {
	return t.count(func(e keyEvent) bool { return b.isOnLostKey(e) && (e.isMiss() || e.isFill()) }) == 0
}

func (b *baseline) mostFillsOfOneKey(t traffic) int {
	return largest(t.countByKey(b.isFillOfLostKey))
}

// findRebuildStatements finds the reads that nearly every probe made, and that calm traffic does not explain.
func (b *baseline) findRebuildStatements() {
	inCalm := b.calm.countByStatement()
	// A few keys may have expired in calm traffic, and been rebuilt.
	explained := min(b.calm.count(keyEvent.isMiss), len(b.calm.answers)/5)
	b.runsPerRebuild = map[string]int{}
	for _, q := range joined(b.rebuildProbes).queries {
		if !q.isRead || inCalm[q.statement] > explained || b.runsPerRebuild[q.statement] > 0 {
			continue
		}
		var runs []int
		for _, probe := range b.rebuildProbes {
			runs = append(runs, probe.countByStatement()[q.statement])
		}
		slices.Sort(runs)
		if usual := runs[len(runs)/4]; usual > 0 {
			b.rebuildStatements = append(b.rebuildStatements, q.statement)
			b.runsPerRebuild[q.statement] = runs[len(runs)/2]
		}
	}
}

func (a *auditor) whyNoRebuildQuery() string {
	switch {
	case !a.hasDatabase():
		return "The database cannot be seen. " + supplyDatabase
	case a.session.DatabaseDoubt() != "":
		return "The database cannot be seen: " + a.session.DatabaseDoubt() + "."
	case len(a.baseline.rebuildStatements) == 0 && len(joined(a.baseline.rebuildProbes).queries) > 0:
		return "Reads of lost keys made no query that cached reads do not make too, so rebuilds cannot be told apart. " +
			"Audit a URL whose cached reads do not repeat them, with the proxy in front of the database that they use."
	case len(a.baseline.rebuildStatements) == 0:
		return "A read of a lost key made no query of its own through the proxy. " +
			"Put the proxy in front of the database that rebuilds are read from."
	}
	return ""
}

func (b *baseline) seesRebuildQueries() bool { return b.noRebuildQuery == "" }

func (b *baseline) isRebuildStatement(statement string) bool { return b.runsPerRebuild[statement] > 0 }

func (b *baseline) isRebuildQuery(q query) bool { return b.isRebuildStatement(q.statement) }

// rebuilds counts the rebuilds in some traffic, by the statement that shows the most. Without a view of
// the database it goes by the fills of the key that had the most, so it is then for traffic on one key.
func (b *baseline) rebuilds(t traffic) (most int) {
	if !b.seesRebuildQueries() {
		return divideUp(b.mostFillsOfOneKey(t), max(b.fillsPerRebuild, 1))
	}
	_, most = b.mostRebuiltStatement(t)
	return most
}

func (b *baseline) mostRebuiltStatement(t traffic) (most string, rebuilds int) {
	counts := t.countByStatement()
	for _, statement := range b.rebuildStatements {
		if n := divideUp(counts[statement], b.runsPerRebuild[statement]); n > rebuilds {
			most, rebuilds = statement, n
		}
	}
	return most, rebuilds
}

func divideUp(n, by int) int { return (n + by - 1) / by }
