package plan

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// estimateRun follows the caches from their preload through the scenario's traffic.
// It gives each phase's mean rates, and its peak keys and memory. The entries' clock
// starts when the settling does, so it is s.Settle ahead of the scenario's.
func (m *model) estimateRun(s *scenarios.Scenario, phases []record.Phase) []Figures {
	boundaries := m.stepBoundaries(s, phases)
	keys := m.preloadedKeys(s, len(boundaries))
	means := make([]totals, len(phases))
	peakKeys, peakMemory := make([]float64, len(phases)), make([]float64, len(phases))
	edges := []float64{0}
	for i, until := range boundaries[1:] {
		from := boundaries[i]
		edges = append(edges, (s.Settle + until).Seconds())
		sum := m.advance(keys, m.traffic.rates(from, until), timeStep{edges, (until - from).Seconds()})
		for j, p := range phases {
			if from >= p.From && until <= p.Until {
				means[j].addRates(sum, float64(until-from)/float64(p.Until-p.From))
				now := m.figures(sum)
				peakKeys[j], peakMemory[j] = max(peakKeys[j], now.RedisKeys), max(peakMemory[j], now.RedisMemory)
			}
		}
	}
	figures := make([]Figures, len(phases))
	for i, mean := range means {
		figures[i] = m.figures(mean)
		figures[i].RedisKeys, figures[i].RedisMemory = peakKeys[i], peakMemory[i]
	}
	return figures
}

// preloadedKeys gives the keys as a run finds them. Unless it starts in a steady state, the local caches are empty.
func (m *model) preloadedKeys(s *scenarios.Scenario, steps int) []key {
	keys := m.newKeys()
	if startsSteady(m.Variant) {
		steady, _ := m.steadyKeys(s)
		for i := range steady {
			if m.storedAtStart(&steady[i]) {
				keys[i] = steady[i]
			}
		}
	}
	preloaded, batch := preloadRanges(m.Variant, m.traffic.products)
	for i := range keys {
		k := &keys[i]
		switch {
		case k.absent:
		case batch.holds(k.band):
			m.preload(k, max((s.Settle+m.Cache.Batch.Expires).Seconds(), instant))
		case k.last <= preloaded:
			m.preload(k, k.ttl)
		}
		k.local.begin(steps)
		k.redis.begin(steps)
		k.logical.begin(steps)
	}
	return keys
}

// preload puts a key in Redis until an instant, before any jitter.
func (m *model) preload(k *key, expiry float64) {
	k.logical = entry{entryState: entryState{held: 1}, preloadExpiry: expiry}
	k.redis = k.logical
	if m.expiresLogically(k) {
		k.redis.preloadExpiry = 0
	}
}

// stepBoundaries cuts the run into even steps, and again at t=0 and where a phase
// starts. A scenario with very many bands or variants gets fewer, to stay quick.
func (m *model) stepBoundaries(s *scenarios.Scenario, phases []record.Phase) []time.Duration {
	const minSteps, maxSteps = 20, 1000
	budget := 500_000 // of steps × bands × variants
	if m.Redis.MaxMemory > 0 {
		budget /= 10 // each step then searches for the characteristic time
	}
	steps := min(max(budget/len(m.traffic.bands)/len(s.Variants), minSteps), maxSteps)
	boundaries := []time.Duration{0}
	for i := range steps + 1 {
		boundaries = append(boundaries, (s.Settle+s.Duration)*time.Duration(i)/time.Duration(steps)-s.Settle)
	}
	for _, p := range phases {
		boundaries = append(boundaries, p.From)
	}
	slices.Sort(boundaries)
	return slices.Compact(boundaries)
}

// addRates adds a step's rates to a weighted mean. It leaves out the numbers of keys.
func (t *totals) addRates(step totals, weight float64) {
	t.reads += weight * step.reads
	t.localMisses += weight * step.localMisses
	t.redisLookups += weight * step.redisLookups
	t.redisMisses += weight * step.redisMisses
	t.queries += weight * step.queries
	t.products.expiries += weight * step.products.expiries
	t.nullMarkers.expiries += weight * step.nullMarkers.expiries
}
