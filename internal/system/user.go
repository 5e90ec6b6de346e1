package system

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/scrape"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/drivers"
	"github.com/cachedrill/cachedrill/record"
)

// userService is the user's own service. Its answers are judged by the scenario's outcome
// rules, and its figures come from whichever sources target.metrics names.
type userService struct {
	standalone
	redis   *external.Redis // nil if there is none to read
	scraper *scrape.Scraper // nil if no Prometheus series is read
	series  []record.Metric // the figures that scraper gives
}

func (u *userService) Capabilities() Capabilities {
	can := u.capabilities(u.sources(), adviseSource)
	can.Faults.Expire = u.provider.AllowExpire && strings.Contains(u.target.RedisKey, "{key}")
	can.Faults.Restart = len(u.target.Command) > 0
	return can
}

// sources says where the scenario has each figure come from. A named series wins over a
// server's own counters, which hold the work of all its clients.
func (u *userService) sources() map[record.Metric]string {
	sources, metrics := u.processSources(), u.target.Metrics
	if u.redisAddress() != "" {
		maps.Copy(sources, describeAll(userRedisFigures, "Redis INFO, of all the server's clients"))
	}
	if metrics.Database != "" {
		maps.Copy(sources, describeAll(databaseFigures, "MySQL status counters, of all the server's clients"))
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
	case figure.Kind() == record.Gauge:
		return "it has no source; give target.metrics.redis"
	case slices.Contains(userRedisFigures, figure):
		return "it has no source; give target.metrics.redis, or " + series
	case slices.Contains(databaseFigures, figure):
		return "it has no source; give target.metrics.database, or " + series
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
	u.targets.Service = u
	if err := u.probeRedis(ctx); err != nil {
		return Info{}, err
	}
	if err := u.probeDatabase(ctx); err != nil {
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
	return u.standalone.Finish(ctx)
}
