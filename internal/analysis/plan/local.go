package plan

import "math"

// The local cache is otter, whose W-TinyLFU keeps the keys that its frequency
// sketch has counted most often of late. The last two of these were fitted to
// otter, and are the model's only fitted numbers.
const (
	maxSketchCount = 15  // a counter has four bits
	countsPerEntry = 15  // ageing holds the counters' sum at this many for each entry of the cache
	marginalStay   = 0.1 // how long a key at the threshold stays, as a share of the time that the sketch remembers
)

// admitLocally sets the chance that an instance keeps each key that it has loaded.
//
// A key's counter is taken to be Poisson, with a mean of its recent reads on one
// instance. Ageing multiplies every mean by one factor, the largest that keeps
// their sum within bounds. The cache holds the keys with the highest counters. So
// this starts from every key whose counter is at least 1, and drops those at 1,
// then those at 2 and so on, the last group only in part, until the rest fit.
// That leaves P(kept), and admitted is P(kept) / P(read at all so far).
//
// Invariant: kept is the sum of count × keptChance over all bands.
func (m *model) admitLocally(keys []key, seconds float64) {
	size := float64(m.Mitigations.LocalCache.Size)
	for i := range keys {
		if k := &keys[i]; k.ttl > 0 {
			reads := k.reads / m.instances * seconds
			k.readsSoFar += reads
			k.sketchCount += reads
		}
	}
	ageing := largestFitting(1/forever/forever, 1, func(ageing float64) bool {
		sum := 0.0
		for i := range keys {
			sum += keys[i].count * min(ageing*keys[i].sketchCount, maxSketchCount)
		}
		return sum <= countsPerEntry*size
	})
	keptChance, thresholdChance := make([]float64, len(keys)), make([]float64, len(keys))
	kept := 0.0
	for i := range keys {
		k := &keys[i]
		k.sketchCount *= ageing
		keptChance[i] = atLeastOne(k.sketchCount)
		thresholdChance[i] = k.sketchCount * math.Exp(-k.sketchCount) // that the counter is exactly 1
		kept += k.count * keptChance[i]
	}
	const roundingError, maxThreshold = 1e-9, 4 * maxSketchCount
	for threshold := 1.0; kept > size*(1+roundingError) && threshold < maxThreshold; threshold++ {
		atThreshold := 0.0
		for i := range keys {
			atThreshold += keys[i].count * thresholdChance[i]
		}
		droppedShare := min((kept-size)/atThreshold, 1)
		kept -= droppedShare * atThreshold
		for i := range keys {
			keptChance[i] -= droppedShare * thresholdChance[i]
			thresholdChance[i] *= keys[i].sketchCount / (threshold + 1) // Poisson: P(c+1) = P(c) × mean / (c+1)
		}
	}
	for i := range keys {
		if k := &keys[i]; k.readsSoFar > 0 {
			k.admitted = min(max(keptChance[i], 0)/atLeastOne(k.readsSoFar), 1)
		}
	}
}

// readLocal sets how many of a key's reads get past the local caches to Redis.
//
// An instance that has not admitted the key passes on every read. One that has is
// a TTL cache at the rate r/n, whose copy is reloaded by the first read after the
// refresh time. That read is a hit, unless it comes after the TTL too: that is,
// unless no read came between the two, which has the chance exp(-(ttl - refresh) r/n).
func (m *model) readLocal(k *key, step timeStep) {
	k.localMisses, k.lookups, k.lookupLead = k.reads, k.reads, 0
	cache := m.Mitigations.LocalCache
	if cache == nil || k.ttl == 0 {
		return
	}
	ttl := cache.TTL.Seconds()
	if k.absent {
		ttl = min(ttl, k.ttl)
	}
	refresh := ttl
	if cache.Refresh > 0 {
		refresh = min(ttl, cache.Refresh.Seconds())
	}
	reads := k.reads / m.instances
	state := k.local.advance(transitionRates{ttl: refresh, writes: k.writes, firstLoad: reads, reload: reads}, step)
	missChance := math.Exp(-reads * (ttl - refresh))
	startedEmpty := k.local.pastLoads == 0
	if startedEmpty && step.endsBy(ttl) {
		missChance = 0 // no copy is that old yet
	}
	holders, bypasses := k.admitted*m.instances, (1-k.admitted)*k.reads
	loads := holders * (state.firstLoads + state.reloads)
	k.lookups = bypasses + loads
	k.localMisses = bypasses + holders*(state.firstLoads+state.reloads*missChance)

	if !startedEmpty || !step.endsBy(k.ttl) { // whatever expires sooner was preloaded, not filled by an instance
		sinceFill := k.ttl
		if k.logical.preloadExpiry > 0 && step.endsBy(k.ttl) {
			sinceFill = forever // no instance stored the batch, so it expires at a random instant of their gaps
		}
		k.lookupLead = refreshLead(sinceFill, refresh, reads) * (ratio(loads, k.lookups) / m.instances)
	}
	if bypasses > 0 && k.readsSoFar > 0 {
		k.lookupLead -= m.admissionDelay(k, loads) * bypasses / k.lookups
	}
}

// refreshLead corrects the wait from an expiry in Redis to one instance's next lookup.
//
// Were lookups Poisson, the wait would be their mean gap. But an instance that
// keeps the key looks it up more regularly, with gaps of refresh plus an
// exponential wait for a read: g = refresh + 1/reads on average. If Redis's TTL is
// within the refresh time, that much of the gap that began with the fill has passed
// at the expiry. Otherwise the expiry is taken to fall at a random instant, and the
// mean residual wait E[gap²] / 2g is under g by refresh × (1 - refresh / 2g).
//
// The caller weights this by the share of lookups that are regular, and divides it
// among the instances, which is exact for one and an approximation for more.
func refreshLead(redisTTL, refresh, reads float64) float64 {
	if redisTTL <= refresh {
		return redisTTL
	}
	return refresh * (1 - refresh/(refresh+1/reads)/2)
}

// admissionDelay corrects that wait the other way, for a key near the threshold of
// admission. Its lookups come in bursts: there are none while every instance keeps
// it, but for the loads.
//
// This is a heuristic. Such a spell has the chance admitted^n, and lasts until the
// first instance drops the key: a mean of stay, which is marginalStay of the
// sketch's memory, over n. The key was not in a spell when a bypass filled Redis, and
// 1 - exp(-T/stay) is how far that is forgotten by the expiry. The denominator
// allows for spells that follow each other, and for a load that cuts one short.
func (m *model) admissionDelay(k *key, loads float64) float64 {
	everywhere := math.Pow(k.admitted, m.instances)
	stay := marginalStay * k.sketchCount / k.reads
	return everywhere * stay * atLeastOne(k.ttl/stay) / (1 - everywhere + stay*loads)
}
