package target

import (
	"context"
	"time"
)

// Invalidation says how a write reaches Redis. Two things leave a stale value
// there until its TTL: a read that queried before the write and fills after
// its delete, and a delete that is lost while Redis is unreachable.
type Invalidation struct {
	Strategy   string        `yaml:"strategy" default:"delete" enum:"delete,double_delete,retry,lease,update_first" doc:"delete after the update; double_delete again after a delay; retry failed deletes from a table; lease, which voids fills that a write overtook; or update_first, the known-bad order: Redis, then the database."`
	Delay      time.Duration `yaml:"delay" default:"300ms" min:"1ms" max:"1m" doc:"How long double_delete waits; longer than a rebuild."`
	RetryEvery time.Duration `yaml:"retry_every" default:"50ms" min:"1ms" max:"1m" doc:"How often retry tries the deletes that are owed."`
}

func (v *Invalidation) prepare(in *instance) func(*path) {
	switch v.Strategy {
	case "double_delete":
		return func(p *path) { p.update = p.deletingTwice(v.Delay) }
	case "retry":
		return newOutbox(in, v.RetryEvery).install
	case "lease":
		return func(p *path) { p.claim = p.lease }
	case "update_first":
		return func(p *path) { p.update = p.updateRedisFirst }
	}
	return func(*path) {}
}

// updateThenDelete is the usual order. The write stands even if its delete is lost.
func (p *path) updateThenDelete(ctx context.Context, id ID) (Product, error) {
	product, err := p.in.service.db.update(ctx, id)
	_ = p.cache.remove(id) // also after an error, which may have come after the commit
	return product, err
}

// evict removes a product from Redis, and then from the local caches that may have copied it.
func (in *instance) evict(id ID) error {
	err := in.path.Load().cache.remove(id)
	in.service.announce(id)
	return err
}

// deletingTwice limits the life of a stale fill to the delay. The second delete
// is in memory only, and is lost if Redis is still down or the instance dies.
func (p *path) deletingTwice(delay time.Duration) func(context.Context, ID) (Product, error) {
	return func(ctx context.Context, id ID) (Product, error) {
		defer p.in.spawn(func(ctx context.Context) {
			if pause(ctx, delay) == nil {
				_ = p.in.evict(id)
			}
		})
		return p.updateThenDelete(ctx, id)
	}
}

// updateRedisFirst is here to show its cost; do not copy it. Two writers both
// make version n+1 of the cached n while the database goes to n+2, and a read
// that misses meanwhile stores the old row. Nothing corrects either.
func (p *path) updateRedisFirst(ctx context.Context, id ID) (Product, error) {
	s := p.in.service
	if e, err := p.cached(id); err == nil && e.form != formNull {
		next := p.cache.entryOf(s.catalog.Product(id, e.version+1), time.Now(), s.dice.roll())
		next.cost = e.cost
		_ = p.cache.put(id, next, p.cache.redis.set)
	}
	product, err := s.db.update(ctx, id)
	if err != nil {
		_ = p.cache.remove(id)
	}
	return product, err
}
