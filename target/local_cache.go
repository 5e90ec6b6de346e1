package target

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// LocalCache keeps hot products in each instance. It does not merge concurrent
// misses, which is singleflight's job. Expired entries stay until they are
// evicted, for fallback to use.
type LocalCache struct {
	Size    units.Count   `yaml:"size" default:"10k" min:"1" max:"10M" scale:"true" doc:"Entries in each instance."`
	TTL     time.Duration `yaml:"ttl" default:"5m" min:"1ms" max:"24h" doc:"How long an entry is served."`
	Refresh time.Duration `yaml:"refresh" default:"1m" max:"24h" doc:"The age from which a read also reloads the entry in the background; 0s means never."`
}

type localCache struct {
	*LocalCache
	in        *instance
	entries   *otter.Cache[ID, *localEntry]
	refresher refresher
	start     time.Time
	// writes counts the writes to each stripe of IDs. A read that began before
	// a write may bring back the old value after it; the count gives that away.
	writes [1 << 14]atomic.Uint32
}

// A localEntry's times are durations since the cache's start.
type localEntry struct {
	product Product
	err     error // ErrNotFound in a null marker
	expires time.Duration
	refresh atomic.Int64
}

func (l *LocalCache) prepare(in *instance) func(*path) {
	const refreshWorkers, refreshQueue = 32, 4096
	c := &localCache{
		LocalCache: l, in: in, start: time.Now(),
		// Upkeep runs on the caller, or reads would start goroutines.
		entries:   otter.Must(&otter.Options[ID, *localEntry]{MaximumSize: int(l.Size), Executor: func(upkeep func()) { upkeep() }}),
		refresher: newRefresher(in, refreshWorkers, refreshQueue),
	}
	in.listeners = append(in.listeners, c.invalidate)
	return func(p *path) {
		counts := &in.service.counts
		p.local = c
		p.aroundRequest = append(p.aroundRequest, func(next Source) Source {
			layer := &localLayer{
				localCache: c, next: next, nullTTL: p.cache.nullTTL,
				hits: counts.of(record.LocalHits), misses: counts.of(record.LocalMisses), refreshes: counts.of(record.Refreshes),
			}
			if layer.nullTTL > 0 {
				layer.nullHits = counts.of(record.NullHits)
			}
			return layer
		})
	}
}

type localLayer struct {
	*localCache
	next                              Source
	nullTTL                           time.Duration
	hits, misses, nullHits, refreshes *atomic.Int64
}

func (l *localLayer) Product(ctx context.Context, id ID) (Product, error) {
	e, found := l.entries.GetIfPresent(id)
	now := time.Since(l.start)
	if !found || now >= e.expires {
		countRequest(ctx, l.misses)
		return l.load(ctx, id)
	}
	countRequest(ctx, l.hits)
	if e.err != nil && l.nullHits != nil {
		countRequest(ctx, l.nullHits)
	}
	// Moving the time on elects one reader, and spaces out attempts that fail.
	if due := e.refresh.Load(); l.Refresh > 0 && int64(now) >= due && e.refresh.CompareAndSwap(due, int64(now+min(l.Refresh, time.Second))) {
		l.refresher.offer(func(ctx context.Context) {
			l.refreshes.Add(1)
			_, _ = l.load(ctx, id) // the entry stays if this fails
		})
	}
	return e.product, e.err
}

func (l *localLayer) load(ctx context.Context, id ID) (Product, error) {
	writes := l.stripe(id).Load()
	product, err := l.next.Product(ctx, id)
	ttl := l.TTL
	if err != nil {
		ttl = min(ttl, l.nullTTL)
	}
	if !answered(err) || ttl == 0 || product.origin != current || l.in.tooLate(ctx) {
		return product, err
	}
	now := time.Since(l.start)
	e := &localEntry{product: product, err: err, expires: now + ttl}
	e.refresh.Store(int64(now + l.Refresh))
	l.entries.Compute(id, func(*localEntry, bool) (*localEntry, otter.ComputeOp) {
		if l.stripe(id).Load() != writes {
			return nil, otter.CancelOp
		}
		return e, otter.WriteOp
	})
	return product, err
}

func (c *localCache) stripe(id ID) *atomic.Uint32 { return &c.writes[uint64(id)%uint64(len(c.writes))] }

// invalidate expires an entry. Compute, unlike a lookup, waits for a load that is storing one.
func (c *localCache) invalidate(id ID) {
	c.stripe(id).Add(1)
	c.entries.Compute(id, func(e *localEntry, found bool) (*localEntry, otter.ComputeOp) {
		if !found {
			return nil, otter.CancelOp
		}
		return &localEntry{product: e.product, err: e.err}, otter.WriteOp
	})
}

// holds reports whether a read would hit. A nil cache holds nothing.
func (c *localCache) holds(id ID) bool {
	e := c.peek(id)
	return e != nil && time.Since(c.start) < e.expires
}

// stale returns a product however old it is, but never a null marker.
func (c *localCache) stale(id ID) (Product, bool) {
	e := c.peek(id)
	if e == nil || e.err != nil {
		return Product{}, false
	}
	product := e.product
	product.origin = staleCopy
	return product, true
}

func (c *localCache) peek(id ID) *localEntry {
	if c == nil {
		return nil
	}
	e, _ := c.entries.GetEntryQuietly(id)
	return e.Value
}
