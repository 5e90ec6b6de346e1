package audit

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// The answer to every query is held, and reads of lost keys pile up behind them. Cached reads need no database, so
// they should go on as before. They do not if the misses take every worker, or if they make a query of their own.

const (
	// The misses come in waves that double their number, and stop as soon as cached reads suffer. In all they are
	// more than the 200 workers that many servers have by default.
	firstWave, mostMisses = 16, 256
	// roundTime is how long cached reads go on for after each wave.
	roundTime = 250 * time.Millisecond
	// toleratedHarm is the share of a round's cached reads that may fail or be slow.
	toleratedHarm = 0.05
)

// A pileUp is cached reads, in rounds, while misses wait for the database.
type pileUp struct {
	before      observation
	rounds      []observation
	from, until time.Time // when the database was stalled
	misses      int
	missRate    float64
	tooSlow     time.Duration
}

func (p *pileUp) isHarmed(read answer) bool { return !read.isServed() || read.Latency > p.tooSlow }

// harmedRounds counts the last rounds that all did harm.
func (p *pileUp) harmedRounds() (n int) {
	for _, round := range slices.Backward(p.rounds) {
		harmed := round.where(p.isHarmed)
		if len(harmed) < 2 || shareOf(len(harmed), len(round.answers)) <= toleratedHarm {
			break
		}
		n++
	}
	return n
}

// needsAnotherWave asks for one after a first harm too, since that may have been chance.
func (p *pileUp) needsAnotherWave() bool {
	if p.harmedRounds() == 1 {
		return p.misses <= mostMisses
	}
	return p.harmedRounds() == 0 && p.misses < mostMisses
}

func (a *auditor) checkDBSlow(ctx context.Context) result {
	keys := a.lostKeys(ctx, maxBurst)
	if len(keys) < firstWave {
		return a.tooFewKeys(firstWave)
	}
	p := &pileUp{tooSlow: 250*time.Millisecond + 3*a.baseline.calm.latency(0.9)}
	p.missRate = a.chooseMissRate(ctx)
	p.before = a.readWarmKeysFor(ctx, leadIn)
	if held := a.pileUpMisses(ctx, p, keys); held == 0 {
		return spoiled("No query followed the loss of %d keys.", len(keys))
	}
	return a.judgePileUp(p)
}

// chooseMissRate is as high as it can be, so that the misses come faster than a service's own deadlines clear them.
// But a backlog for the processor would look just like one for a worker. So it is half of the rate at which the
// service gets through a burst of cached reads, which cost less than misses.
func (a *auditor) chooseMissRate(ctx context.Context) float64 {
	const fastest, leastReads = 500, 8
	size := min(maxBurst, requestsIn(roundTime, 1/a.baseline.cachedLatency().Seconds(), leastReads))
	rate := float64(slowestRate)
	for range maxAttempts { // the best counts, since a busy machine only slows a burst down
		ends := instantsOf(a.send(ctx, steadyReads(a.keys.warm, size, 2*fastest), longTimeout).answers, answer.ended)
		took := slices.MaxFunc(ends, time.Time.Compare).Sub(slices.MinFunc(ends, time.Time.Compare))
		rate = max(rate, float64(size-1)/took.Seconds()/2)
	}
	return min(rate, fastest)
}

func (a *auditor) readWarmKeysFor(ctx context.Context, d time.Duration) observation {
	const leastReads = 4
	return a.readWarmKeys(ctx, requestsIn(d, a.baseline.rate, leastReads), a.baseline.rate)
}

// pileUpMisses fills in p, and returns how many queries it held.
func (a *auditor) pileUpMisses(ctx context.Context, p *pileUp, keys []string) (held int) {
	g := newGate(0)
	p.from = time.Now()
	a.wire.holdQueries(g, func(string) bool { return true })
	var waves []*pendingScript
	var admitConnections func(context.Context, ...*pendingScript)
	for p.needsAnotherWave() && ctx.Err() == nil {
		size := max(p.misses, firstWave)
		// A service with no pool would otherwise use up the database's connections.
		if admitConnections == nil && len(g.held())+size > maxBurst {
			admitConnections = a.holdNewConnections()
		}
		// They do not hang up, since at the real load others would take their place.
		first := p.misses % len(keys)
		reads := steadyReads(slices.Concat(keys[first:], keys[:first]), size, p.missRate)
		waves = append(waves, a.begin(ctx, reads, 3*longTimeout))
		lifecycle.Sleep(ctx, reads[size-1].At+20*time.Millisecond)
		p.misses += size
		round := a.readWarmKeysFor(ctx, roundTime)
		a.baseline.markStandIns(round.answers)
		p.rounds = append(p.rounds, round)
	}

	p.until = g.open()
	if admitConnections != nil {
		admitConnections(ctx, waves...)
	}
	for _, wave := range waves {
		a.keys.noteAbsent(wave.wait().answers)
	}
	return len(g.held())
}

func (a *auditor) judgePileUp(p *pileUp) result {
	b, all := &a.baseline, joined(p.rounds)
	harmed := all.where(p.isHarmed)
	switch {
	case p.harmedRounds() >= 2:
	case len(harmed) < 2 || shareOf(len(harmed), len(all.answers)) <= toleratedHarm:
		return pass("With %d reads of lost keys sent to a stalled database, %d of %d cached reads were served as usual.",
			p.misses, len(all.answers)-len(harmed), len(all.answers))
	default:
		return spoiled("With the database stalled, %d of %d cached reads failed or were slow, but not when the "+
			"experiment was repeated. Run this check again on a quiet machine.", len(harmed), len(all.answers))
	}

	// The last wave only confirmed the harm.
	misses := p.misses / 2
	cause := fmt.Sprintf("They need no query, so they waited for a worker or a lock. %s, even a 99%% hit ratio brings "+
		"%d misses in %s.", a.atPeak(), misses, format.Seconds(float64(misses)/(b.peakRate/100)))
	if perRead := shareOf(len(b.calm.queries), len(b.calm.answers)); perRead >= 0.5 {
		cause = fmt.Sprintf("Even a cached read makes %s, so a slow database would hold up all %s.",
			counted(int(math.Round(perRead)), "query", "queries"), rateText(b.peakRate))
	} else if a.warmKeysExpired(all.traffic) {
		return spoiled("Cached keys expired while the database was stalled. Give the service a TTL of a minute or more.")
	}
	shown := joined([]observation{p.before, all})
	plot := newTimePlot("Latency of each cached read", finding.InSeconds, p.before.began)
	plot.addLatencies("Served as usual", false, shown.where(func(read answer) bool { return !p.isHarmed(read) }))
	plot.addLatencies("Slow or failed", true, shown.where(p.isHarmed))
	plot.addEvent("Database stalled", p.from, p.until)
	first := p.rounds[len(p.rounds)-2].answers
	found := fail(&plot.Plot, "With %d reads of lost keys sent to a stalled database, %d of %d cached reads "+
		"failed or took over %s. %s", misses, len(first.where(p.isHarmed)), len(first), format.Duration(p.tooSlow), cause)
	last := p.rounds[len(p.rounds)-1].answers
	found.restsOnTimeouts = len(all.unserved()) == 0 && 2*len(last.where(p.isHarmed)) < len(last)
	return found
}

// warmKeysExpired reports whether a key that calm traffic found has been missed.
func (a *auditor) warmKeysExpired(t traffic) bool {
	found := a.baseline.calm.countByKey(keyEvent.isHit)
	return t.count(func(e keyEvent) bool { return e.isMiss() && found[e.key] > 0 }) > 0
}
