package target

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/db"
	"github.com/cachedrill/cachedrill/units"
)

// LoadDatabase makes the service's tables anew, with every product at version 1.
func LoadDatabase(ctx context.Context, b Backends, d catalog.Data) error {
	return db.Load(ctx, b.dbLocation(), d)
}

// ResetDatabase undoes every write since LoadDatabase.
func ResetDatabase(ctx context.Context, b Backends, d catalog.Data) error {
	return db.Reset(ctx, b.dbLocation(), d)
}

// Preload puts cache.preload in Redis, at version 1, with the TTLs and in the
// form that the mitigations give them.
func Preload(ctx context.Context, b Backends, s Settings, seed uint64) error {
	bulk := cache.Bulk{Top: s.Cache.Preload.Of(s.Data.Products), WarmedAt: time.Now()}
	if _, err := loadRedis(ctx, b, s, seed, bulk); err != nil {
		return fmt.Errorf("cache.preload: %w", err)
	}
	return nil
}

// LoadBatch puts cache.batch in Redis as if it had been warmed one TTL before
// its stated instant of a run that starts at t0. It returns how many of its
// products fall due in the run's first horizon.
func LoadBatch(
	ctx context.Context, b Backends, s Settings, seed uint64, t0 time.Time, horizon time.Duration,
) (due int, err error) {
	if s.Cache.Batch == nil {
		return 0, nil
	}
	warmedAt := t0.Add(s.Cache.Batch.Expires - s.Cache.TTL)
	bulk := cache.Bulk{Offset: s.Cache.Batch.Offset, Top: s.batched(), WarmedAt: warmedAt, DueBefore: t0.Add(horizon)}
	due, err = loadRedis(ctx, b, s, seed, bulk)
	if err != nil {
		return 0, fmt.Errorf("cache.batch: %w", err)
	}
	return due, nil
}

func loadRedis(ctx context.Context, b Backends, s Settings, seed uint64, bulk cache.Bulk) (due int, err error) {
	bulk.RebuildTime = s.rebuildTime()
	return cache.Load(ctx, Config{Settings: s, Backends: b, Seed: seed}.cacheConfig(), bulk)
}

// LoadSteady puts c.Steady in Redis, in place of Preload. See cache.LoadSteady.
func (c Config) LoadSteady(ctx context.Context, at time.Time, dueWithin time.Duration) error {
	if err := cache.LoadSteady(ctx, c.cacheConfig(), at, dueWithin, c.rebuildTime()); err != nil {
		return fmt.Errorf("cache.preload: %w", err)
	}
	return nil
}

// CountDue counts the keys of c.Steady whose TTLs run out within some time.
func (c Config) CountDue(within time.Duration) int64 { return c.cacheConfig().CountDue(within) }

func (s Settings) rebuildTime() time.Duration { return s.Database.QueryTime - s.Database.Rest }

// preloaded is how many products Preload or LoadSteady stores.
func (c Config) preloaded() units.Count {
	if c.Steady == nil {
		return c.Cache.Preload.Of(c.Data.Products)
	}
	products, _ := c.cacheConfig().SteadyKeys()
	return products
}

// batched is how many products LoadBatch stores.
func (s Settings) batched() units.Count {
	if s.Cache.Batch == nil {
		return 0
	}
	return min(s.Cache.Batch.Top, s.Data.Products)
}

// CheckSize refuses settings that would store too much before a run. It starts nothing.
func (c Config) CheckSize() error {
	return cmp.Or(
		cache.CheckStored("cache.preload: Redis", c.preloaded(), c.Data.ValueSize),
		cache.CheckStored("cache.batch: Redis", c.batched(), c.Data.ValueSize),
		c.cacheConfig().CheckSize(),
	)
}

// Footprint estimates the memory that Redis needs for what is stored before
// any request: the preload, the batch, the warm-up and the shared Bloom filter.
func (c Config) Footprint() int64 {
	products := c.preloaded()
	switch b := c.Cache.Batch; {
	case b != nil && c.Steady != nil:
		products += c.batched() // any of them may be missing from the steady state
	case b != nil:
		products += max(b.Offset+c.batched()-max(b.Offset, products), 0) // those that are not preloaded too
	}
	return c.cacheConfig().Footprint(products)
}

// LongestTTL bounds the TTL of every key that the service means to expire.
func (c Config) LongestTTL() time.Duration {
	longest := c.cacheConfig().LongestEntryTTL()
	if c.Cache.Batch != nil {
		longest += c.Cache.Batch.Expires
	}
	const longestLock = time.Hour // more than the settings of any lock or lease allow
	return max(longest, longestLock)
}
