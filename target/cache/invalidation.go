package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// Invalidation says how a write reaches Redis. The default, path.updateThenDelete, can leave a stale value
// there until its TTL in two ways:
//
//   - The race: a read queries before the write, and fills after the write's delete. double_delete
//     shortens the harm, and lease prevents it.
//   - A lost delete: Redis is unreachable just then. retry repairs that.
//
// lease_retry does both. Its retried delete removes the lease too, so it also voids a fill that is still under way.
type Invalidation struct {
	Strategy   string        `yaml:"strategy" default:"delete" enum:"delete,double_delete,retry,lease,lease_retry,update_first" doc:"delete after the update; double_delete again after a delay; retry failed deletes from a table; lease, which voids fills that a write overtook; lease_retry, which does both; or update_first, the known-bad order: Redis, then the database."`
	Delay      time.Duration `yaml:"delay" default:"300ms" min:"1ms" max:"1m" doc:"How long double_delete waits; longer than a rebuild."`
	RetryEvery time.Duration `yaml:"retry_every" default:"50ms" min:"1ms" max:"1m" doc:"How often retry tries the deletes that are owed."`
}

func (Invalidation) configure(*store) {}

func (v Invalidation) prepare(in *instance) installer {
	switch v.Strategy {
	case "double_delete":
		return v.installDoubleDelete
	case "retry":
		return v.prepareRetry(in)
	case "lease":
		return installLease
	case "lease_retry":
		installRetry := v.prepareRetry(in)
		return func(p *path) {
			installLease(p)
			installRetry(p)
		}
	case "update_first":
		return func(p *path) { p.update = p.updateRedisFirst }
	}
	return nil
}

// evict removes a product from Redis, and then from the local caches that may have copied it.
func (in *instance) evict(id catalog.ID) error {
	err := in.path.Load().store.delete(id)
	in.announce(id)
	return err
}

// installDoubleDelete limits the life of a stale fill to the delay. The second delete
// is in memory only, and is lost if Redis is still down or the instance dies.
func (v Invalidation) installDoubleDelete(p *path) {
	p.update = func(ctx context.Context, id catalog.ID) (catalog.Product, error) {
		product, err := p.updateThenDelete(ctx, id)
		p.in.runInBackground(func(ctx context.Context) {
			if sleep(ctx, v.Delay) == nil {
				_ = p.in.evict(id)
			}
		})
		return product, err
	}
}

// An outbox is a table of the deletes that Redis did not take. It is in the
// database because it must outlive both Redis's outage and the instance.
type outbox struct {
	mayHaveRows atomic.Bool // of this instance's; spares the database a query at every retry
}

// outboxSweep is how often an instance looks for the rows of one that died. It also looks as it starts.
const outboxSweep = 5 * time.Second

func (v Invalidation) prepareRetry(in *instance) installer {
	o, db := new(outbox), in.group.db
	in.onStart = append(in.onStart, func(context.Context) error {
		in.runInBackground(func(ctx context.Context) { o.retryEvery(ctx, in, v.RetryEvery) })
		return nil
	})
	return func(p *path) {
		p.update = func(ctx context.Context, id catalog.ID) (catalog.Product, error) {
			product, err := db.Update(ctx, id)
			if deleteErr := p.store.delete(id); deleteErr == nil {
				return product, err
			}
			recordErr := db.AddToOutbox(ctx, id)
			o.mayHaveRows.Store(true)
			if recordErr != nil {
				// A write whose delete is neither done nor recorded is not acknowledged.
				return catalog.Product{}, errors.Join(err, fmt.Errorf("record the delete owed for product %d: %w", id, recordErr))
			}
			return product, err
		}
	}
}

func (o *outbox) retryEvery(ctx context.Context, in *instance, interval time.Duration) {
	var sweptAt time.Time
	for sleep(ctx, interval) == nil {
		// The flag is cleared first, so that a row added during the retry sets it again.
		hadRows := o.mayHaveRows.Swap(false)
		if !hadRows && time.Since(sweptAt) < outboxSweep {
			continue
		}
		sweptAt = time.Now()
		if err := retryDeletes(ctx, in); err != nil {
			o.mayHaveRows.Store(true)
		}
	}
}

func retryDeletes(ctx context.Context, in *instance) error {
	if err := in.redis.ping(ctx); err != nil {
		return err // which spares the database while Redis is down
	}
	return in.group.db.DrainOutbox(ctx, func(ids map[catalog.ID]bool) error {
		const concurrency = 64
		var deletes errgroup.Group
		deletes.SetLimit(concurrency)
		for id := range ids {
			deletes.Go(func() error { return in.evict(id) })
		}
		return deletes.Wait()
	})
}

// leaseKey lies in the same Cluster slot as key, whether or not that has a
// hash tag of its own, so that one command can touch both.
func leaseKey(key string) string { return key + ":lease{" + key + "}" }

const (
	// Readers share the lease that exists, so none waits and any may fill.
	takeLeaseScript = `
redis.call('set', KEYS[1], ARGV[1], 'nx')
redis.call('pexpire', KEYS[1], ARGV[2])
return redis.call('get', KEYS[1])`

	leasedSetScript = `
if redis.call('get', KEYS[2]) ~= ARGV[1] then return 0 end
redis.call('set', KEYS[1], ARGV[2])
if ARGV[3] ~= '' then redis.call('pexpire', KEYS[1], ARGV[3]) end
return 1`
)

// installLease closes the race between a fill and a write. A reader takes a token before it queries, and
// stores its answer only if the token is still there; a write's delete removes the token with the value.
func installLease(p *path) {
	config, client := p.in.group.config, &p.store.redis
	leaseTTL := milliseconds(config.Timeout + config.QueryTime + time.Second) // longer than any fill
	p.store.deleteCommand = func(key string) redis.Cmder {
		return redis.NewIntCmd(context.Background(), "del", key, leaseKey(key))
	}
	p.beginFill = func(id catalog.ID) func(keyValue) error {
		tokens := map[string]string{}
		for _, key := range p.store.keys(id) {
			// After an error there is no token, and the script below stores nothing.
			tokens[key], _ = client.eval(takeLeaseScript, []string{leaseKey(key)}, rand.Text(), leaseTTL)
		}
		return func(kv keyValue) error {
			var ttl string
			if kv.ttl > 0 {
				ttl = milliseconds(kv.ttl)
			}
			_, err := client.eval(leasedSetScript, []string{kv.key, leaseKey(kv.key)}, tokens[kv.key], string(kv.value), ttl)
			return err
		}
	}
}

// updateRedisFirst is here to show its cost; do not copy it. Two writers both
// make version n+1 of the cached n while the database goes to n+2, and a read
// that misses meanwhile stores the old row. Nothing corrects either.
func (p *path) updateRedisFirst(ctx context.Context, id catalog.ID) (catalog.Product, error) {
	g := p.in.group
	if e, err := p.cached(id); err == nil && e.isProduct() {
		next := p.store.newEntry(g.catalog.Product(id, e.version+1), time.Now(), p.random())
		next.rebuildTime = e.rebuildTime
		_ = p.store.put(id, next, p.store.redis.set)
	}
	product, err := g.db.Update(ctx, id)
	if err != nil {
		_ = p.store.delete(id)
	}
	return product, err
}
