package cache

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// A source reads a product. It returns catalog.ErrNotFound only if the product does not exist.
type source func(ctx context.Context, id catalog.ID) (catalog.Product, error)

// A layer is middleware around a source: it answers a read itself, or calls next.
type layer func(ctx context.Context, id catalog.ID, next source) (catalog.Product, error)

// A chain is layers, outermost first.
type chain []layer

func (c *chain) add(l layer) { *c = append(*c, l) }

func (c chain) around(inner source) source {
	for _, l := range slices.Backward(c) {
		next := inner
		inner = func(ctx context.Context, id catalog.ID) (catalog.Product, error) { return l(ctx, id, next) }
	}
	return inner
}

// A path is how one instance reads and writes under one set of mitigations. A read goes through four chains
// of layers, all empty until a mitigation adds to them:
//
//	requestLayers → Redis ─ hit   → answer
//	                      ├ miss  → missLayers   → queryLayers → database → fill Redis
//	                      └ error → outageLayers → queryLayers → database
//
// A write goes through writeLayers. It then updates the database, deletes the key, and tells the other
// instances (changes.go).
//
// Invariants:
//   - Every variant runs this same code. There is no shortcut for a path without layers, so the difference
//     between two variants is the cost of their mitigations and nothing else.
//   - Only the database, or a record of its answer, may say that a product does not exist. A miss, an error
//     or a timeout never becomes catalog.ErrNotFound.
//   - A request counts as at most one Redis hit, miss or error: that of its first lookup.
//   - A request's context is reused for the worker's next request, so a layer must not keep it. Background
//     work gets its own from the instance.
//   - A path does not change once built, so reads take no lock. Enable builds another.
type path struct {
	in    *instance
	store *store
	// enabled is every mitigation on this path, for those that depend on another.
	enabled Mitigations

	// Installers may add to or replace the fields from here to onServing.

	requestLayers, missLayers, outageLayers, queryLayers, writeLayers chain
	// onHit sees each entry that a request's lookup finds, and onRedisError each error.
	onHit        []func(ctx context.Context, id catalog.ID, e entry)
	onRedisError []func(ctx context.Context, err error)
	// beginFill runs before a fill's query, and returns the function that will store the answer.
	beginFill func(catalog.ID) func(keyValue) error
	// entryFor turns the database's answer into an entry, and reports whether it may be cached.
	entryFor func(product catalog.Product, err error) (entry, bool)
	// lock takes a product's rebuild lock, as store.lock does.
	lock func(id catalog.ID, ttl time.Duration) (unlock func(), err error)
	// update writes a product to the database and deals with its copy in Redis.
	update source
	// onInsert runs after a write that made a new product.
	onInsert []func(catalog.ID)
	// notFoundTTL is how long "no such product" may be cached in any layer; 0 means not at all.
	notFoundTTL time.Duration
	// local is the local cache, for the mitigations that work with it. It is nil if that is off.
	local *localCache
	// onServing runs once the path takes requests.
	onServing []func()

	// These are the chains above, each put around what follows it.
	read, miss, outage, query, write source

	hits, misses, failures *atomic.Int64
}

func newPath(in *instance, on Mitigations) *path {
	p := &path{in: in, enabled: on, store: newStore(in.redis, in.group.config, on)}
	p.hits, p.misses = p.counter(record.RedisHits), p.counter(record.RedisMisses)
	p.failures = p.counter(record.RedisErrors)
	p.beginFill = func(catalog.ID) func(keyValue) error { return p.store.redis.set }
	p.entryFor, p.lock, p.update = p.entryIfFound, p.store.lock, p.updateThenDelete
	for _, m := range on.enabled() {
		if install := in.installers[m.name]; install != nil {
			install(p)
		}
	}
	p.query = p.queryLayers.around(in.group.db.Product)
	p.miss = p.missLayers.around(p.fill)
	p.outage = p.outageLayers.around(p.query)
	p.read = p.requestLayers.around(p.lookup)
	p.write = p.writeLayers.around(p.upsert)
	return p
}

// counter returns a metric's counter, which is reported from then on.
func (p *path) counter(m record.Metric) *atomic.Int64 { return p.in.group.counts.Of(m) }

// random returns a number in [0, 1) from the run's seed.
func (p *path) random() float64 { return p.in.group.rng.Float64() }

// lookup is a request's first look in Redis, and the only one that is counted.
func (p *path) lookup(ctx context.Context, id catalog.ID) (catalog.Product, error) {
	BeforeWait(ctx)
	e, err := p.cached(id)
	switch {
	case err == nil:
		countRequest(ctx, p.hits)
		for _, hook := range p.onHit {
			hook(ctx, id, e)
		}
		return e.answer(id)
	case errors.Is(err, errMiss):
		countRequest(ctx, p.misses)
		return p.miss(ctx, id)
	}
	countRequest(ctx, p.failures)
	for _, hook := range p.onRedisError {
		hook(ctx, err)
	}
	return p.outage(ctx, id)
}

// cached looks in Redis without counting it. Its error is errMiss, or why Redis did not answer.
func (p *path) cached(id catalog.ID) (entry, error) { return p.store.get(id, &p.in.group.rng) }

// fill reads the database and stores the answer in Redis.
func (p *path) fill(ctx context.Context, id catalog.ID) (catalog.Product, error) {
	set := p.beginFill(id)
	began := time.Now()
	product, err := p.query(ctx, id)
	if e, cacheable := p.entryFor(product, err); cacheable && !p.tooLateToFill(ctx) {
		e.rebuildTime = time.Since(began)
		_ = p.store.put(id, e, set) // the answer is good even if Redis would not keep it
	}
	return product, err
}

// entryIfFound caches products, and nothing else.
func (p *path) entryIfFound(product catalog.Product, err error) (entry, bool) {
	if err != nil {
		return entry{}, false
	}
	return p.store.newEntry(product, time.Now(), p.random()), true
}

// tooLateToFill reports whether an answer that arrives now must be left uncached; see Config.LateFill.
func (p *path) tooLateToFill(ctx context.Context) bool {
	return !p.in.group.config.LateFill && ctx.Err() != nil
}

// upsert writes a product. Once it is acknowledged, no instance denies the product.
func (p *path) upsert(ctx context.Context, id catalog.ID) (catalog.Product, error) {
	if !id.Valid() {
		return catalog.Product{}, catalog.ErrInvalidID
	}
	BeforeWait(ctx)
	product, err := p.update(ctx, id)
	number := p.in.announce(id) // also after an error, which may have come after the commit
	if err != nil {
		return catalog.Product{}, err
	}
	if product.Version == 1 {
		for _, hook := range p.onInsert {
			hook(id)
		}
	}
	if err := p.in.awaitAcknowledgeable(ctx, id, number); err != nil {
		return catalog.Product{}, err
	}
	return product, nil
}

// updateThenDelete is the usual order of a write. The write stands even if its delete is lost.
func (p *path) updateThenDelete(ctx context.Context, id catalog.ID) (catalog.Product, error) {
	product, err := p.in.group.db.Update(ctx, id)
	_ = p.store.delete(id) // also after an error, which may have come after the commit
	return product, err
}
