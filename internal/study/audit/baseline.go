package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// defaultPeakRate stands for the real load, if nothing gives it.
const defaultPeakRate = 10_000

// A baseline is how the service behaves when nothing is wrong.
type baseline struct {
	rate, uncachedRate, peakRate float64 // as in finding.Baseline
	isPeakAssumed                bool
	atStartup                    traffic // before the first request
	firstReads                   answers // of the warm keys, which rebuilt them unless Redis held them already

	// From calm traffic on the warm keys (learn_calm.go):

	calm          observation
	hasLocalCache bool
	calmKeys      map[string]bool // the names of all the Redis keys that cached reads use
	// rewrittenKeys are those that cached reads write. They may hold state and not a copy, so they are never lost.
	rewrittenKeys map[keystats.Key]bool

	// From reads of lost keys, one at a time (learn_rebuild.go):

	rebuildProbes []observation
	// rebuildStatements are the reads that a rebuild makes and a cached read does not, in order.
	rebuildStatements []string
	runsPerRebuild    map[string]int // of each of those
	fillsPerRebuild   int            // of the key that has the most
	fillLag           time.Duration  // the longest that a first fill came after its answer
	// These say why something that checks need is not to be had, and what to supply. They are empty if it is.
	cannotLoseKeys, noRebuildQuery string
}

// learn fills in the baseline. An error says why the service cannot be audited.
func (a *auditor) learn(ctx context.Context) error {
	a.progress("Watching calm traffic")
	a.baseline.atStartup = a.wire.raw()
	a.hider = newHider(a.session)
	a.wire.watchEvents(a.hider.observe)
	steps := []func(context.Context) error{a.findKeys, a.learnCalm, a.learnRebuild, a.checkUsesProxy}
	for _, step := range steps {
		err := step(ctx)
		if died := a.session.Err(); died != nil {
			return died
		}
		if failure := a.client.err(); failure != nil {
			return failure
		}
		if err != nil {
			return err
		}
	}

	b := &a.baseline
	b.peakRate = a.PeakRate
	if b.peakRate == 0 {
		b.peakRate = a.scenario.PeakRate()
	}
	if a.PeakRate == 0 && b.peakRate <= b.rate {
		b.peakRate, b.isPeakAssumed = defaultPeakRate, true
	}
	return nil
}

func (a *auditor) checkUsesProxy(context.Context) error {
	if doubt := a.session.RedisDoubt(); doubt != "" {
		return fmt.Errorf("the service's cache cannot be seen: %s. The proxy for its Redis is at %s",
			doubt, a.session.Targets().Redis[0].Proxy.Addr())
	}
	calm := a.baseline.calm
	if !a.baseline.hasLocalCache && calm.count(keyEvent.isHit) == 0 {
		return fmt.Errorf("the service looks in Redis and never finds anything: %d repeated reads made %d lookups, "+
			"and none hit. Audit a URL whose answers it caches", len(calm.answers), calm.count(keyEvent.isLookup))
	}
	return nil
}

// perCachedRead is how many of some events a cached read causes.
func (b *baseline) perCachedRead(which func(keyEvent) bool) float64 {
	return shareOf(b.calm.count(which), len(b.calm.answers))
}

func (b *baseline) cachedLatency() time.Duration { return b.calm.medianLatency() }

func (b *baseline) rebuildLatency() time.Duration { return joined(b.rebuildProbes).medianLatency() }

// joined puts observations end to end.
func joined(all []observation) (sum observation) {
	for _, o := range all {
		sum.answers = append(sum.answers, o.answers...)
		sum.events, sum.queries = append(sum.events, o.events...), append(sum.queries, o.queries...)
	}
	return sum
}

func (a *auditor) describeBaseline() *finding.Baseline {
	b := &a.baseline
	described := &finding.Baseline{
		Rate: b.rate, UncachedRate: b.uncachedRate, PeakRate: b.peakRate, Timeout: a.scenario.Timeout.Seconds(),
		Cached: a.costOf(b.calm), LocalCache: b.hasLocalCache, Preloaded: a.hider.hasHidden(),
	}
	if len(b.rebuildProbes) > 0 {
		described.Rebuild = new(a.costOf(joined(b.rebuildProbes)))
	}
	return described
}

func (a *auditor) costOf(o observation) finding.RequestCost {
	cost := finding.RequestCost{
		Latency: o.medianLatency().Seconds(), Lookups: shareOf(o.count(keyEvent.isLookup), len(o.answers)),
	}
	if a.hasDatabase() && a.session.DatabaseDoubt() == "" {
		cost.Queries = new(shareOf(len(o.queries), len(o.answers)))
	}
	return cost
}
