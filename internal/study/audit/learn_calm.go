package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

const (
	// An audit chooses a rate from slowestRate to fastestRate, in requests a second, unless it is given one.
	slowestRate, fastestRate = 10, 200
	// longestSettling is how long a service may go on filling its cache for keys that it has already served.
	// MediaWiki, for one, distrusts an empty cache for 11 s.
	longestSettling = 15 * time.Second
)

// learnCalm chooses the rate, and watches cached reads at it.
func (a *auditor) learnCalm(ctx context.Context) error {
	b := &a.baseline
	alone := a.awaitSettled(ctx)
	b.rate = a.Rate
	if b.rate == 0 {
		b.rate = a.findEasyRate(ctx, alone)
	}

	for range maxAttempts {
		a.wire.reset()
		b.calm = a.readWarmKeys(ctx, requestsIn(1500*time.Millisecond, b.rate, 2*len(a.keys.warm)), b.rate)
		a.awaitStragglers(ctx, b.calm, alone)
		// A busy moment would loosen every limit that is taken from this latency.
		if len(b.calm.unserved()) == 0 && isEasy(b.calm.medianLatency(), alone) {
			break
		}
	}
	if unserved := b.calm.unserved(); len(unserved) > 0 {
		return fmt.Errorf("the service is not healthy at %s: %d of %d cached reads failed, %s. "+
			"Give a lower --rate, or a longer --timeout",
			rateText(b.rate), len(unserved), len(b.calm.answers), unserved.describe())
	}

	a.setStateAside()
	a.setRoutineQueriesAside()
	b.hasLocalCache = b.perCachedRead(keyEvent.isLookup) < 0.5
	b.calmKeys = map[string]bool{}
	for _, e := range b.calm.events {
		b.calmKeys[e.key.Name] = true
	}
	return nil
}

// setStateAside finds the keys that cached reads rewrite, such as counts of views that are kept with GET and SET.
// If most keys of a pattern are, then so are those of the items that have not been read yet.
func (a *auditor) setStateAside() {
	b := &a.baseline
	b.rewrittenKeys = map[keystats.Key]bool{}
	// A key that was missed and then filled has just expired, and is a copy like any other.
	misses := b.calm.countByKey(keyEvent.isMiss)
	for key, fills := range b.calm.countByKey(keyEvent.isFill) {
		b.rewrittenKeys[key] = fills > misses[key]
	}

	keys, rewritten, statePatterns := map[int]int{}, map[int]int{}, map[int]bool{}
	for key := range b.calm.countByKey(keyEvent.isHit) {
		pattern := a.wire.patternOf(key.Name)
		keys[pattern]++
		if b.rewrittenKeys[key] {
			rewritten[pattern]++
		}
		statePatterns[pattern] = 2*rewritten[pattern] > keys[pattern]
	}
	a.hider.spareState(statePatterns)

	// If nothing else is ever found, they are a cache that renews its values on each read.
	rest := b.calm.eventsWhere(func(e keyEvent) bool { return !statePatterns[a.wire.patternOf(e.key.Name)] })
	if slices.ContainsFunc(rest, keyEvent.isHit) {
		b.calm.events = rest
		a.wire.notCache.Store(&statePatterns)
	}
}

// setRoutineQueriesAside finds the queries that most cached reads make with the same parameters, such as the one for
// the user who is logged in. A rebuild may use the same statement with others, and must not be mistaken for them.
func (a *auditor) setRoutineQueriesAside() {
	calm := &a.baseline.calm
	runs, routine := map[uint64]int{}, map[uint64]bool{}
	for _, q := range calm.queries {
		runs[q.identity]++
		routine[q.identity] = 2*runs[q.identity] > len(calm.answers)
	}
	for i, q := range calm.queries {
		if routine[q.identity] {
			calm.queries[i].statement = routinePrefix + q.statement
		}
	}
	a.wire.setRoutine(routine)
}

func (a *auditor) readWarmKeys(ctx context.Context, n int, rate float64) observation {
	return a.send(ctx, steadyReads(a.keys.warm, n, rate), a.scenario.Timeout)
}

// awaitSettled reads the warm keys one at a time until that fills the cache no further. It returns their latency.
func (a *auditor) awaitSettled(ctx context.Context) time.Duration {
	for began := time.Now(); ; {
		a.wire.reset()
		var reads []observation
		for _, key := range a.keys.warm {
			reads = append(reads, a.read(ctx, key))
		}
		round := joined(reads)
		isSettled := 2*round.count(keyEvent.isStored) < len(reads)
		if isSettled || time.Since(began) > longestSettling || ctx.Err() != nil {
			return round.medianLatency()
		}
	}
}

// awaitStragglers waits for the wire to fall silent, if some reads were not served. The service may still be working
// on them, and their lookups would be counted for the reads that come next.
func (a *auditor) awaitStragglers(ctx context.Context, o observation, alone time.Duration) {
	if len(o.unserved()) == 0 {
		return
	}
	silence := 250*time.Millisecond + 2*alone
	for began := time.Now(); time.Since(began) < longestSettling && ctx.Err() == nil; {
		from := time.Now()
		lifecycle.Sleep(ctx, silence)
		if seen := a.wire.since(from); len(seen.events)+len(seen.queries) == 0 {
			return
		}
	}
}

// isEasy reports whether reads under load are about as quick as one is alone.
func isEasy(loaded, alone time.Duration) bool { return loaded <= 2*alone+20*time.Millisecond }

// findEasyRate doubles the rate for as long as the service holds it easily.
func (a *auditor) findEasyRate(ctx context.Context, alone time.Duration) float64 {
	limit := float64(fastestRate)
	// A URL on the command line has no traffic of its own, and is given a rate of 1.
	if a.client.reads.Recorded() || a.client.reads.RateAt(0) != 1 {
		limit = min(limit, a.scenario.PeakRate())
	}
	holds := func(rate float64) bool {
		for range 2 { // one bad second may be the machine's
			o := a.readWarmKeys(ctx, requestsIn(time.Second, rate, 1), rate)
			a.awaitStragglers(ctx, o, alone)
			if len(o.unserved()) == 0 && isEasy(o.latency(0.8), alone) {
				return true
			}
		}
		return false
	}

	// A single worker would be busy for a quarter of the time at the first rate.
	rate := min(limit, max(slowestRate, 0.25/alone.Seconds()))
	for holds(rate) {
		if rate >= limit {
			return limit
		}
		rate = min(2*rate, limit)
	}
	const margin = 4 // below the first rate that was not held
	easy := float64(int(max(min(slowestRate, rate/2), rate/margin, minRate)))
	a.note("Cached reads slowed down at %s, from %s alone, so the checks ran at %s.",
		rateText(rate), format.Duration(alone), rateText(easy))
	return easy
}
