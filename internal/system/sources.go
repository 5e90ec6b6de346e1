package system

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A figure is a metric that is measured, as opposed to worked out from others. A rule on
// a figure with no source is refused before any load if that is known by then. If it shows
// only afterwards, the figure is retracted, so that its zeros can meet no expectation.

// The figures of each source.
var (
	redisFigures = []record.Metric{
		record.RedisCommands, record.RedisBusiest, record.RedisExpired, record.RedisEvicted, record.RedisBytes,
		record.RedisCPU, record.RedisMemory,
	}
	embeddedRedisLacks = []record.Metric{record.RedisEvicted, record.RedisBytes, record.RedisCPU, record.RedisMemory}
	// A user's Redis gives the hits and misses too; the reference service counts those itself.
	keyspaceFigures  = []record.Metric{record.RedisHits, record.RedisMisses}
	userRedisFigures = slices.Concat(keyspaceFigures, redisFigures)
	databaseFigures  = []record.Metric{record.DBQueries, record.DBWrites}
	processFigures   = []record.Metric{record.ServiceCPU, record.ServiceMemory}
	// serverFigures are all that the generator cannot see for itself.
	serverFigures = slices.Concat(record.ServerCounts, processFigures, dbCPUFigures,
		[]record.Metric{record.RedisCPU, record.RedisMemory, record.QueueLength, record.DBOverdue})
)

// derivedFrom lists the figures behind each metric that is not itself measured.
var derivedFrom = map[record.Metric][]record.Metric{
	record.LocalHitRatio: {record.LocalHits, record.LocalMisses},
	record.RedisHitRatio: {record.RedisHits, record.RedisMisses},
	record.DBWanted:      {record.DBDemand},
	record.RedisRecovery: {record.RedisErrors},
	record.RedisLatency:  {record.RedisReplies},
	record.DBLatency:     {record.DBReplies},
	record.StaleMax:      {record.Stale},
}

const (
	serviceCounters = "the service's own counters"
	redisInfo       = "Redis INFO, of all the server's clients"
	silentRedis     = "Redis does not give it; its user may need permission to run INFO"
)

// reasons says, for each figure that has no source, why not and what to do.
type reasons map[record.Metric]string

// of says why a metric cannot be had, or is empty if it can.
func (r reasons) of(m record.Metric) string {
	reason := r[m]
	for _, figure := range derivedFrom[m] {
		reason = cmp.Or(reason, r[figure])
	}
	return reason
}

// describeAll maps each of the figures to the same text.
func describeAll(figures []record.Metric, text string) map[record.Metric]string {
	texts := map[record.Metric]string{}
	for _, figure := range figures {
		texts[figure] = text
	}
	return texts
}

// checkAbortRules refuses an abort rule on a figure that has no source. The user would
// trust it to stop the load, and it never would.
func checkAbortRules(s *scenarios.Scenario, v scenarios.Variant, unmeasured reasons) error {
	for i, rule := range s.Abort {
		if reason := unmeasured.of(rule.Metric); reason != "" {
			err := fmt.Errorf("the rule on %s could never stop the run: %s", rule.Metric, reason)
			return AsInputError(v.ErrorAt(err, "abort", strconv.Itoa(i)))
		}
	}
	return nil
}

// checkRules is checkAbortRules, and also refuses such an expectation, which would waste a run.
func checkRules(s *scenarios.Scenario, v scenarios.Variant, unmeasured reasons) error {
	if err := checkAbortRules(s, v, unmeasured); err != nil {
		return err
	}
	for i, e := range v.Expect {
		if reason := unmeasured.of(e.Metric); reason != "" {
			err := fmt.Errorf("%s could not be judged: %s", e.Metric, reason)
			return AsInputError(v.ErrorAt(err, "expect", strconv.Itoa(i)))
		}
	}
	return nil
}

// dropSource is for figures that prove, before any load, to have no source after all.
// It refuses the run if a rule depends on one.
func (b *base) dropSource(figures []record.Metric, reason string) error {
	for _, figure := range figures {
		delete(b.info.Environment.Sources, string(figure))
	}
	return checkRules(b.scenario, b.variant, describeAll(figures, b.run.Secrets.Hide(reason)))
}

// retract is for figures that prove, once the run is over, not to have been measured. They
// are taken out of its intervals, so an expectation on one has no data. If an abort rule
// depended on one, the run was not guarded, and is invalid.
func (b *base) retract(figures []record.Metric, reason string) {
	b.noteNoData(figures, reason)
	b.markUnknown(figures)
}

// markUnknown is retract without the note that says why.
func (b *base) markUnknown(figures []record.Metric) {
	b.remarks.Unknown = append(b.remarks.Unknown, figures...)
	for _, rule := range b.scenario.Abort {
		if reasons(describeAll(figures, "unknown")).of(rule.Metric) != "" {
			b.addProblem(fmt.Errorf("the abort rule on %s had no true figure to watch", rule.Metric))
			return
		}
	}
}

func (b *base) noteNoData(figures []record.Metric, reason string) {
	var names []string
	for _, figure := range figures {
		names = append(names, string(figure))
	}
	b.addNote(fmt.Sprintf("No data for %s: %s.", strings.Join(names, ", "), reason))
}

type statsReader = func(context.Context) meter.Stats

// absentFromRedis lists those of the figures that a Redis's first reading lacks.
func absentFromRedis(ctx context.Context, read statsReader, figures []record.Metric) []record.Metric {
	const attempts, pause = 20, 25 * time.Millisecond // a reading gives up quickly on a busy server
	stats := read(ctx)
	for i := 1; i < attempts && stats.Counts == nil; i++ {
		if !lifecycle.Sleep(ctx, pause) {
			break
		}
		stats = read(ctx)
	}
	return slices.DeleteFunc(slices.Clone(figures), func(figure record.Metric) bool {
		_, counted := stats.Counts[figure]
		_, gauged := stats.Gauges[figure]
		return counted || gauged || figure == record.RedisCPU && stats.CPU > 0
	})
}
