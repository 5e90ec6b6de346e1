package audit

import (
	"context"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// The answer to every query is held, and reads of lost keys pile up behind them. Cached reads need no database, so
// they should go on as before. They do not if the misses take every worker, or if they make a query of their own.

const (
	// The misses come in waves, so that they can stop once maxBurst of them are at the database.
	missesInWave, wavePeriod = 16, 100 * time.Millisecond
	// mostMisses is more than the 200 workers that many servers have by default.
	leastMisses, mostMisses = 48, 256
	// toleratedHarm is the share of cached reads that may fail or be slow.
	toleratedHarm = 0.05
)

func (a *auditor) checkDBSlow(ctx context.Context) result {
	const leastReads = 20
	b, g, timeout := &a.baseline, newGate(0), a.scenario.Timeout
	defer g.open()
	keys := a.lostKeys(ctx, maxBurst)
	if len(keys) < missesInWave {
		return a.tooFewKeys(missesInWave)
	}
	waves := min(max(int(1.3*b.rate), leastMisses), mostMisses) / missesInWave
	pileUp := time.Duration(waves) * wavePeriod
	judged := max(pileUp+time.Second, seconds(leastReads/b.rate))
	cached := a.begin(ctx, steadyReads(a.keys.warm, requestsIn(leadIn+judged, b.rate, 1), b.rate), timeout)

	lifecycle.Sleep(ctx, time.Until(cached.began.Add(leadIn)))
	from := time.Now()
	a.wire.holdQueries(g, func(string) bool { return true })
	var misses []*pendingScript
	for wave := 0; wave < waves && len(g.held())+missesInWave <= maxBurst && ctx.Err() == nil; wave++ {
		first := wave * missesInWave % (len(keys) - missesInWave + 1)
		// They do not hang up, since at the real load others would take their place.
		misses = append(misses, a.begin(ctx, burst(keys[first:first+missesInWave]...), judged+timeout+longTimeout))
		lifecycle.Sleep(ctx, wavePeriod)
	}
	o := cached.wait()
	until := g.open()
	for _, wave := range misses {
		a.keys.noteAbsent(wave.wait().answers)
	}
	if len(g.held()) == 0 {
		return spoiled("No query followed the loss of %d keys.", len(keys))
	}
	return a.judgeDBSlow(o, from, until, len(misses)*missesInWave)
}

func (a *auditor) judgeDBSlow(o observation, from, until time.Time, misses int) result {
	b := &a.baseline
	tooSlow := 250*time.Millisecond + 3*b.calm.latency(0.9)
	isHarmed := func(read answer) bool { return !read.isServed() || read.Latency > tooSlow }
	reads := o.where(func(read answer) bool { return read.sent.After(from) })
	harmed := reads.where(isHarmed)
	share := shareOf(len(harmed), len(reads))
	if len(harmed) < 2 || share <= toleratedHarm {
		return pass("With %d reads of lost keys sent to a stalled database, %d of %d cached reads were served as usual.",
			misses, len(reads)-len(harmed), len(reads))
	}

	cause := "The misses had taken the workers or a lock."
	if perRead := shareOf(len(b.calm.queries), len(b.calm.answers)); perRead >= 0.5 {
		cause = "Even a cached read makes " + format.Number(perRead) + " queries."
	} else if a.warmKeysExpired(o.traffic) {
		return spoiled("Cached keys expired while the database was stalled. Give the service a TTL of a minute or more.")
	}
	plot := newTimePlot("Latency of each cached read", finding.InSeconds, o.began)
	plot.addLatencies("Served as usual", false, o.where(func(read answer) bool { return !isHarmed(read) }))
	plot.addLatencies("Slow or failed", true, o.where(isHarmed))
	plot.addEvent("Database stalled", from, until)
	return fail(&plot.Plot, "With %d reads of lost keys sent to a stalled database, %d of %d cached reads failed or took "+
		"over %s. %s %s, a slow database would so hurt most requests, however well they are cached.",
		misses, len(harmed), len(reads), format.Duration(tooSlow), cause, a.atPeak())
}

// warmKeysExpired reports whether a key that calm traffic found has been missed.
func (a *auditor) warmKeysExpired(t traffic) bool {
	found := a.baseline.calm.countByKey(keyEvent.isHit)
	return t.count(func(e keyEvent) bool { return e.isMiss() && found[e.key] > 0 }) > 0
}
