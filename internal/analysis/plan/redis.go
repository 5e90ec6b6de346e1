package plan

import (
	"math"
	"strings"
)

// characteristicTime is how long an unread key stays in a full Redis, or forever
// if Redis does not fill.
//
// This is Che's approximation. LRU evicts a key once enough other keys have been
// used to fill the cache. In a large cache the time that takes, C, hardly varies,
// and is the same for every key. So a key is held if it was used in the last C
// seconds, and C is the time at which the keys held just fill the memory. They
// only grow with C, so bisection finds it.
func (m *model) characteristicTime(keys []key, step timeStep) float64 {
	if m.Redis.MaxMemory == 0 {
		return forever
	}
	const shortest = 1e-4
	return largestFitting(shortest, forever, func(candidate float64) bool {
		var sum totals
		for i := range keys {
			if k := &keys[i]; k.ttl > 0 {
				sum.addEntries(k, k.redis.stateAfter(m.storageRates(k, candidate), step))
			}
		}
		return m.sizes.primaries(sum.products.held, sum.nullMarkers.held) <= m.sizes.limit
	})
}

// evictionRate turns the characteristic time C into a rate at which a held key is evicted.
//
// Under LRU a key is held 1 - exp(-rC) of the time. An entry that is evicted at
// rate v and reloaded at rate r is held r / (r + v) of the time. The two are equal
// at v = x / (exp(x) - 1) / C, with x = rC. As x goes to 0 that is 1/C for every
// key, which is random eviction. Redis's LRU clock ticks once a second, and among
// younger keys it picks at random, so x counts only the time past half a tick.
func (m *model) evictionRate(k *key, characteristicTime float64) float64 {
	const halfTick, negligible = 0.5, 1e-9
	x := k.lookups * (characteristicTime - halfTick)
	switch {
	case characteristicTime == forever:
		return 0
	case x < negligible || strings.HasSuffix(m.Redis.Eviction, "random"):
		return 1 / characteristicTime
	}
	return x / math.Expm1(x) / characteristicTime
}

// expiresLogically reports whether Redis keeps the key past its TTL.
func (m *model) expiresLogically(k *key) bool { return m.Mitigations.LogicalExpiry != nil && !k.absent }

// storageRates decide whether Redis holds a key at all.
func (m *model) storageRates(k *key, characteristicTime float64) transitionRates {
	r := m.freshnessRates(k, characteristicTime)
	if m.expiresLogically(k) {
		r.ttl, r.jitter = forever, 0
	}
	return r
}

// freshnessRates decide whether Redis holds a key within its TTL.
//
// A load takes the wait for a request and then a rebuild, and its rate is one over
// their sum. An unloaded key is in no local cache either, so any read loads it. An
// expired one waits for a lookup, which cannot come sooner than a read.
func (m *model) freshnessRates(k *key, characteristicTime float64) transitionRates {
	lookupWait := max(1/k.lookups-k.lookupLead, 1/k.reads)
	r := transitionRates{
		ttl: m.effectiveTTL(k), jitter: k.ttl * m.jitterShare,
		writes: k.writes, evictions: m.evictionRate(k, characteristicTime),
		firstLoad: 1 / (1/k.reads + m.rebuildTime), reload: 1 / (lookupWait + m.rebuildTime),
	}
	if v := m.Mitigations.Invalidation; v != nil && v.Strategy == "double_delete" {
		r.writes *= 2
	} else if v != nil && v.Strategy == "update_first" {
		r.writes = 0 // a write replaces the value, and deletes nothing
	}
	return r
}

// readRedis takes a key's lookups to Redis and the database, and adds it to the sum.
func (m *model) readRedis(k *key, characteristicTime float64, step timeStep, sum *totals) {
	localMisses, lookups, misses := k.localMisses, 0.0, k.reads
	if k.ttl > 0 {
		localMisses, lookups, misses = m.readStored(k, characteristicTime, step, sum)
	} else {
		// Nothing is stored, so every lookup is a miss and a query. Under singleflight an
		// instance makes one for each cycle of a wait, n/r, and a rebuild: r / (1 + rD/n) in all.
		if m.Mitigations.Singleflight != nil {
			misses /= 1 + k.reads/m.instances*m.rebuildTime
		}
		k.queries = misses
	}
	sum.reads += k.count * k.reads
	sum.localMisses += k.count * localMisses
	sum.redisLookups += k.count * max(lookups, misses)
	sum.redisMisses += k.count * misses
	sum.queries += k.count * k.queries
}

// readStored advances a key that Redis stores, sets its queries, and gives its
// rates as a run would count them. The misses and queries are the rate of each
// kind of load, times those that one such load draws.
func (m *model) readStored(
	k *key, characteristicTime float64, step timeStep, sum *totals,
) (localMisses, lookups, misses float64) {
	state := k.redis.advance(m.storageRates(k, characteristicTime), step)
	notRefreshed := 1 - m.earlyRefreshChance(k)
	state.expiries *= notRefreshed
	sum.addEntries(k, state)

	firstLoad, reload := m.stampede(k.reads), m.expiryCost(k)
	k.queries = 0
	if m.expiresLogically(k) {
		// The stored key is reloaded only after an eviction, with a full stampede.
		// The value's other reloads are refreshes in the background.
		logical := k.logical.advance(m.freshnessRates(k, characteristicTime), step)
		k.queries = reload.queries * max(logical.reloads-state.reloads, 0)
		reload = m.stampede(k.lookups)
	}
	countedReloads := state.reloads * ratio(k.localMisses, k.lookups) // a local refresh's lookup is not counted
	misses = state.firstLoads*firstLoad.misses + countedReloads*reload.misses
	k.queries += state.firstLoads*firstLoad.queries + state.reloads*reload.queries

	// readLocal takes a load to be instant. In truth the reads that arrive during a first load miss too.
	duringFirstLoads := state.firstLoads * k.reads * m.rebuildTime
	localMisses = min(k.localMisses+duringFirstLoads*k.admitted, k.reads)
	lookups = localMisses
	if m.Mitigations.Singleflight != nil && reload.misses > 0 {
		// Of the requests that meet a load, those that are not misses joined a flight and made no lookup.
		metReloads := countedReloads * (1 + k.lookups*m.rebuildTime) * notRefreshed
		lookups -= state.firstLoads + duringFirstLoads + metReloads - misses
	}
	return localMisses, lookups, misses
}
