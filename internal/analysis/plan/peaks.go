package plan

import "math"

// A ColdStart is a phase's traffic on an empty Redis and empty local caches.
type ColdStart struct {
	// FirstSecond is the queries of that second, were the database to keep up.
	FirstSecond float64 `json:"db_demand"`
	// Overloaded is the least time for which demand is over what the database
	// may run. It is nil if that never ends, or the capacity is not known.
	Overloaded *float64 `json:"overloaded_s"`
}

// An Expiry is keys that were warmed together falling due, at the busiest phase's traffic.
type Expiry struct {
	Of     string  `json:"of"` // batch or preload
	Keys   float64 `json:"keys"`
	At     float64 `json:"at_s"`
	Spread float64 `json:"spread_s"`
	// Peak is the keys that fall due in the worst second, and DBDemand their queries.
	Peak     float64 `json:"keys_per_s"`
	DBDemand float64 `json:"db_demand"`
}

// readCapacity is the reads a second that the database and db_limit allow.
func (m *model) readCapacity(database *float64, writes float64) float64 {
	capacity := math.Inf(1)
	if database != nil {
		capacity = *database - writes
	}
	if l := m.Mitigations.DBLimit; l != nil {
		capacity = min(capacity, float64(l.Rate))
	}
	return capacity
}

// coldStart takes keys in their long-run state, whose demand is steady.
func (m *model) coldStart(keys []key, steady, capacity float64) (c ColdStart) {
	for i := range keys {
		k := &keys[i]
		_, herd := m.herd(k.reads)
		if k.ttl == 0 {
			herd = 0
		}
		c.FirstSecond += k.count * max(-math.Expm1(-k.reads)*herd, k.queries)
	}
	if steady >= capacity || math.IsInf(capacity, 1) {
		return c
	}
	// An overloaded database answers a random share of the misses, so the cache
	// passes through the same states as if it kept up, only more slowly: each
	// takes as long as the queries that lead to it.
	after := func(t float64) (demand, queries float64) {
		for i := range keys {
			k := &keys[i]
			if k.ttl == 0 {
				demand, queries = demand+k.count*k.queries, queries+k.count*k.queries*t
				continue
			}
			demand += k.count * max(k.reads*math.Exp(-k.reads*t), k.queries)
			queries += k.count * max(-math.Expm1(-k.reads*t), k.queries*t)
		}
		return demand, queries
	}
	c.Overloaded = new(0.0)
	if demand, _ := after(0); demand > capacity {
		_, queries := after(largest(1e-9, forever, func(t float64) bool {
			demand, _ := after(t)
			return demand > capacity
		}))
		*c.Overloaded = queries / capacity
	}
	return c
}

// expiries takes keys in their long-run state.
func (m *model) expiries(keys []key) []Expiry {
	peaks := []Expiry{}
	ttl := m.Cache.TTL.Seconds()
	add := func(of string, after, last, at float64) {
		e := Expiry{Of: of, Keys: last - after, At: at, Spread: ttl * m.jitter}
		window := max(e.Spread, 1)
		e.Peak = e.Keys / window
		for i := range keys {
			if k := &keys[i]; k.after >= after && k.last <= last {
				// Reloads are at their fastest as the last key falls due.
				_, queries := m.reload(k)
				e.DBDemand += k.count * queries * -math.Expm1(-m.freshness(k, forever).again*window) / window
			}
		}
		peaks = append(peaks, e)
	}
	preloaded, batch := warmed(m.Variant, m.load.products)
	if batch > 0 {
		add("batch", 0, batch, m.Cache.Batch.Expires.Seconds())
	}
	if preloaded > batch {
		add("preload", batch, preloaded, ttl)
	}
	return peaks
}
