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

// An Expiry is the expiry of keys that were loaded together, at the busiest phase's traffic.
type Expiry struct {
	Of     string  `json:"of"` // batch or preload
	Keys   float64 `json:"keys"`
	At     float64 `json:"at_s"`
	Spread float64 `json:"spread_s"`
	// Peak is the keys that expire in the worst second, and DBDemand their queries.
	Peak     float64 `json:"keys_per_s"`
	DBDemand float64 `json:"db_demand"`
}

// readCapacity is the reads a second that the database, db_limit and db_concurrency allow.
func (m *model) readCapacity(database *float64, writes float64) float64 {
	capacity := math.Inf(1)
	if database != nil {
		capacity = *database - writes
	}
	if l := m.Mitigations.DBLimit; l != nil {
		capacity = min(capacity, float64(l.Rate))
	}
	queryTime := m.Database.QueryTime - m.Database.Rest
	if c := m.Mitigations.DBConcurrency; c != nil && queryTime > 0 {
		places := c.QueriesEach(m.Service.Instances) * m.Service.Instances
		capacity = min(capacity, float64(places)/queryTime.Seconds()-writes)
	}
	return capacity
}

// coldStart estimates a start with every cache empty. The keys are in their
// long-run state, in which they make steadyDemand queries a second.
//
// A key is first read within t seconds with the chance 1 - exp(-rt), and then draws
// one stampede. So first reads make queries at the rate r exp(-rt). Expiries soon
// add to those, so a key is given the larger of that and its long-run rate.
//
// An overloaded database answers a random share of the misses. The cache therefore
// passes through the same states as if it kept up, only more slowly. The overload
// ends in the state whose demand equals the capacity, and lasts as long as the
// database takes to run the queries that lead there. Duplicate queries are left
// out of that, which makes it a lower bound.
func (m *model) coldStart(keys []key, steadyDemand, capacity float64) (c ColdStart) {
	for i := range keys {
		k := &keys[i]
		firstQueries := 0.0
		if k.ttl > 0 {
			firstQueries = atLeastOne(k.reads) * m.stampede(k.reads).queries
		}
		c.FirstSecond += k.count * max(firstQueries, k.queries)
	}
	if steadyDemand >= capacity || math.IsInf(capacity, 1) {
		return c
	}
	isOverloaded := func(t float64) bool {
		demand, _ := warmUp(keys, t)
		return demand > capacity
	}
	c.Overloaded = new(0.0)
	if isOverloaded(0) {
		const earliest = 1e-9
		_, queries := warmUp(keys, largestFitting(earliest, forever, isOverloaded))
		*c.Overloaded = queries / capacity
	}
	return c
}

// warmUp gives the rate of queries t seconds after a cold start, and their number
// until then, if the database keeps up.
func warmUp(keys []key, t float64) (demand, queries float64) {
	for i := range keys {
		k := &keys[i]
		if k.ttl == 0 {
			demand += k.count * k.queries
			queries += k.count * k.queries * t
		} else {
			demand += k.count * max(k.reads*math.Exp(-k.reads*t), k.queries)
			queries += k.count * max(atLeastOne(k.reads*t), k.queries*t)
		}
	}
	return demand, queries
}

// expiryPeaks estimates the expiry of the batch, and of the rest of the preload.
// The keys are in their long-run state.
//
// N keys expire evenly over a window W, the jitter or else one second: N/W a second.
// Each is then reloaded at its rate q. Reloads are fastest as the window ends, when
// a key's rate is ∫ from 0 to W of q exp(-qs) / W ds = (1 - exp(-qW)) / W. With no
// jitter, the same formula gives the reloads of the first second.
func (m *model) expiryPeaks(keys []key) []Expiry {
	peaks := []Expiry{}
	ttl := m.Cache.TTL.Seconds()
	add := func(of string, count, at float64, holds func(band) bool) {
		if count <= 0 {
			return
		}
		e := Expiry{Of: of, Keys: count, At: at, Spread: ttl * m.jitterShare}
		window := max(e.Spread, 1)
		e.Peak = e.Keys / window
		for i := range keys {
			if k := &keys[i]; holds(k.band) {
				reloaded := atLeastOne(m.freshnessRates(k, forever).reload * window)
				e.DBDemand += k.count * m.expiryCost(k).queries * reloaded / window
			}
		}
		peaks = append(peaks, e)
	}
	preloaded, batch := preloadRanges(m.Variant, m.traffic.products)
	if b := m.Cache.Batch; b != nil {
		add("batch", batch.last-batch.after, b.Expires.Seconds(), batch.holds)
	}
	inBoth := max(min(batch.last, preloaded)-batch.after, 0)
	onlyPreloaded := func(b band) bool { return b.after >= 0 && b.last <= preloaded && !batch.holds(b) }
	add("preload", preloaded-inBoth, ttl, onlyPreloaded)
	return peaks
}
