package system

import (
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/system/checker"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/units"
)

const (
	// queueMargin is the room in the service's queue for the bursts of a low rate.
	queueMargin = 1000
	// maxQueue keeps a long timeout from taking gigabytes.
	maxQueue = 2_000_000
)

// reference is the part that the reference service has on either link: a fresh Redis
// with a filled cache, the Provider's database, and a proxy in front of each.
type reference struct {
	base
	unproxied target.Backends // for loading the cache, which no fault should touch
	config    serviceConfig
	checker   *checker.Checker
}

func (r *reference) Capabilities() Capabilities {
	p := r.provider
	can := Capabilities{
		Faults:       withAdminFaults(servers.Abilities(p.redisMode, r.variant.Redis, p.dbMode)),
		Unmeasured:   reasons{},
		Configurable: true, ModelledDatabase: true, FreshStart: true,
	}
	if p.redisMode == spec.Embedded {
		const reason = "the embedded Redis does not give it; use a real one (make servers)"
		can.Unmeasured = describeAll(embeddedRedisLacks, reason)
	}
	return can
}

// prepareBackends does all but start the service itself.
func (r *reference) prepareBackends(ctx context.Context, run Run) error {
	r.run = run
	if err := r.startServers(ctx); err != nil {
		return err
	}
	r.checker = checker.New(r.variant.Data, hasWrites(r.scenario), run.Generator.Now)
	r.checker.CountWrites(run.Generator)

	p, env := r.provider, &r.info.Environment
	env.Service, env.Link, env.Redis, env.DB = record.ReferenceService, p.Link, p.redisMode, p.dbMode
	for _, figure := range []record.Metric{record.LocalHits, record.RedisHits, record.DBDemand, record.DBQueries} {
		env.Sources[string(figure)] = serviceCounters
	}
	if p.redisMode == spec.Embedded {
		const note = "Redis is an embedded imitation, and the scenario runs at scale %v (%v at its peak). " +
			"For the real servers at full scale: make servers"
		r.info.Notes = []string{fmt.Sprintf(note, r.scenario.Options.Scale, units.Rate(r.scenario.PeakRate()))}
	}
	return nil
}

// startServers starts a fresh Redis and fresh proxies, fills the cache, and sets r.config.
func (r *reference) startServers(ctx context.Context) error {
	p := r.provider
	if err := p.startDatabase(ctx, r.scenario); err != nil {
		return err
	}
	r.unproxied = p.backends()
	redis, err := servers.StartRedis(ctx, resolvedChoice(p.Redis, p.redisMode), r.variant.Redis, r.unproxied.KeyPrefix)
	if err != nil {
		return err
	}
	r.onClose(func() { p.Warn(redis.Close()) })
	if err := r.protectUserServers(ctx, redis.External()); err != nil {
		return choiceAsInputError(err)
	}
	if err := p.loadDatabase(ctx, r.scenario); err != nil {
		return err
	}
	db, err := p.db.Open()
	if err != nil {
		return err
	}
	r.onClose(func() { p.Warn(db.Close()) })

	r.targets = servers.NewTargets(redis, db)
	r.targets.Seed, r.targets.Dir = r.run.Plan.Seed, r.scenario.Document.Dir
	r.health = append(r.health, redis.Err, p.db.Err)
	r.probes = append(r.probes, probe.Probe{Name: "Redis", Read: redis.Stats, CPU: record.RedisCPU})
	r.info.Environment.Versions = map[string]string{"redis": redis.Version(), "db": p.db.Version()}
	if err := r.checkRedisFigures(ctx, redis.Stats); err != nil {
		return err
	}
	if err := r.preload(ctx, redis); err != nil {
		return err
	}
	r.configure(redis, db)
	return nil
}

// preload fills the cache, all but cache.batch, which Arm loads.
func (r *reference) preload(ctx context.Context, redis *servers.Redis) (err error) {
	r.unproxied.Redis, err = redis.Direct().Options()
	if err != nil {
		return err
	}
	began := time.Now()
	if err := target.Preload(ctx, r.unproxied, r.variant.Settings, r.run.Plan.Seed); err != nil {
		return err
	}
	if err := redis.Sync(ctx); err != nil {
		return err
	}
	if cache := r.variant.Cache; cache.Batch != nil {
		r.info.ArmTime = r.batchLoadTime(time.Since(began))
	} else if cache.TTL > r.scenario.Settle+r.scenario.Duration {
		const note = "The run never reaches the TTL of %s, so no key expires by itself; cache.batch makes some fall due."
		r.addNote(fmt.Sprintf(note, format.LongTime(cache.TTL.Seconds())))
	}
	return nil
}

// batchLoadTime is a generous estimate of how long Arm takes. It goes by the time that
// the preload took, if that was of enough products to tell.
func (r *reference) batchLoadTime(preloadTime time.Duration) time.Duration {
	const enoughToTell, safetyFactor = 1000, 4
	data := r.variant.Data
	perProduct := 50*time.Microsecond + time.Duration(data.ValueSize)*20*time.Nanosecond
	if preloaded := r.variant.Cache.Preload.Of(data.Products); preloaded >= enoughToTell {
		perProduct = safetyFactor * preloadTime / time.Duration(preloaded)
	}
	return 100*time.Millisecond + perProduct*time.Duration(r.batchSize())
}

func (r *reference) batchSize() int64 {
	return int64(min(r.variant.Cache.Batch.Top, r.variant.Data.Products))
}

// configure points the service at the proxies, and gives it a queue that holds all the
// requests that can be waiting without having timed out.
func (r *reference) configure(redis *servers.Redis, db *servers.Access) {
	proxied := r.unproxied
	proxied.DSN, proxied.DBServerName = db.DSN, db.ServerName
	queue := int(r.run.Plan.PeakRate()*r.scenario.Timeout.Seconds()) + queueMargin
	if queue > maxQueue {
		const note = "The service's queue holds %v requests, less than peak rate x timeout."
		r.addNote(fmt.Sprintf(note, units.Count(maxQueue)))
	}
	r.config = serviceConfig{Redis: redis.Endpoint(), Config: target.Config{
		Settings: r.variant.Settings, Later: r.variant.Standby, Backends: proxied,
		Seed: r.run.Plan.Seed, Timeout: r.scenario.Timeout, Queue: min(queue, maxQueue),
	}}
	if redis.External() != nil {
		r.config.UserRedis = redis.Direct().URL
	}
}

// Arm loads cache.batch, whose keys expire at an instant that is counted from t=0.
func (r *reference) Arm(ctx context.Context, t0 time.Time) error {
	if r.variant.Cache.Batch == nil {
		return nil
	}
	due, err := target.LoadBatch(ctx, r.unproxied, r.variant.Settings, r.run.Plan.Seed, t0, r.scenario.Duration)
	const note = "Products of cache.batch that fell due during the run: %s of %s."
	r.addNote(fmt.Sprintf(note, format.Count(int64(due)), format.Count(r.batchSize())))
	return err
}
