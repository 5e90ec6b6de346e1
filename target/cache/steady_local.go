package cache

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/cachedrill/cachedrill/internal/splitmix"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// fillLocalCaches gives each instance's local cache the entries that it has in the steady state.
func (g *Group) fillLocalCaches() {
	for i, in := range g.running() {
		if p := in.path.Load(); p.local != nil {
			f := localFiller{Config: g.config, path: p, rng: splitmix.Rand{Seed: splitmix.Hash(^g.config.Seed) + uint64(i)}}
			f.fill()
		}
	}
}

// BeginLoad says when the first request will come. The local caches' entries of a steady state then have their
// ages at that instant, however long the wait for it is. Only the first call does anything.
func (g *Group) BeginLoad(_ context.Context, at time.Time) error {
	if g.config.Steady == nil || g.loadBegun.Swap(true) {
		return nil
	}
	for _, in := range g.running() {
		if c := in.path.Load().local; c != nil {
			c.postpone(at.Sub(c.start))
		}
	}
	return nil
}

// postpone moves the times of the entries from before the cache's start.
func (c *localCache) postpone(by time.Duration) {
	for _, id := range slices.Collect(c.entries.Keys()) {
		c.entries.Compute(id, func(e *localEntry, found bool) (*localEntry, otter.ComputeOp) {
			if !found || e.expires <= 0 || time.Duration(e.refreshAt.Load()) > c.Refresh {
				return nil, otter.CancelOp
			}
			later := &localEntry{product: e.product, err: e.err, expires: e.expires + by}
			later.refreshAt.Store(e.refreshAt.Load() + int64(by))
			return later, otter.WriteOp
		})
	}
}

// A localFiller draws the entries of one local cache.
type localFiller struct {
	Config
	path *path
	rng  splitmix.Rand
}

// fill stores the least popular first, so that those are what the cache evicts first.
func (f *localFiller) fill() {
	const maxFrequency = 15 // the eviction policy counts no higher
	bands := slices.SortedStableFunc(slices.Values(f.Steady), func(a, b Band) int { return cmp.Compare(a.Reads, b.Reads) })
	local := f.path.local
	for _, b := range bands {
		if b.Kept == 0 {
			continue
		}
		// The band's IDs are alike, so evenly spaced ones are as good a sample as any.
		for n := f.rng.Float64() / b.Kept; n < float64(b.Len()); n += 1 / b.Kept {
			id := b.id(int64(n))
			local.storeUnlessWritten(id, f.newEntry(&b, id), 0) // another process may be taking writes already
			for range int(min(b.Frequency, maxFrequency)) {
				local.entries.GetIfPresent(id)
			}
		}
	}
}

// newEntry draws an entry as it is at the cache's start.
func (f *localFiller) newEntry(b *Band, id catalog.ID) *localEntry {
	local := f.path.local
	e, ttl := &localEntry{}, local.TTL
	if f.exists(id) {
		e.product = f.path.in.group.catalog.Product(id, 1)
	} else {
		e.err, ttl = catalog.ErrNotFound, min(ttl, f.ttlOf(id))
	}
	key := f.drawKey(f.path.store, b, id)
	if key.written || f.rng.Float64()*b.Redis.unwritten() >= b.Local.unwritten() {
		return e // invalidated
	}
	lifetime := min(ttl, cmp.Or(local.Refresh, ttl))
	age := min(f.drawAge(b, lifetime, f.ttlOf(id), key.left > 0), ttl)
	e.expires = ttl - age
	e.refreshAt.Store(int64(local.Refresh - age))
	return e
}

// drawAge draws an entry's age, given whether its key in Redis is within its TTL.
//
// The two depend on each other, since every load of a local copy would have refilled Redis: the key can have
// expired only since the youngest copy was loaded. If that was a ago, it has with a chance of about a / TTL. So
// this draws the age of this copy, that of the youngest, and Redis's state from that, until the state is the given
// one. Drawn apart, the keys that only local copies are serving would be rebuilt at half their steady rate.
func (f *localFiller) drawAge(b *Band, lifetime, redisTTL time.Duration, fresh bool) (age time.Duration) {
	const maxDraws = 1000 // a state that takes more is as rare
	for range maxDraws {
		own := f.rng.Float64()
		leastOfOthers := 1.0
		if f.Instances > 1 {
			leastOfOthers -= math.Pow(f.rng.Float64(), 1/float64(f.Instances-1))
		}
		age = b.localAgeAt(own, lifetime)
		youngest := b.localAgeAt(min(own, leastOfOthers), lifetime)
		expired := f.rng.Float64()*float64(redisTTL) < float64(youngest)
		if expired != fresh {
			break
		}
	}
	return age
}

// localAgeAt is a quantile of the age of a local copy. Past its lifetime it waits for a read or a write.
func (b *Band) localAgeAt(quantile float64, lifetime time.Duration) time.Duration {
	held := b.Local.Held / b.Local.unwritten()
	if quantile < held {
		return ageAt(quantile/held, lifetime, b.Writes)
	}
	const longestWait = 1e9 // seconds; more would overflow a Duration
	wait := -math.Log((1-quantile)/(1-held)) / (b.Reads + b.Writes)
	return lifetime + time.Duration(min(wait, longestWait)*float64(time.Second))
}
