package plan

import "github.com/cachedrill/cachedrill/scenarios"

// roundTrips is what a rebuild takes besides its query, in seconds.
const roundTrips = 0.0005

// A model is one variant's read path.
type model struct {
	scenarios.Variant
	traffic     *traffic
	instances   float64
	rebuildTime float64 // from a miss in Redis until Redis is filled
	jitterShare float64 // the most that ttl_jitter adds, as a share of the TTL
	bloom       *Bloom
	sizes       redisSizes
}

// A key stands for all the keys of a band. Its rates are those of one of them,
// over all instances, in the current step.
//
// reads >= lookups >= localMisses: a read reaches Redis at most once, and does so
// when it misses the local cache or starts a refresh of it.
type key struct {
	band
	count  float64 // the band's keys, less those that id_check and bloom refuse
	absent bool    // no product has the ID
	ttl    float64 // in Redis; 0 if it is never stored

	reads, writes float64

	// Set by admitLocally, for one instance.
	readsSoFar  float64 // the mean number of reads since the start
	sketchCount float64 // the mean of its counter in the frequency sketch
	admitted    float64 // the chance that the cache keeps it, once loaded

	// Set by readLocal.
	localMisses float64
	lookups     float64 // in Redis
	lookupLead  float64 // by how much the wait for a lookup after an expiry is under 1/lookups

	queries float64 // set by readRedis

	local, redis entry
	// logical is held while the value is within its TTL. It is used only under
	// logical_expiry, where Redis keeps the key for longer.
	logical entry
}

// keyCounts sums the entries of one kind in Redis: the keys that are held, those
// that have expired, and the rate of expiry.
type keyCounts struct{ held, expired, expiries float64 }

// totals sums all keys over one step.
type totals struct {
	reads, localMisses, redisLookups, redisMisses, queries float64
	products, nullMarkers                                  keyCounts
}

func newModel(v scenarios.Variant, traffic *traffic) *model {
	m := &model{
		Variant: v, traffic: traffic, instances: float64(v.Service.Instances), bloom: bloomOf(v, traffic.products),
		rebuildTime: (v.Database.QueryTime - v.Database.Rest).Seconds() + roundTrips,
	}
	if j := v.Mitigations.TTLJitter; j != nil {
		m.jitterShare = float64(j.Spread)
	}
	m.sizes = m.newRedisSizes()
	return m
}

// newKeys gives a key for each band, in no cache yet.
func (m *model) newKeys() []key {
	keys := make([]key, len(m.traffic.bands))
	for i, b := range m.traffic.bands {
		malformed := b.last <= 0
		k := key{band: b, count: b.last - b.after, absent: malformed || b.last > m.traffic.products}
		if !k.absent {
			k.ttl = m.Cache.TTL.Seconds()
		} else if m.Mitigations.NullCache != nil {
			k.ttl = m.Mitigations.NullCache.TTL.Seconds()
		}
		// A Bloom filter always gives one ID the same answer, so it thins the keys and not their rates.
		if k.absent && m.bloom != nil {
			k.count *= m.bloom.FalsePositive
		}
		if malformed && m.Mitigations.IDCheck != nil {
			k.count = 0
		}
		keys[i] = k
	}
	return keys
}

// advance takes the keys through a step in which the streams have these rates.
func (m *model) advance(keys []key, rates []float64, step timeStep) (sum totals) {
	for i := range keys {
		k := &keys[i]
		k.reads, k.writes = 0, 0
		for j, share := range k.shares {
			writeShare := float64(m.traffic.streams[j].Writes)
			k.reads += rates[j] * share * (1 - writeShare)
			k.writes += rates[j] * share * writeShare
		}
	}
	if m.Mitigations.LocalCache != nil {
		m.admitLocally(keys, step.length)
	}
	for i := range keys {
		m.readLocal(&keys[i], step)
	}
	characteristicTime := m.characteristicTime(keys, step)
	for i := range keys {
		m.readRedis(&keys[i], characteristicTime, step, &sum)
	}
	return sum
}

// addEntries counts the keys of a band whose entries in Redis are in this state.
func (t *totals) addEntries(k *key, state entryState) {
	counts := &t.products
	if k.absent {
		counts = &t.nullMarkers
	}
	counts.held += k.count * state.held
	counts.expired += k.count * state.expired
	counts.expiries += k.count * state.expiries
}

func (m *model) figures(t totals) Figures {
	f := Figures{
		RedisLookups: t.redisLookups, DBDemand: t.queries, RedisExpired: t.products.expiries + t.nullMarkers.expiries,
		RedisKeys: t.products.held + t.nullMarkers.held, RedisMemory: m.redisMemory(t),
	}
	if m.Mitigations.LocalCache != nil && t.reads > 0 {
		f.LocalHitRatio = new(1 - t.localMisses/t.reads)
	}
	if t.redisLookups > 0 {
		f.RedisHitRatio = new(1 - t.redisMisses/t.redisLookups)
	}
	return f
}
