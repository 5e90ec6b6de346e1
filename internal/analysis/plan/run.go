package plan

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// run follows the caches from their preload through the scenario's traffic, and
// gives each phase's mean rates and its most keys and memory. Its clock starts with the settling.
func (m *model) run(s *scenarios.Scenario, phases []record.Phase) []Figures {
	instants := m.instants(s, phases)
	keys := m.newKeys()
	preloaded, batch := warmed(m.Variant, m.load.products)
	for i := range keys {
		k, steps := &keys[i], len(instants)
		k.local, k.redis, k.fresh = newShelf(steps), newShelf(steps), newShelf(steps)
		if k.absent || k.last > max(preloaded, batch) {
			continue
		}
		until := k.ttl
		if k.last <= batch {
			until = max((s.Settle + m.Cache.Batch.Expires).Seconds(), 1e-6)
		}
		k.redis.held, k.fresh.held, k.fresh.warmUntil = 1, 1, until
		if !m.keepsExpired(k) {
			k.redis.warmUntil = until
		}
	}

	sums, most, edges := make([]tally, len(phases)), make([]Figures, len(phases)), []float64{0}
	for i, until := range instants[1:] {
		from := instants[i]
		edges = append(edges, (s.Settle + until).Seconds())
		t := m.advance(keys, m.load.rates(from, until), step{edges, (until - from).Seconds()})
		for j, p := range phases {
			if from >= p.From && until <= p.Until {
				sums[j].add(t, float64(until-from)/float64(p.Until-p.From))
				now := m.figures(t)
				most[j].RedisKeys, most[j].RedisMemory = max(most[j].RedisKeys, now.RedisKeys), max(most[j].RedisMemory, now.RedisMemory)
			}
		}
	}
	figures := make([]Figures, len(phases))
	for i, sum := range sums {
		figures[i] = m.figures(sum)
		figures[i].RedisKeys, figures[i].RedisMemory = most[i].RedisKeys, most[i].RedisMemory
	}
	return figures
}

// instants cuts the run into even steps, and again where a phase starts. A
// scenario with very many bands or variants gets fewer, to stay quick.
func (m *model) instants(s *scenarios.Scenario, phases []record.Phase) []time.Duration {
	work := 500_000
	if m.Redis.MaxMemory > 0 {
		work /= 10 // each step is then a search
	}
	steps := min(max(work/len(m.load.bands)/len(s.Variants), 20), 1000)
	instants := []time.Duration{0}
	for i := range steps + 1 {
		instants = append(instants, (s.Settle+s.Duration)*time.Duration(i)/time.Duration(steps)-s.Settle)
	}
	for _, p := range phases {
		instants = append(instants, p.From)
	}
	slices.Sort(instants)
	return slices.Compact(instants)
}

func (t *tally) add(step tally, weight float64) {
	t.reads += weight * step.reads
	t.localMisses += weight * step.localMisses
	t.redisLookups += weight * step.redisLookups
	t.redisMisses += weight * step.redisMisses
	t.queries += weight * step.queries
	t.products.expiries += weight * step.products.expiries
	t.markers.expiries += weight * step.markers.expiries
}
