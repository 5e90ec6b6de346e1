package cache

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cachedrill/cachedrill/internal/splitmix"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// A Bulk is products to put in Redis before a run.
type Bulk struct {
	Offset, Top units.Count   // the IDs after Offset, and how many
	WarmedAt    time.Time     // when their TTLs began
	RebuildTime time.Duration // what each is said to have cost
	// DueBefore, if set, has the products that expire before it counted, and their expiries made exact.
	DueBefore time.Time
}

const (
	loadPipelines        = 3 // one being made, one on its way, one in Redis
	loadPipelineBytes    = 256 << 10
	loadPipelineProducts = 500
)

// Load stores products at version 1, with the TTLs and in the form that the mitigations
// give them. It needs no Group and no database. It returns how many are due.
func Load(ctx context.Context, c Config, bulk Bulk) (int, error) {
	if err := CheckStored("Redis", bulk.Top, c.Data.ValueSize); err != nil {
		return 0, err
	}
	c.Client = ClientSettings{Timeout: 30 * time.Second, PoolSize: loadPipelines, Pipelining: true}
	client, err := newRedisClient(c)
	if err != nil {
		return 0, err
	}
	defer client.universal.Close()
	s, products := newStore(client, c, c.Mitigations), catalog.New(c.Data)

	var due atomic.Int64
	loadRange := func(ctx context.Context, first, last catalog.ID) error {
		pipe := client.universal.Pipeline()
		for id := first; id <= last; id++ {
			e := s.newEntry(products.Product(id, 1), bulk.WarmedAt, splitmix.Uniform(c.Seed, uint64(id)))
			e.rebuildTime = bulk.RebuildTime
			isDue := e.expires.Before(bulk.DueBefore)
			for _, kv := range slices.Concat(s.values(id, e)) {
				_ = pipe.Process(ctx, kv.setCommand()) // Exec reports the errors
				if isDue && !s.keepsPastExpiry(e) {
					pipe.PExpireAt(ctx, kv.key, e.expires) // exact, however long loading takes
				}
			}
			if isDue {
				due.Add(1)
			}
		}
		_, err := pipe.Exec(ctx)
		return err
	}

	pipelines, loading := errgroup.WithContext(ctx)
	pipelines.SetLimit(loadPipelines)
	step := catalog.ID(min(max(loadPipelineBytes/c.Data.ValueSize, 1), loadPipelineProducts))
	top := catalog.ID(bulk.Offset + bulk.Top)
	for first := catalog.ID(bulk.Offset) + 1; first <= top && loading.Err() == nil; first += step {
		pipelines.Go(func() error { return loadRange(loading, first, min(first+step-1, top)) })
	}
	if err := pipelines.Wait(); err != nil {
		return 0, fmt.Errorf("write to Redis: %w", err)
	}
	return int(due.Load()), ctx.Err()
}
