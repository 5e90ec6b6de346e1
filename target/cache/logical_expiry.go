package cache

import (
	"context"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// LogicalExpiry (stale-while-revalidate) gives products no TTL in Redis. A value carries its expiry, and past
// that it is still served while one task across all instances refreshes it. A key that is missing is rebuilt
// like any miss: it says that Redis lost the key, not that the product is gone.
//
// The race: if the request took the lock, it would unlock as the refresh began, and every hit would start
// another. So the background task itself holds the lock, to its end, and looks at the value again under it.
type LogicalExpiry struct {
	Refreshing `yaml:",inline"`
	LockTTL    time.Duration `yaml:"lock_ttl" default:"1s" min:"1ms" max:"10m" doc:"How long the refresh lock outlasts a holder that died; 3-5 times a rebuild."`
}

func (LogicalExpiry) configure(s *store) { s.keepExpired = true }

func (l LogicalExpiry) prepare(in *instance) installer {
	pool := newRefreshPool(in, l.Refreshing)
	var pending sync.Map // of IDs queued or being refreshed
	return func(p *path) {
		expiredHits, refreshes, shed := p.counter(record.ExpiredHits), p.counter(record.Refreshes), p.counter(record.DBShed)

		refresh := func(ctx context.Context, id catalog.ID) {
			defer pending.Delete(id)
			unlock, err := p.lock(id, l.LockTTL)
			if err != nil {
				return
			}
			defer unlock()
			if e, err := p.cached(id); err == nil && e.expired() {
				refreshes.Add(1)
				_, _ = p.fill(ctx, id) // if it fails, the next hit tries again
			}
		}

		p.onHit = append(p.onHit, func(ctx context.Context, id catalog.ID, e entry) {
			if !e.isProduct() || !e.expired() {
				return
			}
			countRequest(ctx, expiredHits)
			if _, already := pending.LoadOrStore(id, struct{}{}); already {
				return
			}
			queued := pool.trySubmit(func(ctx context.Context) { refresh(ctx, id) })
			if !queued {
				pending.Delete(id)
				shed.Add(1)
			}
		})
	}
}
