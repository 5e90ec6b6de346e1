package cache

import (
	"context"
	"math"
	"time"

	"github.com/cachedrill/cachedrill/internal/splitmix"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// A SteadyState describes caches that have long served some traffic, so that a run can start from them. Package
// plan works out the chances. This file draws Redis's keys from those, and steady_local.go the local caches'.
// It is a part of the drill, and of no mitigation.
type SteadyState []Band

// A Band is IDs that are equally popular. Its rates are per second, for one ID.
type Band struct {
	First, Last catalog.ID
	// Only, if set, lists the IDs that count; a Bloom filter refuses the others.
	Only []catalog.ID

	// Stored is the chance that Redis has the key. It is Redis.Held, except under logical_expiry.
	Stored       float64
	Redis, Local Occupancy
	// Kept is the chance that an instance has the ID among its entries, and Frequency how often its
	// eviction policy has counted the ID of late.
	Kept, Frequency float64

	Reads    float64 // on one instance
	Writes   float64
	Removals float64 // from Redis, by writes and evictions, while the key is there
}

// Occupancy gives the chances that an entry is within its lifetime, and that it has outlived that and waits to be
// loaded again. Otherwise a write has removed it. In a local cache, the lifetime ends when a refresh is due.
type Occupancy struct{ Held, Expired float64 }

func (o Occupancy) unwritten() float64 { return o.Held + o.Expired }

// Len is the number of the band's IDs.
func (b Band) Len() int64 {
	if b.Only != nil {
		return int64(len(b.Only))
	}
	return int64(b.Last-b.First) + 1
}

func (b Band) id(i int64) catalog.ID {
	if b.Only != nil {
		return b.Only[i]
	}
	return b.First + catalog.ID(i)
}

// Keys is how many keys Redis is expected to hold.
func (s SteadyState) Keys() (n float64) {
	for _, b := range s {
		n += float64(b.Len()) * b.Stored
	}
	return n
}

// Passes returns the test that the filter applies while there have been no inserts.
func (b Bloom) Passes(d catalog.Data) func(catalog.ID) bool {
	layout := b.layout(d, 0)
	if b.Shared {
		layout = b.layout(d, sharedBlockBits)
	}
	filter := newBloomFilter(layout)
	for id := range catalog.ID(d.Products) {
		filter.add(id + 1)
	}
	return filter.mayContain
}

// A steadyKey is the state of one key in Redis.
type steadyKey struct {
	stored  bool
	written bool          // a write removed it, and its local copies, and it has not been read since
	left    time.Duration // of its TTL; 0 if that has run out
}

// drawKey draws a key's state. It gives the same for the same seed and ID.
func (c Config) drawKey(s *store, b *Band, id catalog.ID) steadyKey {
	rng := splitmix.Rand{Seed: splitmix.Hash(c.Seed) ^ uint64(id)}
	state := rng.Float64()
	key := steadyKey{stored: state < b.Stored, written: state >= b.Redis.unwritten()}
	if state >= b.Redis.Held {
		return key
	}
	// An observer meets a key at any age below its TTL, and at a greater age only if nothing has removed it
	// first. Drawing again when the age is past the TTL favours the long TTLs, as an observer does.
	ttl := c.ttlOf(id)
	for key.left <= 0 {
		age := ageAt(rng.Float64(), s.jitter(ttl, 1), b.Removals)
		key.left = s.jitter(ttl, rng.Float64()) - age
	}
	return key
}

// ageAt is a quantile of the age of an entry that lives for at most limit, and is removed at some rate
// meanwhile. That is an exponential distribution cut off at the limit, or with no removals a uniform one.
func ageAt(quantile float64, limit time.Duration, removals float64) time.Duration {
	if x := removals * limit.Seconds(); x > 0 {
		quantile = -math.Log1p(quantile*math.Expm1(-x)) / x
	}
	return time.Duration(quantile * float64(limit))
}

func (c Config) exists(id catalog.ID) bool { return id >= 1 && id <= catalog.ID(c.Data.Products) }

// ttlOf is the TTL of an ID's key before jitter. Absent IDs are in a steady state only under null_cache.
func (c Config) ttlOf(id catalog.ID) time.Duration {
	if c.exists(id) {
		return c.TTL
	}
	return c.Mitigations.NullCache.TTL
}

// eachSteadyKey visits the keys that Redis has, until visit returns false.
func (c Config) eachSteadyKey(visit func(id catalog.ID, left time.Duration) bool) {
	s := newStore(redisClient{}, c, c.Mitigations)
	for i := range c.Steady {
		b := &c.Steady[i]
		for n := range b.Len() {
			id := b.id(n)
			key := c.drawKey(s, b, id)
			if key.stored && !visit(id, key.left) {
				return
			}
		}
	}
}

// CountDue counts the keys of the steady state whose TTLs run out within some time.
func (c Config) CountDue(within time.Duration) (n int64) {
	c.eachSteadyKey(func(_ catalog.ID, left time.Duration) bool {
		if left > 0 && left < within {
			n++
		}
		return true
	})
	return n
}

// LoadSteady puts c.Steady in Redis, at version 1, as it is at the instant at. If dueWithin is set, it stores only
// the keys whose TTLs run out within that time, and makes their expiries exact. So a run can store all the keys
// before it knows when it will start, and correct these few once it does.
func LoadSteady(ctx context.Context, c Config, at time.Time, dueWithin, rebuildTime time.Duration) error {
	products := catalog.New(c.Data)
	entries := func(yield func(catalog.ID, entry) bool) {
		c.eachSteadyKey(func(id catalog.ID, left time.Duration) bool {
			if dueWithin > 0 && (left == 0 || left >= dueWithin) {
				return true
			}
			e := entry{form: formNull, expires: at.Add(left), rebuildTime: rebuildTime}
			if c.exists(id) {
				e.form, e.version, e.body = formPlain, 1, products.Product(id, 1).Body
			}
			return yield(id, e)
		})
	}
	_, err := storeAll(ctx, c, entries, at.Add(dueWithin))
	return err
}
