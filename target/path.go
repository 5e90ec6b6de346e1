package target

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/record"
)

// A path is how one instance reads and writes under one set of mitigations:
//
//	request layers → Redis ─ miss  → miss layers → fill → query layers → database
//	                       └ error → outage layers      → query layers → database
//
// It does not change once built; Enable builds another.
type path struct {
	in    *instance
	cache *cache

	// Mitigations add to these, outermost first.
	aroundRequest, aroundMiss, aroundOutage, aroundQuery []layer
	// onHit sees each entry that a lookup finds.
	onHit []func(ctx context.Context, id ID, e entry)
	// onInsert runs after a write that may have made a new product.
	onInsert []func(ID)
	// claim runs before a fill's query, and says how its answer is to be stored.
	claim func(ID) func(item) error
	// update writes a product and deals with its copy in Redis.
	update func(ctx context.Context, id ID) (Product, error)
	// local is the local cache, if it is on.
	local *localCache
	// skipped counts lookups that the breaker, if it is on, kept from Redis.
	skipped *atomic.Int64

	read, miss, outage, query Source
	hits, misses, failures    *atomic.Int64
}

func newPath(in *instance, on Mitigations) *path {
	s := in.service
	p := &path{
		in: in, cache: newCache(in.redis, s.config.Backends.prefix(), s.config.Cache.TTL, on),
		hits: s.counts.of(record.RedisHits), misses: s.counts.of(record.RedisMisses), failures: s.counts.of(record.RedisErrors),
	}
	p.claim = func(ID) func(item) error { return p.cache.redis.set }
	p.update = p.updateThenDelete
	for name := range those[mitigation](on) {
		in.prepared[name](p)
	}
	p.query = wrap(s.db, p.aroundQuery)
	p.miss = wrap(sourceFunc(p.fill), p.aroundMiss)
	p.outage = wrap(p.query, p.aroundOutage)
	p.read = wrap(sourceFunc(p.lookup), p.aroundRequest)
	return p
}

func wrap(source Source, layers []layer) Source {
	for _, around := range slices.Backward(layers) {
		source = around(source)
	}
	return source
}

// lookup is a request's first look in Redis, and the only one that is counted.
func (p *path) lookup(ctx context.Context, id ID) (Product, error) {
	return p.follow(ctx, id, p.cache.redis.get(p.key(id)))
}

// follow goes on from Redis's reply to a lookup.
func (p *path) follow(ctx context.Context, id ID, reply *redis.StringCmd) (Product, error) {
	e, err := p.open(id, reply)
	switch {
	case err == nil:
		countRequest(ctx, p.hits)
		for _, see := range p.onHit {
			see(ctx, id, e)
		}
		return e.answer(id)
	case errors.Is(err, errMiss):
		countRequest(ctx, p.misses)
		return p.miss.Product(ctx, id)
	case errors.Is(err, errRedisSkipped):
		countRequest(ctx, p.skipped)
	}
	countRequest(ctx, p.failures)
	return p.outage.Product(ctx, id)
}

func (p *path) key(id ID) string { return p.cache.anyKey(id, &p.in.service.dice) }

// cached is a look in Redis that is not counted.
func (p *path) cached(id ID) (entry, error) { return p.open(id, p.cache.redis.get(p.key(id))) }

// open takes a null marker that an insert may have overtaken for a miss.
func (p *path) open(id ID, reply *redis.StringCmd) (entry, error) {
	e, err := p.cache.open(id, reply)
	if err == nil && e.form == formNull && p.in.service.inserted.has(id) {
		return entry{}, errMiss
	}
	return e, err
}

// fill reads the database and stores the answer in Redis.
func (p *path) fill(ctx context.Context, id ID) (Product, error) {
	set := p.claim(id)
	began := time.Now()
	product, err := p.query.Product(ctx, id)
	if !answered(err) || err != nil && p.cache.nullTTL == 0 || p.in.tooLate(ctx) {
		return product, err
	}
	now, chance := time.Now(), p.in.service.dice.roll()
	e := p.cache.entryOf(product, now, chance)
	if err != nil {
		e = entry{form: formNull, expires: now.Add(p.cache.stretch(p.cache.nullTTL, chance))}
	}
	e.cost = now.Sub(began)
	_ = p.cache.put(id, e, set) // the answer is good even if Redis would not keep it
	return product, err
}

// write upserts a product. Every instance knows of it before it is acknowledged.
func (p *path) write(ctx context.Context, id ID) (Product, error) {
	if !id.valid() {
		return Product{}, ErrInvalidID
	}
	s := p.in.service
	if !s.catalog.Has(id) {
		s.inserted.add(id)
	}
	product, err := p.update(ctx, id)
	// A write that failed may still have been committed.
	s.announce(id)
	if err == nil && product.Version == 1 {
		for _, tell := range p.onInsert {
			tell(id)
		}
	}
	return product, err
}
