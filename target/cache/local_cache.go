package cache

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// LocalCache keeps hot products in each instance. It does not merge concurrent
// misses, which is singleflight's job. Expired entries stay until they are
// evicted, for fallback to use.
//
// The race: a read that began before a write can bring back the old value after the write has invalidated
// it. So a read notes how many writes its ID has had, and stores its answer only if that has not changed.
type LocalCache struct {
	Size    units.Count   `yaml:"size" default:"10k" min:"1" max:"10M" scale:"true" doc:"Entries in each instance."`
	TTL     time.Duration `yaml:"ttl" default:"5m" min:"1ms" max:"24h" doc:"How long an entry is served."`
	Refresh time.Duration `yaml:"refresh" default:"1m" max:"24h" doc:"The age from which a read also reloads the entry in the background; 0s means never."`
}

// A localCache is one instance's entries.
type localCache struct {
	LocalCache
	entries     *otter.Cache[catalog.ID, *localEntry]
	refreshPool refreshPool
	start       time.Time
	// writes counts the writes to each stripe of IDs, in bounded memory. IDs that
	// share a stripe only cost each other an answer that goes unstored.
	writes [1 << 14]atomic.Uint32
}

// A localEntry's times are durations since the cache's start.
type localEntry struct {
	product   catalog.Product
	err       error // catalog.ErrNotFound in a null marker
	expires   time.Duration
	refreshAt atomic.Int64
	countAt   atomic.Int64 // from when a read is next reported to the eviction policy
}

func (LocalCache) configure(*store) {}

func (l LocalCache) prepare(in *instance) installer {
	c := &localCache{
		LocalCache: l, start: time.Now(), refreshPool: newRefreshPool(in, Refreshing{Workers: 32, Queue: 4096}),
		entries: otter.Must(&otter.Options[catalog.ID, *localEntry]{
			MaximumSize: int(l.Size),
			Executor:    func(upkeep func()) { upkeep() }, // on the caller, or reads would start goroutines
		}),
	}
	in.onWrite = append(in.onWrite, c.invalidate)
	in.onLostChanges = append(in.onLostChanges, c.invalidateAll)
	return func(p *path) {
		p.local = c
		layer := &localLayer{
			localCache: c, path: p,
			hits: p.counter(record.LocalHits), misses: p.counter(record.LocalMisses), refreshes: p.counter(record.Refreshes),
		}
		if p.notFoundTTL > 0 {
			layer.nullHits = p.counter(record.NullHits)
		}
		p.requestLayers.add(layer.read)
	}
}

// A localLayer is a localCache on one path.
type localLayer struct {
	*localCache
	path                              *path
	hits, misses, nullHits, refreshes *atomic.Int64
}

func (l *localLayer) read(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	now := time.Since(l.start)
	e := l.get(id, now)
	if e == nil || now >= e.expires || e.err != nil && !l.path.in.mayDeny(id) {
		countRequest(ctx, l.misses)
		return l.load(ctx, id, next)
	}
	countRequest(ctx, l.hits)
	if e.err != nil && l.nullHits != nil {
		countRequest(ctx, l.nullHits)
	}
	if l.claimRefresh(e, now) {
		l.refreshPool.trySubmit(func(ctx context.Context) {
			l.refreshes.Add(1)
			_, _ = l.load(ctx, id, next) // the entry stays if this fails
		})
	}
	return e.product, e.err
}

// get returns an entry, expired or not, or nil. Telling the eviction policy of a read costs several times what
// the lookup does, and most reads are of a few keys whose counts there are at their ceiling. So it is told of an
// entry at most once in a time too short for more than a few hundredths of the cache to be replaced.
func (c *localCache) get(id catalog.ID, now time.Duration) *localEntry {
	const quietTimePerEntry = 200 * time.Nanosecond
	e := c.peek(id)
	if e != nil && int64(now) >= e.countAt.Load() {
		e.countAt.Store(int64(now + time.Duration(c.Size)*quietTimePerEntry))
		c.entries.GetIfPresent(id)
	}
	return e
}

// claimRefresh is true for one of the readers that find an entry due. It moves
// the due time on, which also spaces out the attempts if they fail.
func (c *localCache) claimRefresh(e *localEntry, now time.Duration) bool {
	due := e.refreshAt.Load()
	if c.Refresh == 0 || int64(now) < due {
		return false
	}
	return e.refreshAt.CompareAndSwap(due, int64(now+min(c.Refresh, time.Second)))
}

// load reads from next, and keeps the answer if it may.
func (l *localLayer) load(ctx context.Context, id catalog.ID, next source) (catalog.Product, error) {
	writesBefore := l.writeCount(id).Load()
	product, err := next(ctx, id)
	ttl := l.TTL
	if err != nil {
		ttl = min(ttl, l.path.notFoundTTL)
	}
	cacheable := catalog.Answered(err) && ttl > 0 && product.Origin == catalog.Current
	if !cacheable || l.path.tooLateToFill(ctx) {
		return product, err
	}
	now := time.Since(l.start)
	e := &localEntry{product: product, err: err, expires: now + ttl}
	e.refreshAt.Store(int64(now + l.Refresh))
	l.storeUnlessWritten(id, e, writesBefore)
	return product, err
}

// storeUnlessWritten stores an entry that was current when its ID had had so many writes.
func (c *localCache) storeUnlessWritten(id catalog.ID, e *localEntry, writesBefore uint32) {
	c.entries.Compute(id, func(*localEntry, bool) (*localEntry, otter.ComputeOp) {
		if c.writeCount(id).Load() != writesBefore {
			return nil, otter.CancelOp
		}
		return e, otter.WriteOp
	})
}

func (c *localCache) writeCount(id catalog.ID) *atomic.Uint32 {
	return &c.writes[uint64(id)%uint64(len(c.writes))]
}

// invalidate expires an entry. Compute, unlike a lookup, waits for a load that is storing one.
func (c *localCache) invalidate(id catalog.ID) {
	c.writeCount(id).Add(1)
	c.entries.Compute(id, func(e *localEntry, found bool) (*localEntry, otter.ComputeOp) {
		if !found {
			return nil, otter.CancelOp
		}
		return &localEntry{product: e.product, err: e.err}, otter.WriteOp
	})
}

func (c *localCache) invalidateAll() {
	for i := range c.writes {
		c.writes[i].Add(1)
	}
	for id := range c.entries.Keys() {
		c.invalidate(id)
	}
}

// has reports whether a read would hit. A nil cache holds nothing.
func (c *localCache) has(id catalog.ID) bool {
	e := c.peek(id)
	return e != nil && time.Since(c.start) < e.expires
}

// stale returns a product however old it is, but never a null marker.
func (c *localCache) stale(id catalog.ID) (catalog.Product, bool) {
	e := c.peek(id)
	if e == nil || e.err != nil {
		return catalog.Product{}, false
	}
	product := e.product
	product.Origin = catalog.StaleCopy
	return product, true
}

func (c *localCache) peek(id catalog.ID) *localEntry {
	if c == nil {
		return nil
	}
	e, _ := c.entries.GetEntryQuietly(id)
	return e.Value
}
