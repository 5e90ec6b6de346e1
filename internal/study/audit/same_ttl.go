package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
)

// Keys that are written together, by a warm-up or after a flush, expire together unless their TTLs differ. The check
// reads the TTLs of some keys that it has the service fill, and of any that the service wrote as it started.

const (
	ttlSample, leastTTLSample = 40, 12
	leastSpread               = 0.02
)

// A cohort is keys of one pattern that were written together.
type cohort struct {
	pattern string
	when    string          // completes "were written ..."
	ttls    []time.Duration // in rising order; 0 is none
}

func (a *auditor) checkSameTTL(ctx context.Context) result {
	b := &a.baseline
	isOnCacheKey := func(e keyEvent) bool { return a.wire.isCacheKey(e.key.Name) }
	startup := a.cohortsOf(ttlsOnTheWire(b.atStartup.eventsWhere(isOnCacheKey)), "at start-up")

	var filled []cohort
	keys := a.lostKeys(ctx, ttlSample)
	if len(keys) >= leastTTLSample {
		o := a.send(ctx, steadyReads(keys, len(keys), b.uncachedRate), longTimeout)
		a.keys.noteAbsent(o.answers)
		a.awaitFills(ctx)
		ttls, err := a.ttlsOfFills(ctx, a.wire.since(o.began))
		if err != nil {
			return unknown("The service stores values by a script, so their TTLs must be read from Redis: %v.", err)
		}
		filled = a.cohortsOf(ttls, "together")
	}

	cohorts := slices.Concat(filled, startup)
	a.finding.Baseline.Patterns = nil // an earlier attempt may have set them
	for _, c := range cohorts {
		a.finding.Baseline.Patterns = append(a.finding.Baseline.Patterns, c.describe())
	}
	if failing := slices.DeleteFunc(cohorts, func(c cohort) bool { return !c.expiresTogether() }); len(failing) > 0 {
		return a.failSameTTL(failing[0], len(failing)-1)
	}
	switch {
	case len(keys) < leastTTLSample:
		return a.tooFewKeys(leastTTLSample)
	case len(filled) == 0:
		return unknown("%d reads of lost keys filled fewer than %d Redis keys of any one pattern. "+
			"Audit a URL whose answers are each cached under a key of their own.", len(keys), leastTTLSample)
	}
	pattern, ttls := filled[0].pattern, filled[0].groups()[0]
	shortest, longest := ttls[0], ttls[len(ttls)-1]
	if shortest == 0 {
		return pass("%d %s keys were written together with no TTL, so Redis never expires them.", len(ttls), pattern)
	}
	if len(ttls) < len(filled[0].ttls)/2 { // they are spread so widely that they fall into many groups
		ttls = slices.DeleteFunc(filled[0].ttls, func(ttl time.Duration) bool { return ttl == 0 })
		shortest, longest = ttls[0], ttls[len(ttls)-1]
	}
	return pass("%d %s keys were written together, with TTLs from %s to %s: a spread of %s.",
		len(ttls), pattern, ttlText(shortest), ttlText(longest), format.Percent(spreadOf(ttls)))
}

// ttlsOnTheWire gives the TTL that each key was written with, or given just afterwards.
func ttlsOnTheWire(events []keyEvent) map[keystats.Key]time.Duration {
	ttls := map[keystats.Key]time.Duration{}
	for _, e := range events {
		if e.isFill() && !e.byScript || e.op == keystats.SetTTL {
			// A write with no TTL of its own, such as HSET, keeps the one that the key has.
			ttls[e.key] = cmp.Or(e.ttl, ttls[e.key])
		}
	}
	return ttls
}

// ttlsOfFills asks Redis for those that only a script has written.
func (a *auditor) ttlsOfFills(ctx context.Context, t traffic) (map[keystats.Key]time.Duration, error) {
	ttls := ttlsOnTheWire(t.eventsWhere(a.baseline.isOnLostKey))
	writtenAt := map[keystats.Key]time.Time{}
	for _, e := range t.eventsWhere(a.baseline.isFillOfLostKey) {
		if e.byScript {
			writtenAt[e.key] = e.at
		}
	}
	if len(writtenAt) == 0 {
		return ttls, nil
	}
	left, err := a.session.TimesToLive(ctx, slices.Collect(maps.Keys(writtenAt)))
	for key, ttl := range left {
		if ttl > 0 {
			ttl += time.Since(writtenAt[key])
		}
		ttls[key] = ttl
	}
	return ttls, err
}

// cohortsOf groups keys by pattern, the largest group first. It leaves out those that are too small to judge.
func (a *auditor) cohortsOf(ttls map[keystats.Key]time.Duration, when string) (cohorts []cohort) {
	keys := slices.Collect(maps.Keys(ttls))
	byPattern := map[string][]time.Duration{}
	for i, pattern := range a.session.Targets().Keys.Patterns(keys) {
		byPattern[pattern] = append(byPattern[pattern], ttls[keys[i]])
	}
	for pattern, ttls := range byPattern {
		if len(ttls) >= leastTTLSample {
			slices.Sort(ttls)
			cohorts = append(cohorts, cohort{pattern: a.hideSecrets(pattern), when: when, ttls: ttls})
		}
	}
	slices.SortFunc(cohorts, func(x, y cohort) int {
		return cmp.Or(cmp.Compare(len(y.ttls), len(x.ttls)), cmp.Compare(x.pattern, y.pattern))
	})
	return cohorts
}

// spreadOf is the range of some sorted TTLs, as a share of their median.
func spreadOf(ttls []time.Duration) float64 {
	return float64(ttls[len(ttls)-1]-ttls[0]) / float64(ttls[len(ttls)/2])
}

// groups splits the TTLs at each wide gap, and gives the largest group first. A pattern may hold several kinds
// of value, such as markers for "not found", each with a TTL of its own. The gaps between those are no jitter.
func (c cohort) groups() (groups [][]time.Duration) {
	const wideGap = 1.25
	start := 0
	for end := 1; end <= len(c.ttls); end++ {
		if end == len(c.ttls) || float64(c.ttls[end]) > wideGap*float64(c.ttls[end-1]) {
			groups, start = append(groups, c.ttls[start:end]), end
		}
	}
	slices.SortStableFunc(groups, func(x, y []time.Duration) int { return cmp.Compare(len(y), len(x)) })
	return groups
}

// bunches returns the sets of keys that expire together.
func (c cohort) bunches() (bunches [][]time.Duration) {
	const leastBunch = 5
	for _, group := range c.groups() {
		switch {
		case group[0] == 0 || len(group) < leastBunch:
		case spreadOf(group) < leastSpread:
			bunches = append(bunches, group)
		default:
			bunches = append(bunches, c.fixedTTLsIn(group)...)
		}
	}
	return bunches
}

// fixedTTLsIn finds single TTLs that a third of the cohort share, such as 5 and 6 minutes for two kinds of item.
// One with a neighbour a second away is only a step of jitter in whole seconds.
func (c cohort) fixedTTLsIn(group []time.Duration) (runs [][]time.Duration) {
	const leastRun = 10 // fewer may be equal by chance
	for start, end := 0, 0; start < len(group); start = end {
		for end < len(group) && group[end] == group[start] {
			end++
		}
		hasNeighbour := slices.Contains(group, group[start]-time.Second) || slices.Contains(group, group[start]+time.Second)
		if size := end - start; size >= leastRun && 3*size >= len(c.ttls) && !hasNeighbour {
			runs = append(runs, group[start:end])
		}
	}
	slices.SortStableFunc(runs, func(x, y []time.Duration) int { return cmp.Compare(len(y), len(x)) })
	return runs
}

func (c cohort) expiresTogether() bool { return 3*len(slices.Concat(c.bunches()...)) >= len(c.ttls) }

func (c cohort) describe() finding.Pattern {
	described := finding.Pattern{Pattern: c.pattern, Keys: len(c.ttls)}
	if i := slices.IndexFunc(c.ttls, func(ttl time.Duration) bool { return ttl > 0 }); i >= 0 {
		described.MinTTL, described.MaxTTL = new(c.ttls[i].Seconds()), new(c.ttls[len(c.ttls)-1].Seconds())
	}
	return described
}

func (a *auditor) failSameTTL(c cohort, others int) result {
	bunch := c.bunches()[0]
	ttl := bunch[len(bunch)/2]
	how := "the same TTL, " + ttlText(ttl)
	if spread := spreadOf(bunch); spread > 0 {
		how = fmt.Sprintf("TTLs within %s of %s", format.Percent(spread), ttlText(ttl))
	}
	if others > 0 {
		how += fmt.Sprintf(", and %s had as little spread", counted(others, "other pattern", "other patterns"))
	}

	written := finding.Series{Name: "As written", Harmful: true}
	jittered := finding.Series{Name: "If 20% of jitter were added"}
	for i, each := range bunch {
		x := float64(i + 1)
		written.Points = append(written.Points, finding.PlotPoint{X: x, Y: each.Seconds()})
		jittered.Points = append(jittered.Points, finding.PlotPoint{X: x, Y: ttl.Seconds() * (1 + 0.2*x/float64(len(bunch)))})
	}
	written.Points, jittered.Points = thinned(written.Points), thinned(jittered.Points)
	plot := &finding.Plot{
		Title: "TTL of each key", XLabel: "Keys, by TTL", X: finding.InCounts, Y: finding.InSeconds,
		Series: []finding.Series{written, jittered},
	}
	return fail(plot, "%d of %d %s keys that were written %s had %s. That long after a warm-up or a flush, "+
		"they expire as fast as they were written, and up to %s miss.",
		len(bunch), len(c.ttls), c.pattern, c.when, how, rateText(a.baseline.peakRate))
}
