package system

import (
	"context"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
)

// hasRedis reports whether there is a Redis whose own counters can be read.
func (u *userService) hasRedis() bool {
	return u.target.Metrics.Redis != "" || u.scenario.Proxies.Redis != nil
}

// redisAddress is that of the Redis that the run started, or else target.metrics.redis,
// or else the upstream of the Redis proxy, or else empty.
func (u *userService) redisAddress() (string, error) {
	switch route := u.scenario.Proxies.Redis; {
	case u.ownRedis != nil:
		return u.ownRedis.Direct().URL, nil
	case route != nil && u.target.Metrics.Redis == "":
		return route.Address()
	}
	return secret.Expand(u.target.Metrics.Redis)
}

// probeRedis connects to the user's Redis, for its figures and for expire faults.
func (u *userService) probeRedis(ctx context.Context) error {
	address, err := u.redisAddress()
	expires := slices.ContainsFunc(u.scenario.Faults, isExpire)
	switch {
	case err != nil:
		return AsInputError(err)
	case address == "" && expires:
		return AsInputError(errExpireNeedsRedis)
	case address == "":
		return nil
	}

	figures := slices.DeleteFunc(slices.Clone(userRedisFigures), u.hasSeries)
	if u.redisWire != nil {
		figures = without(figures, keyspaceFigures)
	}
	u.redis, err = external.DialRedis(ctx, address)
	if err != nil && (expires || u.ownRedis != nil || u.target.Metrics.Redis != "") {
		return fmt.Errorf("target.metrics.redis: %w", err)
	}
	if err != nil { // the address was only the proxy's upstream, which may need a password
		reason := fmt.Sprintf("Redis's own figures, such as memory and expired keys, could not be read (%v); "+
			"give its URL as target.metrics.redis", err)
		u.addNote(reason + ".")
		return u.dropSource(figures, reason)
	}
	u.onClose(func() { _ = u.redis.Close() })
	stats, version := u.redis.Stats, u.redis.Version()
	if u.ownRedis != nil { // whose counts go on across a kill
		stats, version = u.ownRedis.Stats, u.ownRedis.Version()
	}
	if u.targets.RedisProxies != nil && u.redis.IsCluster() {
		u.targets.RedisProxies.ExpectCluster(u.redis.Addrs())
	}
	u.probes = append(u.probes, probe.Probe{
		Name: "Redis", Read: u.withoutSeries(stats), CPU: record.RedisCPU, Withheld: u.redisWire.replaces,
	})
	if u.redisWire != nil {
		lacking := absentFromRedis(ctx, stats, keyspaceFigures)
		u.redisWire.fallback = slices.DeleteFunc(without(keyspaceFigures, lacking), u.hasSeries)
		u.redisWire.fallbackSource = redisInfo
	}
	u.info.Environment.Versions["redis"] = version
	return u.dropSource(absentFromRedis(ctx, stats, figures), silentRedis)
}

// databaseCounters describes the counters of the database at target.metrics.database.
func databaseCounters(address string) string {
	if expanded, _ := secret.Expand(address); endpoint.IsPostgres(expanded) {
		return "pg_stat_statements, of all the server's clients"
	}
	return "MySQL status counters, of all the server's clients"
}

func (u *userService) probeDatabase(ctx context.Context) error {
	address, err := secret.Expand(u.target.Metrics.Database)
	if err != nil || address == "" {
		return AsInputError(err)
	}
	db, err := external.DialDB(ctx, address)
	if err != nil {
		return fmt.Errorf("target.metrics.database: %w", err)
	}
	u.onClose(func() { _ = db.Close() })
	u.probes = append(u.probes, probe.Probe{Name: "The database", Read: u.withoutSeries(db.Stats)})
	u.info.Environment.Versions["db"] = db.Version()
	return nil
}

// withoutSeries drops the counts that a Prometheus series gives, so that one
// missed scrape does not switch a metric's source.
func (u *userService) withoutSeries(read statsReader) statsReader {
	return func(ctx context.Context) meter.Stats {
		stats := read(ctx)
		for name := range u.target.Metrics.Series {
			delete(stats.Counts, record.Metric(name))
		}
		return stats
	}
}
