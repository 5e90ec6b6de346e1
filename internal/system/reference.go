package system

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/plan"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/system/checker"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/units"
)

const (
	// queueMargin is the room in the service's queue for the bursts of a low rate.
	queueMargin = 1000
	// queueSlack is more room, as a factor. An overloaded service's queue hovers around one timeout's worth of
	// requests, and would turn some away whenever it was above that.
	queueSlack = 1.25
	// maxQueue keeps a long timeout from taking gigabytes.
	maxQueue = 2_000_000
)

const embeddedLacksFigure = "the embedded Redis does not give it; use a real one (make servers)"

// reference is the part that the reference service has on either link: a fresh Redis
// with a filled cache, the Provider's database, and a proxy in front of each.
type reference struct {
	base
	unproxied target.Backends // for loading the cache, which no fault should touch
	config    serviceConfig
	checker   *checker.Checker
	dbCPU     *servers.DatabaseCPU // nil unless we started a real database

	steady      cache.SteadyState // nil unless the run starts from one
	preloadedAt time.Time
}

func (r *reference) Capabilities() Capabilities {
	p := r.provider
	wireOnly := slices.Concat(record.WireCounts, []record.Metric{record.DBOverdue})
	can := Capabilities{
		Faults:       r.withAdminFaults(servers.Abilities(p.redisMode, r.variant.Redis, p.dbMode)),
		Unmeasured:   describeAll(wireOnly, "it is read on the wire, in front of a service of your own"),
		Configurable: true, ModelledDatabase: true, FreshStart: true,
	}
	if p.redisMode == spec.Embedded {
		maps.Copy(can.Unmeasured, describeAll(embeddedRedisLacks, embeddedLacksFigure))
	}
	return r.withDatabaseCPU(can)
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
		r.info.Notes = append(r.info.Notes, fmt.Sprintf(note, r.scenario.Options.Scale, units.Rate(r.scenario.PeakRate())))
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
	redis, err := r.startRedis(ctx)
	if err != nil {
		return err
	}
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
	if err := r.watchDatabaseCPU(db.CPU); err != nil {
		return err
	}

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
	r.config.Config.History, err = plan.History(r.scenario, r.variant)
	return err
}

// configure points the service at the proxies, and gives it a queue that holds all the
// requests that can be waiting without having timed out.
func (r *reference) configure(redis *servers.Redis, db *servers.Access) {
	proxied := r.unproxied
	proxied.DSN, proxied.DBServerName = db.DSN, db.ServerName
	queue := int(queueSlack*r.run.Plan.PeakRate()*r.scenario.Timeout.Seconds()) + queueMargin
	if queue > maxQueue {
		const note = "The service's queue holds %v requests, less than 1.25 x peak rate x timeout."
		r.addNote(fmt.Sprintf(note, units.Count(maxQueue)))
	}
	r.config = serviceConfig{Redis: redis.Endpoint(), Config: target.Config{
		Settings: r.variant.Settings, Later: r.variant.Standby, Backends: proxied,
		Seed: r.run.Plan.Seed, Timeout: r.scenario.Timeout, Queue: min(queue, maxQueue), Steady: r.steady,
	}}
	if redis.External() != nil {
		r.config.UserRedis = redis.Direct().URL
	}
}
