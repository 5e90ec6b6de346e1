package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/units"
)

// maxQueue keeps a long timeout from taking gigabytes.
const maxQueue = 2_000_000

// A handoff is all that the reference service needs, in this process or another.
type handoff struct {
	Config target.Config
	Redis  servers.Endpoint
	// OwnRedis is the direct URL of a user's own Redis, whose memory is to be guarded.
	OwnRedis string
}

func (h handoff) start(ctx context.Context) (_ *target.Service, err error) {
	if h.Config.Backends.Redis, err = h.Redis.Options(); err != nil {
		return nil, err
	}
	// A guard does not survive the handoff, so the child makes one, for as long as it lives.
	if h.OwnRedis != "" && h.Config.Backends.Budget == nil {
		own, err := servers.DialRedis(ctx, h.OwnRedis)
		if err != nil {
			return nil, err
		}
		h.Config.Backends.Budget, err = own.GuardMemory(ctx, h.Config.Footprint())
		if err != nil {
			return nil, err
		}
	}
	return target.New(ctx, h.Config)
}

func (s *session) stageReference(ctx context.Context, st *stage, v scenarios.Variant, plan loadgen.Plan) error {
	h, err := s.stageServers(ctx, st, s.scenario, v, plan)
	if err != nil {
		return err
	}
	nameReferenceSources(st.sources)
	c := newChecker(v.Data, writes(s.scenario), st.generator.Now)
	c.follow(st.generator)
	if s.Link == HTTP {
		return s.stageServed(ctx, st, h, c)
	}
	return stageDirect(ctx, st, h, c)
}

// stageServers starts a fresh Redis and fresh proxies, and fills the cache.
func (l *Runner) stageServers(ctx context.Context, st *stage, s *scenarios.Scenario, v scenarios.Variant, plan loadgen.Plan) (handoff, error) {
	if err := l.startDatabase(ctx, s); err != nil {
		return handoff{}, err
	}
	direct := l.backends()
	redis, err := servers.StartRedis(ctx, chosen(l.Redis, l.redisMode), v.Redis, direct.KeyPrefix)
	if err != nil {
		return handoff{}, err
	}
	st.onClose(func() { l.warn(redis.Close()) })
	if err := l.protectOwnServers(ctx, st, s, redis.Own(), &direct); err != nil {
		return handoff{}, refuseChoice(err)
	}
	if err := l.loadDatabase(ctx, s); err != nil {
		return handoff{}, err
	}
	db, err := l.db.Open()
	if err != nil {
		return handoff{}, err
	}
	st.onClose(func() { l.warn(db.Close()) })
	st.rig = servers.NewTargets(redis, db)
	st.rig.Seed, st.rig.Dir = plan.Seed, s.Document.Dir
	st.health = append(st.health, redis.Err, l.db.Err)
	st.follow("Redis", probe{redis.Stats, record.RedisCPU})
	if err := refuseSilentRedis(ctx, s, v, redis.Stats); err != nil {
		return handoff{}, err
	}
	st.versions["redis"], st.versions["db"] = redis.Version(), l.db.Version()

	if direct.Redis, err = redis.Direct().Options(); err != nil {
		return handoff{}, err
	}
	began := time.Now()
	if err := target.Preload(ctx, direct, v.Settings, plan.Seed); err != nil {
		return handoff{}, err
	}
	if err := redis.Sync(ctx); err != nil {
		return handoff{}, err
	}
	if b := v.Cache.Batch; b != nil {
		st.lead = batchLead(v, time.Since(began))
		st.arm = func(ctx context.Context, t0 time.Time) error {
			due, err := target.LoadBatch(ctx, direct, v.Settings, plan.Seed, t0, s.Duration)
			st.notes = append(st.notes, fmt.Sprintf("Products of cache.batch that fell due during the run: %s of %s.", format.Count(int64(due)), format.Count(int64(min(b.Top, v.Data.Products)))))
			return err
		}
	} else if v.Cache.TTL > s.Settle+s.Duration {
		st.notes = append(st.notes, fmt.Sprintf("The run never reaches the TTL of %s, so no key expires by itself; cache.batch makes some fall due.", format.LongTime(v.Cache.TTL.Seconds())))
	}

	proxied := direct
	proxied.DSN, proxied.DBServerName = db.DSN, db.ServerName
	var ownRedis string
	if redis.Own() != nil {
		ownRedis = redis.Direct().URL
	}
	queue := int(plan.PeakRate()*s.Timeout.Seconds()) + 1000 // the margin is for the bursts of a low rate
	if queue > maxQueue {
		st.notes = append(st.notes, fmt.Sprintf("The service's queue holds %v requests, less than peak rate x timeout.", units.Count(maxQueue)))
	}
	return handoff{Redis: redis.Endpoint(), OwnRedis: ownRedis, Config: target.Config{
		Settings: v.Settings, Backends: proxied, Seed: plan.Seed, Timeout: s.Timeout, Queue: min(queue, maxQueue), Later: v.Standby,
	}}, nil
}

// batchLead allows generously for loading the batch, whose expiries need t=0 to be fixed first.
func batchLead(v scenarios.Variant, preloading time.Duration) time.Duration {
	each := 50*time.Microsecond + time.Duration(v.Data.ValueSize)*20*time.Nanosecond
	if n := v.Cache.Preload.Of(v.Data.Products); n >= 1000 {
		each = 4 * preloading / time.Duration(n)
	}
	return 100*time.Millisecond + each*time.Duration(min(v.Cache.Batch.Top, v.Data.Products))
}

func (l *Runner) warn(err error) {
	if err != nil {
		l.say("warning: " + err.Error())
	}
}

// referenceAdmin is what the reference service lets faults do, near or far.
type referenceAdmin interface {
	Expire(ctx context.Context, ids []target.ID) error
	Enable(ctx context.Context, name string) error
	Restart(ctx context.Context, down time.Duration) error
	ImpairDatabase(ctx context.Context, d time.Duration) error
}

// referenceHandle lets chaos, which knows keys only as text, act on it.
type referenceHandle struct{ referenceAdmin }

func (h referenceHandle) Expire(ctx context.Context, listed []string, top int64) error {
	numbers, err := chaos.ProductIDs(listed, top)
	if err != nil {
		return err
	}
	ids := make([]target.ID, len(numbers))
	for i, n := range numbers {
		ids[i] = target.ID(n)
	}
	return h.referenceAdmin.Expire(ctx, ids)
}

func serviceStats(counts map[record.Metric]int64, queue int) servers.Stats {
	return servers.Stats{Counts: counts, Gauges: map[record.Metric]float64{record.QueueLength: float64(queue)}}
}
