package target

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cachedrill/cachedrill/units"
)

// maxStored bounds what is written to Redis or to a snapshot before a run.
const maxStored = 8 << 30

func checkStored(what string, products units.Count, size units.Size) error {
	if int64(products)*int64(size) > maxStored {
		return fmt.Errorf("%s: %v products of %v are over the limit of %v", what, products, size, units.Size(maxStored))
	}
	return nil
}

// Preload puts cache.preload in Redis, at version 1, with the TTLs and in the
// form that the mitigations give them.
func Preload(ctx context.Context, b Backends, s Settings, seed uint64) error {
	_, err := preload(ctx, b, s, seed, s.Cache.Preload.Of(s.Data.Products), time.Now(), time.Time{})
	if err != nil {
		return fmt.Errorf("cache.preload: %w", err)
	}
	return nil
}

// LoadBatch puts cache.batch in Redis as if it had been warmed one TTL before
// its stated instant of a run that starts at t0. It returns how many of its
// products fall due in the run's first horizon.
func LoadBatch(ctx context.Context, b Backends, s Settings, seed uint64, t0 time.Time, horizon time.Duration) (within int, err error) {
	batch := s.Cache.Batch
	if batch == nil {
		return 0, nil
	}
	within, err = preload(ctx, b, s, seed, min(batch.Top, s.Data.Products), t0.Add(batch.Expires-s.Cache.TTL), t0.Add(horizon))
	if err != nil {
		return 0, fmt.Errorf("cache.batch: %w", err)
	}
	return within, nil
}

// preload stores the top products as warmed at one instant, and counts those due before another.
func preload(ctx context.Context, b Backends, s Settings, seed uint64, top units.Count, warmed, before time.Time) (int, error) {
	if err := checkStored("Redis", top, s.Data.ValueSize); err != nil {
		return 0, err
	}
	const pipelines = 3 // one being made, one on its way, one in Redis
	loader := RedisClient{Timeout: 30 * time.Second, PoolSize: pipelines, Pipelining: true}
	client, err := newRedisClient(b, loader, s.Data.ValueSize)
	if err != nil {
		return 0, err
	}
	defer client.all.Close()
	c, catalog := newCache(client, b.prefix(), s.Cache.TTL, s.Mitigations), NewCatalog(s.Data)

	var due atomic.Int64
	load := func(ctx context.Context, first, last ID) error {
		pipe := client.all.Pipeline()
		for id := first; id <= last; id++ {
			e := c.entryOf(catalog.Product(id, 1), warmed, uniform(seed, uint64(id)))
			e.cost = s.Database.QueryTime - s.Database.Rest
			for _, it := range slices.Concat(c.items(id, e)) {
				_ = pipe.Process(ctx, it.command()) // Exec reports the errors
				if !c.outlives(e) && e.expires.Before(before) {
					pipe.PExpireAt(ctx, it.key, e.expires) // exact, however long loading takes
				}
			}
			if e.expires.Before(before) {
				due.Add(1)
			}
		}
		_, err := pipe.Exec(ctx)
		return err
	}

	group, loading := errgroup.WithContext(ctx)
	group.SetLimit(pipelines)
	step := ID(min(max(256<<10/s.Data.ValueSize, 1), 500))
	for first := ID(1); first <= ID(top) && loading.Err() == nil; first += step {
		group.Go(func() error { return load(loading, first, min(first+step-1, ID(top))) })
	}
	if err := group.Wait(); err != nil {
		return 0, fmt.Errorf("write to Redis: %w", err)
	}
	return int(due.Load()), ctx.Err()
}
