package plan

import "math"

// W-TinyLFU keeps the keys that its sketch has counted most often of late. The
// last two of these were fitted to otter, and are the model's only such numbers.
const (
	sketchTop    = 15  // where a counter stops
	sketchMemory = 15  // what ageing keeps the counters' sum at, for each entry
	staying      = 0.1 // the share of that memory for which a marginal key stays, once admitted
)

// admit sets the chance that an instance keeps each key that it has loaded.
// A key's count is Poisson, and those over a threshold fill the cache.
func (m *model) admit(keys []key, length float64) {
	size := float64(m.Mitigations.LocalCache.Size)
	for i := range keys {
		if k := &keys[i]; k.ttl > 0 {
			asked := k.reads / m.instances * length
			k.asked, k.recent = k.asked+asked, k.recent+asked
		}
	}
	ageing := largest(1/forever/forever, 1, func(ageing float64) bool {
		sum := 0.0
		for i := range keys {
			sum += keys[i].count * min(ageing*keys[i].recent, sketchTop)
		}
		return sum <= sketchMemory*size
	})
	// For each key, the chance of a count of at least n, and of exactly n.
	atLeast, exactly := make([]float64, len(keys)), make([]float64, len(keys))
	over := 0.0
	for i := range keys {
		k := &keys[i]
		k.recent *= ageing
		atLeast[i], exactly[i] = -math.Expm1(-k.recent), k.recent*math.Exp(-k.recent)
		over += k.count * atLeast[i]
	}
	for n := 1.0; over > size*(1+1e-9) && n < 4*sketchTop; n++ {
		at := 0.0
		for i := range keys {
			at += keys[i].count * exactly[i]
		}
		dropped := min((over-size)/at, 1)
		over -= dropped * at
		for i := range keys {
			atLeast[i] -= dropped * exactly[i]
			exactly[i] *= keys[i].recent / (n + 1)
		}
	}
	for i := range keys {
		if k := &keys[i]; k.asked > 0 {
			k.kept = min(max(atLeast[i], 0)/-math.Expm1(-k.asked), 1)
		}
	}
}

// passLocal sets what the local caches leave to Redis of a key's reads.
func (m *model) passLocal(k *key, at step) {
	k.localMisses, k.lookups, k.shadow = k.reads, k.reads, 0
	c := m.Mitigations.LocalCache
	if c == nil || k.ttl == 0 {
		return
	}
	ttl := c.TTL.Seconds()
	if k.absent {
		ttl = min(ttl, k.ttl)
	}
	fresh := ttl
	if c.Refresh > 0 {
		fresh = min(ttl, c.Refresh.Seconds())
	}
	reads := k.reads / m.instances
	f := k.local.take(forces{life: fresh, writes: k.writes, first: reads, again: reads}, at)
	// A reload is a miss only if no read came between the refresh time and the TTL.
	late := math.Exp(-reads * (ttl - fresh))
	if at.within(ttl) {
		late = 0
	}
	loads, passed := k.kept*m.instances*(f.firsts+f.reloads), (1-k.kept)*k.reads
	k.lookups, k.localMisses = passed+loads, passed+k.kept*m.instances*(f.firsts+f.reloads*late)

	// The instance that filled Redis does not ask again while its copy is fresh,
	// so the next lookup after an expiry comes sooner than a random one would.
	if k.shadow = k.ttl; k.ttl > fresh {
		k.shadow = fresh * (1 - fresh/(fresh+1/reads)/2)
	}
	if k.shadow *= ratio(loads, k.lookups) / m.instances; at.within(k.ttl) {
		k.shadow = 0 // whatever expires this early was preloaded
	}

	// And it comes later if by then every instance keeps the key.
	if everywhere := math.Pow(k.kept, m.instances); passed > 0 && k.asked > 0 {
		stay := staying * k.recent / k.reads
		k.shadow -= everywhere * stay * -math.Expm1(-k.ttl/stay) / (1 - everywhere + stay*loads) * passed / k.lookups
	}
}
