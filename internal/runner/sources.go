package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/proctree"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// The figures of each source.
var (
	redisFigures = []record.Metric{
		record.RedisCommands, record.RedisBusiest, record.RedisExpired, record.RedisEvicted, record.RedisBytes,
		record.RedisCPU, record.RedisMemory,
	}
	embeddedRedisLacks = []record.Metric{record.RedisEvicted, record.RedisBytes, record.RedisCPU, record.RedisMemory}
	keyspaceFigures    = []record.Metric{record.RedisHits, record.RedisMisses}
	databaseFigures    = []record.Metric{record.DBQueries, record.DBWrites}
	processFigures     = []record.Metric{record.ServiceCPU, record.ServiceMemory}
)

// countedBy lists the reference service's counts that only some mitigations keep.
var countedBy = map[record.Metric][]string{
	record.LocalHits:           {"local_cache"},
	record.LocalMisses:         {"local_cache"},
	record.RedisSkipped:        {"breaker"},
	record.NullHits:            {"null_cache"},
	record.ExpiredHits:         {"logical_expiry"},
	record.IDRefusals:          {"id_check"},
	record.BloomRefusals:       {"bloom"},
	record.BloomFalsePositives: {"bloom"},
	record.LockWaits:           {"mutex"},
	record.Refreshes:           {"local_cache", "logical_expiry", "early_refresh"},
	record.FallbackStale:       {"fallback"},
	record.FallbackSnapshot:    {"fallback"},
}

// inputs lists the measured figures that a metric is worked out from.
func inputs(m record.Metric) []record.Metric {
	switch m {
	case record.LocalHitRatio:
		return []record.Metric{record.LocalHits, record.LocalMisses}
	case record.RedisHitRatio:
		return keyspaceFigures
	case record.DBWanted:
		return []record.Metric{record.DBDemand}
	case record.RedisRecovery:
		return []record.Metric{record.RedisErrors}
	case record.StaleMax:
		return []record.Metric{record.Stale}
	}
	return []record.Metric{m}
}

// A lack says why a figure has no source and what to do, or is empty if it has one.
type lack func(figure record.Metric) (reason string)

// lacking gives one reason for some figures.
func lacking(figures []record.Metric, reason string) lack {
	return func(figure record.Metric) string {
		if slices.Contains(figures, figure) {
			return reason
		}
		return ""
	}
}

func (why lack) of(m record.Metric) (reason string) {
	for _, figure := range inputs(m) {
		reason = cmp.Or(reason, why(figure))
	}
	return reason
}

// refuseAborts finds an abort rule on a figure that has no source. The user would
// trust it to stop the load, and it never would.
func refuseAborts(s *scenarios.Scenario, v scenarios.Variant, why lack) error {
	for i, rule := range s.Abort {
		if reason := why.of(rule.Metric); reason != "" {
			err := fmt.Errorf("the rule on %s could never stop the run: %s", rule.Metric, reason)
			return AsInputError(v.ErrorAt(err, "abort", strconv.Itoa(i)))
		}
	}
	return nil
}

// refuseRules is refuseAborts for expectations too, which would waste a run.
func refuseRules(s *scenarios.Scenario, v scenarios.Variant, why lack) error {
	if err := refuseAborts(s, v, why); err != nil {
		return err
	}
	for i, e := range v.Expect {
		if reason := why.of(e.Metric); reason != "" {
			err := fmt.Errorf("%s could not be judged: %s", e.Metric, reason)
			return AsInputError(v.ErrorAt(err, "expect", strconv.Itoa(i)))
		}
	}
	return nil
}

// refuseSourceless finds an abort rule or an expectation that can have no data
// on this lab's link and servers, and a Prometheus URL that cannot be read. It
// starts nothing. A Runner with no link stands for any.
func (l *Runner) refuseSourceless(s *scenarios.Scenario) error {
	for _, v := range s.Variants {
		why := l.referenceLacks
		if v.Target != nil {
			why = targetLacks(s, v.Target)
			_, err := prometheusURLs(v.Target.Metrics)
			if err != nil && l.Shard.Index == 0 { // the others read none, and may lack the variables
				return AsInputError(v.ErrorAt(err, "target", "metrics", "prometheus"))
			}
		}
		if err := refuseRules(s, v, why); err != nil {
			return err
		}
	}
	if l.Shard.Count > 1 {
		const reason = "only shard 0 reads server figures, so the other shards would go on; " +
			"use availability or a latency, which every shard sees"
		return refuseAborts(s, s.Variants[0], lacking(serverFigures(), reason))
	}
	if s.Variants[0].Target == nil {
		return refuseAborts(s, s.Variants[0], mitigationLacks(s))
	}
	return nil
}

// serverFigures lists all that the generator cannot see for itself.
func serverFigures() []record.Metric {
	gauges := []record.Metric{record.RedisCPU, record.RedisMemory, record.QueueLength}
	return slices.Concat(record.ServerCounts, processFigures, gauges)
}

func (l *Runner) referenceLacks(figure record.Metric) string {
	switch {
	case l.Link == Direct && slices.Contains(processFigures, figure):
		return "on the direct link the service has no process of its own; use --link http, or harness_cpu and harness_memory"
	case l.redisMode == servers.Embedded && slices.Contains(embeddedRedisLacks, figure):
		return "the embedded Redis does not give it; use a real one (make servers)"
	}
	return ""
}

// mitigationLacks is about the whole scenario, since its variants share the abort
// rules. It is not for expectations, which an ablation keeps as it takes mitigations away.
func mitigationLacks(s *scenarios.Scenario) lack {
	var used []string
	for _, v := range s.Variants {
		used = slices.Concat(used, v.Mitigations.Names(), v.Standby.Names())
	}
	return func(figure record.Metric) string {
		counters, optional := countedBy[figure]
		if !optional || slices.ContainsFunc(counters, func(name string) bool { return slices.Contains(used, name) }) {
			return ""
		}
		return "it is counted by " + strings.Join(counters, " or ") + ", which no variant has"
	}
}

func targetLacks(s *scenarios.Scenario, t *scenarios.Target) lack {
	sources := targetSources(s, t)
	return func(figure record.Metric) string {
		switch {
		case figure == record.Stale:
			return "only the reference service, started by the run itself, is checked for stale answers"
		case sources[figure] != "" || !slices.Contains(serverFigures(), figure):
			return ""
		case slices.Contains(processFigures, figure) && len(t.Command) > 0:
			return launcherReason(t.Command[0])
		case slices.Contains(processFigures, figure):
			return "it is read from the processes that target.command starts, and there is no command"
		case t.Reference:
			return "cachedrill serve gives its own counters, not its servers'"
		case figure == record.QueueLength:
			return "only the reference service gives it"
		case figure.Kind() == record.Gauge:
			return "it has no source; give target.metrics.redis"
		}
		series := fmt.Sprintf("a Prometheus counter as target.metrics.series.%s", figure)
		switch {
		case slices.Contains(redisFigures, figure) || slices.Contains(keyspaceFigures, figure):
			return "it has no source; give target.metrics.redis, or " + series
		case slices.Contains(databaseFigures, figure):
			return "it has no source; give target.metrics.database, or " + series
		}
		return "it has no source; give " + series
	}
}

// refuseSilentRedis refuses the rules on figures that a Redis turns out not to
// give, as when its user may not run INFO.
func refuseSilentRedis(ctx context.Context, s *scenarios.Scenario, v scenarios.Variant, read statsReader) error {
	if refuseRules(s, v, lacking(redisFigures, "unknown")) == nil {
		return nil // nothing depends on it
	}
	return refuseRules(s, v, lacking(absentFrom(ctx, read, redisFigures), silentRedis))
}

type statsReader = func(context.Context) servers.Stats

const silentRedis = "Redis does not give it; its user may need permission to run INFO"

// absentFrom lists the figures of a Redis that its first reading lacks.
func absentFrom(ctx context.Context, read statsReader, figures []record.Metric) []record.Metric {
	const attempts, pause = 20, 25 * time.Millisecond // a reading gives up quickly on a busy server
	stats := read(ctx)
	for i := 1; i < attempts && stats.Counts == nil && sleep(ctx, pause); i++ {
		stats = read(ctx)
	}
	return slices.DeleteFunc(slices.Clone(figures), func(figure record.Metric) bool {
		_, counted := stats.Counts[figure]
		_, gauged := stats.Gauges[figure]
		return counted || gauged || figure == record.RedisCPU && stats.CPU > 0
	})
}

const ownCounters = "the service's own counters"

// targetSources says where the scenario has each figure of a target come from.
// A named series comes before a server's own counters, which hold all its clients.
func targetSources(s *scenarios.Scenario, t *scenarios.Target) map[record.Metric]string {
	sources := map[record.Metric]string{}
	add := func(source string, figures ...record.Metric) {
		for _, figure := range figures {
			sources[figure] = source
		}
	}
	if len(t.Command) > 0 && !proctree.IsLauncher(t.Command[0]) {
		add("the processes that target.command starts", processFigures...)
	}
	if t.Reference {
		add(ownCounters, record.ServerCounts...)
		add(ownCounters, record.QueueLength)
		add("", redisFigures...)
		return sources
	}
	if redisAddress(s.Proxies, t) != "" {
		add("Redis INFO, of all the server's clients", slices.Concat(redisFigures, keyspaceFigures)...)
	}
	if t.Metrics.Database != "" {
		add("MySQL status counters, of all the server's clients", databaseFigures...)
	}
	for name, series := range t.Metrics.Series {
		source := "the Prometheus series " + series
		if n := len(t.Metrics.Prometheus); n > 1 {
			source += fmt.Sprintf(", summed over %d endpoints", n)
		}
		add(source, record.Metric(name))
	}
	return sources
}

func redisAddress(proxies chaos.Proxies, t *scenarios.Target) string {
	if t.Metrics.Redis == "" && proxies.Redis != nil {
		return proxies.Redis.Upstream
	}
	return t.Metrics.Redis
}

// namedFigures are the keys of Environment.Sources, beside those of the series.
// Each stands for its like: hits for misses, and service_cpu for service_memory.
var namedFigures = []record.Metric{
	record.LocalHits, record.RedisHits, record.DBDemand, record.DBQueries, record.DBWrites,
	record.RedisCommands, record.ServiceCPU,
}

// nameReferenceSources fills Environment.Sources for the reference service.
func nameReferenceSources(sources map[string]string) {
	for _, figure := range []record.Metric{record.LocalHits, record.RedisHits, record.DBDemand, record.DBQueries} {
		sources[string(figure)] = ownCounters
	}
}

// nameTargetSources fills Environment.Sources for a user's service.
func nameTargetSources(sources map[string]string, s *scenarios.Scenario, t *scenarios.Target) {
	for figure, source := range targetSources(s, t) {
		named := slices.Contains(namedFigures, figure) || t.Metrics.Series[string(figure)] != ""
		if named && source != "" {
			sources[string(figure)] = source
		}
	}
}
