package target

import (
	"context"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// LogicalExpiry gives products no TTL in Redis. A value carries its expiry, and
// past that it is still served while one task across all instances refreshes
// it. A key that is missing is rebuilt like any miss: Redis may have lost it.
type LogicalExpiry struct {
	Refreshing `yaml:",inline"`
	LockTTL    time.Duration `yaml:"lock_ttl" default:"1s" min:"1ms" max:"10m" doc:"How long the refresh lock outlasts a holder that died; 3-5 times a rebuild."`
}

func (*LogicalExpiry) shape(c *cache) { c.keepExpired = true }

func (l *LogicalExpiry) prepare(in *instance) func(*path) {
	pool := newRefresher(in, l.Workers, l.Queue)
	var pending sync.Map // of IDs queued or being refreshed
	return func(p *path) {
		counts := &in.service.counts
		expiredHits, refreshes, shed := counts.of(record.ExpiredHits), counts.of(record.Refreshes), counts.of(record.DBShed)

		refresh := func(ctx context.Context, id ID) {
			held, err := p.cache.lock(id, l.LockTTL)
			if err != nil {
				return
			}
			// The task itself holds the lock, to its end. Were it the request's,
			// it would be released as the refresh began.
			defer held.release()
			if e, err := p.cached(id); err == nil && e.expired() {
				refreshes.Add(1)
				_, _ = p.fill(ctx, id) // if it fails, the next hit tries again
			}
		}

		p.onHit = append(p.onHit, func(ctx context.Context, id ID, e entry) {
			if e.form == formNull || !e.expired() {
				return
			}
			countRequest(ctx, expiredHits)
			if _, already := pending.LoadOrStore(id, struct{}{}); already {
				return
			}
			if !pool.offer(func(ctx context.Context) { defer pending.Delete(id); refresh(ctx, id) }) {
				pending.Delete(id)
				shed.Add(1)
			}
		})
	}
}
