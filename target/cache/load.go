package cache

import (
	"context"
	"fmt"
	"iter"
	"slices"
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
	loadPipelineCommands = 500
)

// Load stores products at version 1, with the TTLs and in the form that the mitigations
// give them. It needs no Group and no database. It returns how many are due.
func Load(ctx context.Context, c Config, bulk Bulk) (int, error) {
	if err := CheckStored("Redis", bulk.Top, c.Data.ValueSize); err != nil {
		return 0, err
	}
	s, products := newStore(redisClient{}, c, c.Mitigations), catalog.New(c.Data)
	entries := func(yield func(catalog.ID, entry) bool) {
		for n := range bulk.Top {
			id := catalog.ID(bulk.Offset + n + 1)
			e := s.newEntry(products.Product(id, 1), bulk.WarmedAt, splitmix.Uniform(c.Seed, uint64(id)))
			e.rebuildTime = bulk.RebuildTime
			if !yield(id, e) {
				return
			}
		}
	}
	return storeAll(ctx, c, entries, bulk.DueBefore)
}

// storeAll writes entries to Redis in pipelines. It counts those that expire before dueBefore, and
// makes their expiries exact.
func storeAll(
	ctx context.Context, c Config, entries iter.Seq2[catalog.ID, entry], dueBefore time.Time,
) (due int, err error) {
	c.Client = ClientSettings{Timeout: 30 * time.Second, PoolSize: loadPipelines, Pipelining: true}
	client, err := newRedisClient(c)
	if err != nil {
		return 0, err
	}
	defer client.universal.Close()
	s := newStore(client, c, c.Mitigations)

	pipelines, loading := errgroup.WithContext(ctx)
	pipelines.SetLimit(loadPipelines)
	pipe, bytes := client.universal.Pipeline(), 0
	send := func() {
		full := pipe
		pipelines.Go(func() error {
			_, err := full.Exec(loading)
			return err
		})
		pipe, bytes = client.universal.Pipeline(), 0
	}
	for id, e := range entries {
		if loading.Err() != nil {
			break
		}
		isDue := e.expires.Before(dueBefore)
		if isDue {
			due++
		}
		for _, kv := range slices.Concat(s.values(id, e)) {
			_ = pipe.Process(loading, kv.setCommand()) // Exec reports the errors
			if isDue && !s.keepsPastExpiry(e) {
				pipe.PExpireAt(loading, kv.key, e.expires) // exact, however long loading takes
			}
			bytes += len(kv.value)
		}
		if bytes >= loadPipelineBytes || pipe.Len() >= loadPipelineCommands {
			send()
		}
	}
	send()
	if err := pipelines.Wait(); err != nil {
		return 0, fmt.Errorf("write to Redis: %w", err)
	}
	return due, ctx.Err()
}
