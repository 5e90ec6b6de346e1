package plan

import (
	"math"
	"strings"

	"github.com/cachedrill/cachedrill/scenarios"
)

// roundTrips is what a rebuild takes besides its query, in seconds.
const roundTrips = 0.0005

// A model is one variant's read path. Times are in seconds.
type model struct {
	scenarios.Variant
	load      *traffic
	instances float64
	rebuild   float64
	jitter    float64
	bloom     *Bloom
	sizes     sizes
}

// A key stands for count keys of one band. Its rates are those of one of them.
type key struct {
	band
	count  float64
	absent bool
	ttl    float64 // in Redis; 0 if it is never stored

	reads, writes float64

	asked, recent, kept float64 // see admit
	localMisses         float64
	lookups             float64 // local misses and refreshes
	shadow              float64 // see passLocal
	queries             float64

	// fresh is apart from redis only under logical expiry.
	local, redis, fresh shelf
}

// A stock is the keys of one kind that Redis holds, those that are due, and the rate at which they expire.
type stock struct{ held, due, expiries float64 }

// A tally is all keys together.
type tally struct {
	reads, localMisses, redisLookups, redisMisses, queries float64
	products, markers                                      stock
}

func newModel(v scenarios.Variant, load *traffic) *model {
	m := &model{
		Variant: v, load: load, instances: float64(v.Service.Instances),
		rebuild: (v.Database.QueryTime - v.Database.Rest).Seconds() + roundTrips, bloom: bloomOf(v, load.products),
	}
	if j := v.Mitigations.TTLJitter; j != nil {
		m.jitter = float64(j.Spread)
	}
	m.sizes = m.newSizes()
	return m
}

// newKeys leaves out the IDs that id_check and bloom refuse.
func (m *model) newKeys() []key {
	keys := make([]key, len(m.load.bands))
	for i, b := range m.load.bands {
		k := key{band: b, count: b.last - b.after, ttl: m.Cache.TTL.Seconds(), absent: b.last <= 0 || b.last > m.load.products}
		if k.absent {
			if k.ttl = 0; m.Mitigations.NullCache != nil {
				k.ttl = m.Mitigations.NullCache.TTL.Seconds()
			}
			if m.bloom != nil {
				k.count *= m.bloom.FalsePositive
			}
			if b.last <= 0 && m.Mitigations.IDCheck != nil {
				k.count = 0
			}
		}
		keys[i] = k
	}
	return keys
}

// advance takes the keys through a step at the streams' rates.
func (m *model) advance(keys []key, rates []float64, at step) (t tally) {
	for i := range keys {
		k := &keys[i]
		k.reads, k.writes = 0, 0
		for j, share := range k.shares {
			writes := float64(m.load.streams[j].Writes)
			k.reads, k.writes = k.reads+rates[j]*share*(1-writes), k.writes+rates[j]*share*writes
		}
	}
	if m.Mitigations.LocalCache != nil {
		m.admit(keys, at.length)
	}
	for i := range keys {
		m.passLocal(&keys[i], at)
	}
	patience := m.patience(keys, at)
	for i := range keys {
		m.passRedis(&keys[i], patience, at, &t)
	}
	return t
}

// patience is Che's characteristic time: how long an unread key stays in a
// full Redis. It is the longest at which the keys fit.
func (m *model) patience(keys []key, at step) float64 {
	if m.Redis.MaxMemory == 0 {
		return forever
	}
	return largest(1e-4, forever, func(patience float64) bool {
		var t tally
		for i := range keys {
			if k := &keys[i]; k.ttl > 0 {
				t.hold(k, k.redis.next(m.presence(k, patience), at))
			}
		}
		return m.sizes.primaries(t.products.held, t.markers.held) <= m.sizes.limit
	})
}

func (t *tally) hold(k *key, f flow) {
	s := &t.products
	if k.absent {
		s = &t.markers
	}
	s.held, s.due, s.expiries = s.held+k.count*f.held, s.due+k.count*f.due, s.expiries+k.count*f.expiries
}

func (m *model) keepsExpired(k *key) bool { return m.Mitigations.LogicalExpiry != nil && !k.absent }

// presence is what decides whether Redis holds a key.
func (m *model) presence(k *key, patience float64) forces {
	f := m.freshness(k, patience)
	if m.keepsExpired(k) {
		f.life, f.spread = forever, 0
	}
	return f
}

// freshness is what decides whether Redis holds it within its TTL.
func (m *model) freshness(k *key, patience float64) forces {
	// A key that is gone is in no local cache either, so any read loads it.
	f := forces{
		life: k.ttl, spread: k.ttl * m.jitter, writes: k.writes,
		first: 1 / (1/k.reads + m.rebuild), again: 1 / (max(1/k.lookups-k.shadow, 1/k.reads) + m.rebuild),
	}
	if x := k.lookups * m.rebuild; m.early(k) > 0 {
		f.life = max(f.life-m.Mitigations.EarlyRefresh.Beta*m.rebuild*math.Log1p(x), m.rebuild)
	} else if _, queries := m.herd(k.lookups); queries > 1 && !m.keepsExpired(k) {
		f.life += m.rebuild * (1 - 1/queries) // the last of a herd sets the expiry
	}
	if v := m.Mitigations.Invalidation; v != nil && v.Strategy == "double_delete" {
		f.writes *= 2
	} else if v != nil && v.Strategy == "update_first" {
		f.writes = 0
	}
	// Redis's LRU clock ticks once a second; among younger keys it picks at random.
	const halfTick = 0.5
	switch x := k.lookups * (patience - halfTick); {
	case patience == forever:
	case x < 1e-9 || strings.HasSuffix(m.Redis.Eviction, "random"):
		f.evictions = 1 / patience
	default: // the rate at which a key is held 1 - exp(-x) of the time, as under LRU
		f.evictions = x / math.Expm1(x) / patience
	}
	return f
}

// herd is the Redis misses and the queries that one rebuild sees, at a rate of lookups.
func (m *model) herd(rate float64) (misses, queries float64) {
	misses = 1 + rate*m.rebuild
	if m.Mitigations.Singleflight != nil {
		misses = 1 - (m.instances-1)*math.Expm1(-rate*m.rebuild/m.instances)
	}
	if m.Mitigations.Mutex != nil {
		return misses, 1
	}
	return misses, misses
}

// early is the chance that early_refresh replaces a value before it expires.
func (m *model) early(k *key) float64 {
	r := m.Mitigations.EarlyRefresh
	if r == nil || k.absent {
		return 0
	}
	return -math.Expm1(-k.lookups * m.rebuild * r.Beta * math.Exp(-1/r.Beta))
}

// reload is the misses and queries that one expiry of a key comes to.
func (m *model) reload(k *key) (misses, queries float64) {
	misses, queries = m.herd(k.lookups)
	if m.keepsExpired(k) {
		misses, queries = 0, 1
	}
	if early := m.early(k); early > 0 {
		// The chance of a refresh grows by this factor while the first one runs.
		rebuilds := min(math.Exp(1/m.Mitigations.EarlyRefresh.Beta), 1+k.lookups*m.rebuild)
		misses, queries = misses*(1-early), queries*(1-early)+rebuilds*early
	}
	return misses, queries
}

// passRedis takes a key's lookups to Redis and the database, and adds it to the tally.
func (m *model) passRedis(k *key, patience float64, at step, t *tally) {
	var lookups float64
	localMisses, misses := k.localMisses, k.reads
	if k.ttl == 0 {
		if m.Mitigations.Singleflight != nil {
			misses /= 1 + k.reads/m.instances*m.rebuild
		}
		lookups, k.queries = misses, misses
	} else {
		f := k.redis.take(m.presence(k, patience), at)
		f.expiries *= 1 - m.early(k)
		t.hold(k, f)

		firstMisses, firstQueries := m.herd(k.reads)
		laterMisses, laterQueries := m.reload(k)
		k.queries = 0
		if m.keepsExpired(k) {
			fresh := k.fresh.take(m.freshness(k, patience), at)
			k.queries = laterQueries * max(fresh.reloads-f.reloads, 0)
			laterMisses, laterQueries = m.herd(k.lookups) // its reloads follow evictions
		}
		reloads := f.reloads * ratio(k.localMisses, k.lookups) // a refresh's lookup is not counted
		misses = f.firsts*firstMisses + reloads*laterMisses
		k.queries += f.firsts*firstQueries + f.reloads*laterQueries

		waiting := f.firsts * k.reads * m.rebuild
		localMisses = min(localMisses+waiting*k.kept, k.reads)
		if lookups = localMisses; m.Mitigations.Singleflight != nil && laterMisses > 0 {
			lookups -= f.firsts + waiting + reloads*(1+k.lookups*m.rebuild)*(1-m.early(k)) - misses
		}
	}
	t.reads += k.count * k.reads
	t.localMisses += k.count * localMisses
	t.redisLookups += k.count * max(lookups, misses)
	t.redisMisses += k.count * misses
	t.queries += k.count * k.queries
}

func (m *model) figures(t tally) Figures {
	f := Figures{
		RedisLookups: t.redisLookups, DBDemand: t.queries, RedisExpired: t.products.expiries + t.markers.expiries,
		RedisKeys: t.products.held + t.markers.held, RedisMemory: m.memory(t),
	}
	if m.Mitigations.LocalCache != nil && t.reads > 0 {
		f.LocalHitRatio = new(1 - t.localMisses/t.reads)
	}
	if t.redisLookups > 0 {
		f.RedisHitRatio = new(1 - t.redisMisses/t.redisLookups)
	}
	return f
}

// ratio takes a share of nothing for 0.
func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
