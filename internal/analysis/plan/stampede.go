package plan

import "math"

// A loadCost is the mean number of Redis misses and of queries that one load of a key draws.
type loadCost struct{ misses, queries float64 }

// stampede is the cost of loading a missing key that is looked up at this rate.
//
// The first miss starts a rebuild, and rD more lookups arrive before it ends:
// 1 + rD misses, each with its query. Under singleflight an instance misses at
// most once, and each of the other n - 1 does so if it gets any of its rD/n
// requests. Under mutex the misses stay, but only the lock's holder queries.
func (m *model) stampede(rate float64) loadCost {
	misses := 1 + rate*m.rebuildTime
	if m.Mitigations.Singleflight != nil {
		misses = 1 + (m.instances-1)*atLeastOne(rate*m.rebuildTime/m.instances)
	}
	if m.Mitigations.Mutex != nil {
		return loadCost{misses: misses, queries: 1}
	}
	return loadCost{misses: misses, queries: misses}
}

// earlyRefreshChance is the chance that early_refresh replaces a value before it expires.
//
// In XFetch, a hit with t seconds left starts a refresh with the chance
// exp(-t / βD). The refreshes started with more than t left are therefore a
// Poisson count of mean
//
//	N(t) = ∫ from t to ∞ of r exp(-s / βD) ds = rβD exp(-t / βD)
//
// One ends in time if it starts with D left, so the chance is 1 - exp(-N(D)).
// This assumes a TTL far longer than βD.
func (m *model) earlyRefreshChance(k *key) float64 {
	refresh := m.Mitigations.EarlyRefresh
	if refresh == nil || k.absent {
		return 0
	}
	return atLeastOne(k.lookups * m.rebuildTime * refresh.Beta * math.Exp(-1/refresh.Beta))
}

// expiryCost is the cost of one expiry of a key.
//
// Under logical_expiry readers get the old value, and one query refreshes it.
// Under early_refresh a refresh in time leaves no miss. It starts when N(t) is
// about 1, and N grows by the factor exp(1/β) while it runs, so that is the number
// of rebuilds: e at β = 1. They cannot outnumber the 1 + rD lookups of that time.
func (m *model) expiryCost(k *key) loadCost {
	cost := m.stampede(k.lookups)
	if m.expiresLogically(k) {
		cost = loadCost{queries: 1}
	}
	if early := m.earlyRefreshChance(k); early > 0 {
		rebuilds := min(math.Exp(1/m.Mitigations.EarlyRefresh.Beta), 1+k.lookups*m.rebuildTime)
		cost.misses *= 1 - early
		cost.queries = cost.queries*(1-early) + rebuilds*early
	}
	return cost
}

// effectiveTTL is the time from a key's fill to the start of its next load.
//
// early_refresh shortens it: N(t) is 1 with βD ln(rβD) left. That is approximated
// by βD ln(1 + rD), which agrees for a hot key at β = 1 and is 0 for a cold one.
// A stampede of q queries lengthens it, since each sets the TTL anew. The last of
// the q - 1 that start at random during the first comes D (1 - 1/q) after it.
func (m *model) effectiveTTL(k *key) float64 {
	if m.earlyRefreshChance(k) > 0 {
		lead := m.Mitigations.EarlyRefresh.Beta * m.rebuildTime * math.Log1p(k.lookups*m.rebuildTime)
		return max(k.ttl-lead, m.rebuildTime)
	}
	if queries := m.stampede(k.lookups).queries; queries > 1 && !m.expiresLogically(k) {
		return k.ttl + m.rebuildTime*(1-1/queries)
	}
	return k.ttl
}
