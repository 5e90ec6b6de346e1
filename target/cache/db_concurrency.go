package cache

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// DBConcurrency is a bulkhead: it keeps a slow database from taking the workers that cached reads need.
//
// A rate limit cannot do that. The workers that the database holds are the rate times the time of a query, so a
// rate that holds 8 at 10 ms holds 250 at 310 ms. Nor can a breaker, since slow queries succeed. So this bounds
// two numbers, and refuses at once whatever would exceed either:
//
//   - Queries under way: reads, writes and background refreshes. A query keeps its place until the database has
//     answered, even if its request has timed out, because the database is still working on it.
//   - Workers that wait for the database. One query can hold any number of them, as singleflight's followers or
//     the mutex's losers, so the first bound is not enough.
//
// It comes before the breaker, which therefore takes a refusal for neither a failure nor a success.
type DBConcurrency struct {
	Queries int         `yaml:"queries" default:"50" min:"1" max:"1M" scale:"true" doc:"Reads and writes under way at once, shared equally among the instances, with at least one each. Use database.connections or fewer."`
	Workers units.Ratio `yaml:"workers" default:"50%" min:"0.1%" doc:"The share of an instance's workers that may wait for the database, for their own query or for another request's."`
}

// QueriesEach is the limit on the queries of one instance of so many.
func (c DBConcurrency) QueriesEach(instances int) int { return max(c.Queries/instances, 1) }

var errBulkheadFull = errors.New("the database's concurrency limit is reached")

// A bulkhead is one instance's places.
type bulkhead struct {
	queries, workers *semaphore.Weighted
	missing          sync.Map // of the IDs that are being fetched from the database
}

func (DBConcurrency) configure(*store) {}

func (c DBConcurrency) prepare(in *instance) installer {
	config := in.group.config
	b := &bulkhead{
		queries: semaphore.NewWeighted(int64(c.QueriesEach(config.Instances))),
		workers: semaphore.NewWeighted(max(int64(float64(c.Workers)*float64(config.Workers)), 1)),
	}
	return func(p *path) {
		l := bulkheadLayer{b, p.counter(record.DBShed)}
		p.missLayers.add(l.limitWorkers)
		p.outageLayers.add(l.limitWorkers)
		if p.enabled.Singleflight != nil {
			p.requestLayers.add(l.limitFollowers)
			p.missLayers.add(l.markMissing)
			p.outageLayers.add(l.markMissing)
		}
		p.writeLayers.add(l.limitWorkers)
		p.writeLayers.add(l.limitQueries)
		p.queryLayers.add(l.limitQueries)
	}
}

// A bulkheadLayer is a bulkhead on one path.
type bulkheadLayer struct {
	*bulkhead
	shed *atomic.Int64
}

func (l bulkheadLayer) limitQueries(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	return l.within(ctx, l.queries, id, next)
}

func (l bulkheadLayer) limitWorkers(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	if isBackground(ctx) {
		return next(ctx, id) // it holds no worker
	}
	return l.within(ctx, l.workers, id, next)
}

// limitFollowers counts a request that is about to follow a lookup which has missed. Those that follow a lookup
// in Redis are cached reads, and are never refused. So the few that join a leader before it has missed go uncounted.
func (l bulkheadLayer) limitFollowers(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	if _, missing := l.missing.Load(id); missing {
		return l.limitWorkers(ctx, id, next)
	}
	return next(ctx, id)
}

// markMissing tells limitFollowers that Redis did not have the product.
func (l bulkheadLayer) markMissing(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	// A write makes singleflight start a second lookup beside the first. The mark is then the later one's to remove.
	mark := new(byte)
	l.missing.Store(id, mark)
	defer l.missing.CompareAndDelete(id, mark)
	return next(ctx, id)
}

// within calls next in one of the places, or refuses if none is free.
func (l bulkheadLayer) within(
	ctx context.Context, places *semaphore.Weighted, id catalog.ID, next source,
) (catalog.Product, error) {
	if !places.TryAcquire(1) {
		l.shed.Add(1)
		return catalog.Product{}, errBulkheadFull
	}
	defer places.Release(1)
	return next(ctx, id)
}
