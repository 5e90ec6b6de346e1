package system

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/cachedrill/cachedrill/internal/scrape"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/drivers"
	"github.com/cachedrill/cachedrill/record"
)

// userService is the user's own service. Its answers are judged by the scenario's outcome
// rules, and its figures come from the wire and from whichever sources target.metrics names.
type userService struct {
	standalone
	redis   *external.Redis // nil if there is none to read
	scraper *scrape.Scraper // nil if no Prometheus series is read
	series  []record.Metric // the figures that scraper gives

	redisWire, databaseWire *wireSource // nil if that server has no proxy
	expiry                  expiry
}

func (u *userService) Capabilities() Capabilities {
	sources := u.sources()
	can := u.capabilities(sources, adviseSource)
	if sources[record.RedisErrors] == record.WireSource {
		can.Unmeasured[record.RedisRecovery] = "the wire does not show the lookups that a service skips; " +
			"use recovery, or give a Prometheus counter as target.metrics.series.redis_errors"
	}
	if can.Faults.Redis.Embedded {
		lacking := slices.DeleteFunc(slices.Clone(embeddedRedisLacks), u.hasSeries)
		maps.Copy(can.Unmeasured, describeAll(lacking, embeddedLacksFigure))
	}
	mayExpire := u.provider.AllowExpire || can.Faults.Redis.Ours
	can.Faults.Expire = mayExpire && u.namesKeys()
	can.Faults.ExpireHottest = mayExpire && u.scenario.Proxies.Redis != nil && !u.namesKeys()
	can.Faults.Restart = len(u.target.Command) > 0
	return can
}

// sources says where the scenario has each figure come from. Later ones win. The wire tells the
// service's cache lookups from all else that Redis counts. A database's counters are read only
// if the scenario asks, and then also hold any queries that go around the proxy.
func (u *userService) sources() map[record.Metric]string {
	sources, metrics := u.processSources(), u.target.Metrics
	if u.hasRedis() {
		maps.Copy(sources, describeAll(userRedisFigures, redisInfo))
	}
	if u.scenario.Proxies.Redis != nil {
		maps.Copy(sources, describeAll(redisWireFigures, record.WireSource))
	}
	if u.scenario.Proxies.Database != nil {
		maps.Copy(sources, describeAll(databaseWireFigures, record.WireSource))
	}
	if metrics.Database != "" {
		maps.Copy(sources, describeAll(databaseFigures, databaseCounters(metrics.Database)))
	}
	for name, series := range metrics.Series {
		source := "the Prometheus series " + series
		if n := len(metrics.Prometheus); n > 1 {
			source += fmt.Sprintf(", summed over %d endpoints", n)
		}
		sources[record.Metric(name)] = source
	}
	return sources
}

// adviseSource says which setting would give a figure a source.
func adviseSource(figure record.Metric) string {
	series := "a Prometheus counter as target.metrics.series." + string(figure)
	switch {
	case figure == record.QueueLength:
		return "only the reference service gives it"
	case slices.Contains(dbCPUFigures, figure):
		return onlyOurDatabase
	case figure == record.DBOverdue:
		return "it has no source; give proxies.database"
	case figure.Kind() == record.Gauge:
		return "it has no source; give target.metrics.redis"
	case slices.Contains(keyspaceFigures, figure):
		return "it has no source; give proxies.redis, target.metrics.redis, or " + series
	case slices.Contains(redisFigures, figure):
		return "it has no source; give target.metrics.redis, or " + series
	case slices.Contains(redisWireFigures, figure):
		return "it has no source; give proxies.redis, or " + series
	case slices.Contains(databaseFigures, figure):
		return "it has no source; give proxies.database, target.metrics.database, or " + series
	case slices.Contains(databaseWireFigures, figure):
		return "it has no source; give proxies.database, or " + series
	}
	return "it has no source; give " + series
}

func (u *userService) Check() error {
	if err := u.standalone.Check(); err != nil || !u.isFirstShard() {
		return err
	}
	return u.checkExpireHasRedis()
}

func (u *userService) Start(ctx context.Context, run Run) (Info, error) {
	if err := u.start(ctx, run, u.sources()); err != nil || !u.isFirstShard() {
		return u.info, err
	}
	u.targets.Service, u.targets.KeyExpirer = u, u
	u.newWireSources()
	if err := u.probeRedis(ctx); err != nil {
		return Info{}, err
	}
	if err := u.probeDatabase(ctx); err != nil {
		return Info{}, err
	}
	if err := u.probeWire(); err != nil {
		return Info{}, err
	}
	err := u.probePrometheus(ctx)
	return u.info, err
}

func (u *userService) Driver() loadgen.Driver { return drivers.New(u.target.HTTP, nil) }

func (u *userService) Finish(ctx context.Context) Remarks {
	if u.scraper != nil {
		u.retractFalseSeries(ctx)
	}
	u.finishWire()
	u.addProblem(u.checkExpiryFelt())
	return u.standalone.Finish(ctx)
}
